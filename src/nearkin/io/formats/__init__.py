"""The file formats of tables, one in each module."""
