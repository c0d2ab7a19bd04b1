"""Turns the history into a static site."""
