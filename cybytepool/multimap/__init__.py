"""A MultiMap's types and rows."""
