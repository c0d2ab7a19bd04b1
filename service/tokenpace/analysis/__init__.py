"""Computes figures and statistics from samples. Nothing here does I/O."""
