"""Helpers that know nothing of nearest neighbours: compiling, threads and text."""
