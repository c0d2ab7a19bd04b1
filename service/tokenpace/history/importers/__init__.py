"""Reads the results that users already have, and converts them to our definitions."""
