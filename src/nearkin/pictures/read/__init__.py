"""Reads pictures and their labels from files, folders, zips and arrays."""
