"""Arrow's C data interface, in both directions. It needs no Arrow library."""
