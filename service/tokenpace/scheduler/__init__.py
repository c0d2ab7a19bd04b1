"""Runs the jobs: once, or as a long-running service."""
