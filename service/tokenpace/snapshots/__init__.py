"""Immutable, dated copies of what was published, and the means to check them."""
