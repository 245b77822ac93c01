"""The store that joins keys to streams, on which all five structures are built."""
