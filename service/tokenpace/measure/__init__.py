"""Sends timed requests, and gives a Run."""
