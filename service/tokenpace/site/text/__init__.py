"""Puts figures into words, in the site's language."""
