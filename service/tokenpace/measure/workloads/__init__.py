"""Decides what each request says: generated prose, images or the rows of a dataset."""
