"""Lucene's design: the allocator, the pool and slices. Only `abi` is not, and it cannot move."""
