"""One answer with the rows behind it, as data and as text."""

from dataclasses import dataclass, field
from typing import Any

from nearkin._util.text import format_table, printable

PRINTED_NEIGHBOURS = 10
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


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why a row got its answer.

    The shares of `neighbours`, with `unlisted_share`, add up to 1, and by class to `votes`.
    `probabilities` are those votes after smoothing. In regression both are empty, and the
    prediction is the mean of the labels, weighted by share. A picture of several digits has an
    explanation for each in `parts`.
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

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return vars(self) | {
            "prediction": _plain(self.prediction),
            "probabilities": {_plain(label): p for label, p in self.probabilities.items()},
            "votes": {_plain(label): share for label, share in self.votes.items()},
            "neighbours": [vars(one) | {"label": _plain(one.label)} for one in self.neighbours],
            "parts": [part.to_dict() for part in self.parts],
        }

    def shown_columns(self, most: int = PRINTED_COLUMNS) -> list[str]:
        """The columns that say most about this answer, in the table's order."""
        wanted = list(dict.fromkeys([*self.near_in, *self.far_in, *self.values]))[:most]
        return [name for name in self.values if name in wanted]

    def __str__(self) -> str:
        headline = f"Prediction: {cell_text(self.prediction)}"
        if self.prediction in self.probabilities:
            headline += f" (probability {percent(self.probabilities[self.prediction])})"
        lines = [headline]
        if self.unfamiliar and self.neighbours:
            lines.append(
                "Unfamiliar: this is unlike the training rows, so take the answer with care."
            )
        lines += map(printable, self.notes)
        if self.neighbours:
            lines += self._table()
        for lead, names in (("Near in", self.near_in), ("Furthest in", self.far_in)):
            if names:
                lines.append(f"{lead}: {', '.join(map(printable, names))}.")
        lines += [f"  {line}" for part in self.parts for line in str(part).splitlines()]
        return "\n".join(lines)

    __repr__ = __str__

    def _table(self) -> list[str]:
        names = self.shown_columns()
        cells = [["id", "label", "distance", "vote", *names]]
        if names:
            cells.append(["this row", "", "", "", *(cell_text(self.values[n]) for n in names)])
        for one in self.neighbours[:PRINTED_NEIGHBOURS]:
            lead = [
                cell_text(one.id),
                cell_text(one.label),
                f"{one.distance:.4g}",
                f"{one.share:.1%}",
            ]
            cells.append([*lead, *(cell_text(one.values[name]) for name in names)])
        lines = format_table(cells)
        rest = self.neighbours[PRINTED_NEIGHBOURS:]
        if rest:
            share = sum(one.share for one in rest) + self.unlisted_share
            lines.append(f"  and {len(rest) + self.unlisted:,} more, with {share:.1%} of the vote")
        return lines


def _plain(label: object) -> object:
    return label if isinstance(label, str | int | float) else str(label)


def cell_text(value: object) -> str:
    """A cell, label or id for people to read."""
    if value is None:
        return "(missing)"
    return f"{value:.6g}" if isinstance(value, float) else printable(str(value))


def percent(chance: float) -> str:
    """A probability that is not rounded into a certainty."""
    if 0.995 <= chance < 1:
        return "over 99%"
    return "under 1%" if 0 < chance <= 0.005 else f"{chance:.0%}"
