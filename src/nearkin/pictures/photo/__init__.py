"""Finds the handwriting in a photo or a drawing.

`background` finds the sheet and the ink's polarity. `ink` subtracts the background, which leaves an
ink map: 0 for bare paper, up to 255 for the pen. `ruled_lines` and `straight_lines` take printed
lines out of it, and `segments` groups its connected components into glyphs. The constants were set
on photos and drawings made up from training digits.
"""
