"""Repeats a published test, and compares the result with the published figures."""

DEFAULT_RUNS = 5
MAX_RUNS = 20
DEFAULT_TOLERANCE = 0.1
