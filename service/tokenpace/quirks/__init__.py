"""Providers' quirks, as tables. The code that applies them names no provider."""
