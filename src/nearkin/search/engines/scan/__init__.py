"""The engines for many columns: a flat or IVF scan of int8 or float32 copies of the points."""
