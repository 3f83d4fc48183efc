"""The settings that a user fixes, and the distance and vote that a model ends up with."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from nearkin.errors import NearkinError
from nearkin.metrics import ALIASES, METRICS

SCALES = ("none", "minmax", "standard", "rank")
VOTES = ("uniform", "distance", "linear", "quadratic")
PRESETS = ("book",)


@dataclass(frozen=True)
class Options:
    """The settings that a user fixes. Whatever is None is chosen from the data."""

    k: int | None = None
    metric: str | None = None
    p: float = 2.0
    vote: str | None = None
    scale: str | None = None
    class_weight: str | Mapping[Any, float] | None = None
    preset: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.metric, str):
            object.__setattr__(self, "metric", ALIASES.get(self.metric, self.metric))
        choices = {"metric": tuple(METRICS), "vote": VOTES, "scale": SCALES, "preset": PRESETS}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) is not None and value not in allowed:
                raise NearkinError(f"Unknown {name} {value!r}. Choose from: {', '.join(allowed)}.")
        if self.k is not None and not _whole(self.k, 1):
            raise NearkinError(f"k must be a whole number of 1 or more, not {self.k!r}.")
        if not _whole(self.seed, 0) or self.seed >= 2**63:
            raise NearkinError(f"The seed must be a whole number of 0 or more, not {self.seed!r}.")
        if not (isinstance(self.p, Real) and 1 <= float(self.p) < math.inf):
            raise NearkinError(f"p must be a finite number of 1 or more, not {self.p!r}.")
        if isinstance(self.class_weight, Mapping):
            if not all(
                isinstance(w, Real) and 0 <= float(w) < math.inf for w in self.class_weight.values()
            ):
                raise NearkinError("Each class weight must be a finite number of 0 or more.")
        elif self.class_weight not in (None, "balanced"):
            raise NearkinError(
                f'The class weight must be "balanced" or a weight for each class, '
                f"not {self.class_weight!r}."
            )

    def with_preset(self, pictures: bool) -> "Options":
        """These options, with the preset filling whatever the user left open."""
        if self.preset is None:
            return self
        return replace(
            self,
            k=self.k or 3,
            metric=self.metric or "euclidean",
            vote=self.vote or "uniform",
            scale=self.scale or ("none" if pictures else "minmax"),
        )

    @property
    def open(self) -> list[str]:
        """The names of the settings that are left to be chosen."""
        return [name for name in ("k", "vote", "metric", "scale") if getattr(self, name) is None]


def _whole(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


@dataclass(frozen=True)
class Distance:
    """How nearness is measured."""

    metric: str
    scale: str
    p: float = 2.0
    # What was learned: "none", "weights" (the additive distance) or "whitening".
    learned: str = "none"

    @property
    def power(self) -> float:
        """The exponent under which columns add up: 0 where only the differing ones are counted."""
        power = METRICS[self.metric].power
        return self.p if power is None else power


@dataclass(frozen=True)
class VoteParams:
    """How the neighbours vote."""

    k: int
    vote: str
    # The share of each probability that is spread evenly over the classes.
    smoothing: float = 0.0
    # The sample weight that counts as one row.
    unit: float = 1.0

    @property
    def needed(self) -> int:
        """How many rows must be found: some votes fall to zero at the one after the k-th."""
        return self.k + (self.vote in ("linear", "quadratic"))
