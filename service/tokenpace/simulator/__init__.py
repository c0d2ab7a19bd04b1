"""A streaming endpoint with known timing, for the demo, tests and benchmarks."""
