"""Turns a raw table into a Dataset, and its rows into points."""
