"""Benchmarks. Each module has `measure(quick)`, which yields figures."""
