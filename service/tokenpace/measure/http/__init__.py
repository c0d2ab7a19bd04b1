"""Sends one request over HTTP, and times its reply."""
