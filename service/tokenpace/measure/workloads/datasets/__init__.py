"""Reads a user's prompt file into conversations that any protocol can send."""
