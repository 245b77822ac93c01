"""The native layer: plain structs, and functions over them that need no GIL."""
