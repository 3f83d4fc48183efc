"""One answer with the rows behind it, as data and as text."""

from dataclasses import dataclass, field
from typing import Any

from nearkin._util.html import html_table, html_text
from nearkin._util.text import EXCERPT, clipped, format_table, printable
from nearkin.pictures.layout import Box

PRINTED_NEIGHBOURS, NOTEBOOK_NEIGHBOURS = 10, 5
PRINTED_COLUMNS = 6


@dataclass(frozen=True)
class Neighbour:
    """A training row that voted. `row` is its position among the model's rows."""

    id: int | str
    label: Any
    distance: float
    share: float
    values: dict[str, Any]
    # Each column's share of this row's distance.
    gaps: dict[str, float]
    row: int
    # The rarest of the words that its texts share with those of the row that was asked about.
    words: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Sign:
    """A decimal point or a minus sign in a picture. No neighbours vote on it."""

    text: str
    box: Box
    line: int
    confidence: float
    # The number of digits that are read before it.
    position: int


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why a row got its answer.

    The shares of `neighbours`, with `unlisted_share`, add up to 1, and by class to `votes`.
    `probabilities` are those votes after smoothing. In regression both are empty, and the
    prediction is the mean of the labels, weighted by share. A picture of several digits has an
    explanation for each in `parts`, in reading order, and so has one of a digit with a sign.
    """

    prediction: Any
    unfamiliar: bool
    probabilities: dict[Any, float] = field(default_factory=dict)
    votes: dict[Any, float] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    neighbours: list[Neighbour] = field(default_factory=list)
    # Columns in which the neighbours are much nearer than other rows, and those left furthest off.
    near_in: list[str] = field(default_factory=list)
    far_in: list[str] = field(default_factory=list)
    # Voters beyond the thousand that are listed.
    unlisted: int = 0
    unlisted_share: float = 0.0
    parts: list["Explanation"] = field(default_factory=list)
    # Sentences on cells that are not known, or that lie outside what the training rows hold.
    notes: list[str] = field(default_factory=list)
    # A sentence or two: the values that point toward the answer, and how the neighbours voted.
    reason: str = ""
    # The rest is for pictures. The probability that the ink was grouped and classified rightly:
    confidence: float | None = None
    # Where a glyph lies, in the pixels of a picture of `size`, and its line, counted from 1.
    box: Box | None = None
    line: int | None = None
    # The width and height of the picture as the model got it: a large one is reduced when read.
    size: tuple[int, int] | None = None
    signs: list[Sign] = field(default_factory=list)
    # Where there is writing that was not read.
    unread: list[Box] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return vars(self) | {
            "prediction": plain(self.prediction),
            "probabilities": {plain(label): p for label, p in self.probabilities.items()},
            "votes": {plain(label): share for label, share in self.votes.items()},
            "neighbours": [vars(one) | {"label": plain(one.label)} for one in self.neighbours],
            "parts": [part.to_dict() for part in self.parts],
            "box": self.box and self.box._asdict(),
            "size": self.size and dict(zip(("width", "height"), self.size, strict=True)),
            "signs": [vars(sign) | {"box": sign.box._asdict()} for sign in self.signs],
            "unread": [box._asdict() for box in self.unread],
        }

    def shown_columns(self, most: int = PRINTED_COLUMNS) -> list[str]:
        """The columns that say most about this answer, in the table's order."""
        wanted = list(dict.fromkeys([*self.near_in, *self.far_in, *self.values]))[:most]
        return [name for name in self.values if name in wanted]

    def __str__(self) -> str:
        lines = self._sentences()
        if self.neighbours:
            lines += format_table(self._cells(PRINTED_NEIGHBOURS))
            lines += [f"  {line}" for line in self._rest(PRINTED_NEIGHBOURS)]
        for lead, names in (("Near in", self.near_in), ("Furthest in", self.far_in)):
            if names:
                lines.append(f"{lead}: {', '.join(map(printable, names))}.")
        for position, part in enumerate(self.parts):
            lines += [
                f'  Sign: "{sign.text}" {place_text(sign.line, sign.box)}'
                for sign in self.signs
                if sign.position == position
            ]
            lines += [f"  {line}" for line in str(part).splitlines()]
        return "\n".join(lines)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        headline, *sentences = map(html_text, self._sentences())
        html = f"<p><b>{headline}</b></p>" + "".join(f"<p>{line}</p>" for line in sentences)
        if self.neighbours:
            html += html_table(self._cells(NOTEBOOK_NEIGHBOURS))
            html += "".join(f"<p>{line}</p>" for line in self._rest(NOTEBOOK_NEIGHBOURS))
        elif self.parts:
            rows = [[part._headline(), part.reason] for part in self.parts]
            html += html_table([["character", "reason"], *rows])
        return html

    def _sentences(self) -> list[str]:
        lines = [self._headline(), *[self.reason] * bool(self.reason)]
        if self.unfamiliar and self.neighbours:
            lines.append(
                "Unfamiliar: this is unlike the training rows, so take the answer with care."
            )
        return [*lines, *map(printable, self.notes)]

    def _headline(self) -> str:
        headline = f"Prediction: {cell_text(self.prediction)}"
        chance = self.probabilities.get(self.prediction)
        figures = [] if chance is None else [f"probability {percent(chance)}"]
        if self.confidence is not None and percent(self.confidence) != percent(chance or 0.0):
            figures.append(f"confidence {percent(self.confidence)}")
        if figures:
            headline += f" ({', '.join(figures)})"
        if self.box and self.line and self.size is None:  # Only a part has no size of its own.
            headline += f" {place_text(self.line, self.box)}"
        return headline

    def _cells(self, most: int) -> list[list[str]]:
        """A heading, the row itself, and the nearest neighbours."""
        names = self.shown_columns()
        cells = [["id", "label", "distance", "vote", *names]]
        if names:
            cells.append(["this row", "", "", "", *(cell_text(self.values[n]) for n in names)])
        for one in self.neighbours[:most]:
            lead = [
                cell_text(one.id),
                cell_text(one.label),
                f"{one.distance:.4g}",
                f"{one.share:.1%}",
            ]
            cells.append([*lead, *(cell_text(one.values[name]) for name in names)])
        if any(one.words for one in self.neighbours[:most]):
            shared = ["shared words", "", *(", ".join(one.words) for one in self.neighbours)]
            cells = [[*row, words] for row, words in zip(cells, shared, strict=False)]
        return [[clipped(cell, EXCERPT) for cell in row] for row in cells]

    def beyond(self, most: int) -> tuple[int, float]:
        """How many rows voted beyond the nearest `most`, and their share of the vote."""
        rest = self.neighbours[most:]
        return len(rest) + self.unlisted, sum(one.share for one in rest) + self.unlisted_share

    def _rest(self, most: int) -> list[str]:
        count, share = self.beyond(most)
        return [f"and {count:,} more, with {share:.1%} of the vote"] if count else []


def plain(label: object) -> object:
    """A label that JSON can hold."""
    return label if isinstance(label, str | int | float) else str(label)


def cell_text(value: object) -> str:
    """A cell, label or id for people to read."""
    if value is None:
        return "(missing)"
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value))


def box_text(box: Box) -> str:
    return f"x {box.left} to {box.right}, y {box.top} to {box.bottom}"


def place_text(line: int, box: Box) -> str:
    return f"on line {line}, at {box_text(box)}"


def percent(chance: float) -> str:
    """A probability that is not rounded into a certainty."""
    if 0.995 <= chance < 1:
        return "over 99%"
    return "under 1%" if 0 < chance <= 0.005 else f"{chance:.0%}"
