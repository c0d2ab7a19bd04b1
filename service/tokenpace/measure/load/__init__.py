"""Decides when scripts start, and spreads them over worker processes."""
