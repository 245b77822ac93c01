"""The compact form, in memory, in pickles and in files. It is private."""
