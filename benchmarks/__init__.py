"""Benchmarks. Run them with `make bench`; docs/performance.md gives the method."""
