"""Runs the configured jobs, either once or as a long-running service."""
