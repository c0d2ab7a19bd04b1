"""Sends timed requests, and returns their samples as a Run."""
