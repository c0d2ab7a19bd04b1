"""Figures and statistics. No I/O."""
