"""Benchmarks. Each file in figures/ has a function `measure(bench) -> list[Figure]`."""
