"""Sayso and its peers, measured on loopback. `python -m benchmarks --help` says how."""
