"""Renders the site's pages and data files."""
