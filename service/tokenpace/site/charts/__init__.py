"""Turns figures into the coordinates and paths of SVG charts."""
