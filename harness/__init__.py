"""What the tests, the benchmarks and the fault run share."""
