"""Typed rows as bytes: encoding, decoding, cutting and sorting them."""
