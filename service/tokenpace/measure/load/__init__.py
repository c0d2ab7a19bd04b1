"""Decides when requests start, and spreads them over worker processes."""
