"""Counting the words of a corpus, here or on a Dask cluster."""
