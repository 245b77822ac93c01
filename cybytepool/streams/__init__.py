"""Streams by dense id."""
