"""Decodes tables and pictures into a Dataset, and writes results."""
