"""A package, so that the tests and the benchmarks can import `tests.rig`."""
