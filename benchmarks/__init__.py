"""Benchmarks that need the checkout or research frames. Each has `measure(quick)`."""
