"""Turns bytes into raw tables, and writes results. It knows nothing of labels."""
