"""Reproduces every figure in the docs: `python -m benchmarks`."""
