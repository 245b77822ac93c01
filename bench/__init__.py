"""Benchmarks. Run `python -m bench --help` from the checkout; docs/benchmarks.md has the method."""
