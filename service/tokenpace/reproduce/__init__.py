"""Repeats a published method, and sets the result beside the published figures."""
