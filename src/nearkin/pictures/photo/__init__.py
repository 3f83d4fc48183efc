"""Finds the handwriting in a photo or a drawing.

`background` finds the sheet and the ink's polarity. `ink` subtracts the background, which leaves an
ink map: 0 for bare paper, up to 255 for the pen. `ruled_lines` and `straight_lines` take printed
lines out of it. `components` tells its connected components from dust and clutter, and `lines`
sorts them into lines of writing. `cuts` over-segments those that may be several glyphs, and
`lattice` chooses the grouping of the pieces that is nearest to the training pictures. `page` runs
these steps. The constants were set on photos and drawings made up from training digits.
"""
