"""Finds how figures change: by quarter, in lasting shifts, and between any two selections."""
