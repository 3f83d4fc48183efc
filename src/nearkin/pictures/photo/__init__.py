"""Finds the handwriting in a photo or a drawing."""
