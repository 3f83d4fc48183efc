"""Turns picture files into a Dataset, and its pictures into points."""
