"""Uploads a built site to S3 or to a folder."""
