"""Lucene's design. Read allocator, then pool, then slices.

`abi` is here only because modules built against earlier releases look for it here.
"""
