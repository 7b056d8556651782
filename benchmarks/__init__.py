"""Timings beside scikit-learn and other peers. Run `python -m benchmarks --help`."""
