"""A MultiMap's store: adding to it, reading it, and removing from it."""
