"""The engines for few columns: a k-d tree in float32 or float64."""
