"""Numbers and sections of bytes: in memory, in pickles and in files."""
