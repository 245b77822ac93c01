"""Lucene's design, and nothing else. Read allocator, then pool, then slices."""
