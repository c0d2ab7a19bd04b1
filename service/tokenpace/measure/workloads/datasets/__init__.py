"""Reads a user's own prompt file into conversations that any protocol can send."""
