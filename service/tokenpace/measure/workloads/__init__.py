"""Decides what each request contains: generated prose, images or the rows of a dataset."""
