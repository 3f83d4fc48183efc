"""Turns columns or pictures into numeric rows. Knows no files."""
