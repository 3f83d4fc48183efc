"""Cells that no number can hold: texts and vectors.

Such a cell is a hash of its content, so rows are compared, hashed and copied like any others. The
contents themselves travel beside the rows, in `Column.contents`.
"""
