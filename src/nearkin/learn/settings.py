"""The settings that a user fixes, and the distance and vote that a model ends up with."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from nearkin.errors import NearkinError, Option
from nearkin.metrics import ALIASES, METRICS

SCALES = ("none", "minmax", "standard", "rank")
VOTES = ("uniform", "distance", "linear", "quadratic")
PRESETS = ("book",)
EFFORTS = ("auto", "quick")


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
    # What a mistake costs, by (true class, answer) or by the text "TRUE:ANSWER". Others cost 1.
    costs: Mapping[Any, float] | None = None
    # "quick" trains no model whose scores could join the distance.
    effort: str = "auto"

    def __post_init__(self) -> None:
        if isinstance(self.metric, str):
            object.__setattr__(self, "metric", ALIASES.get(self.metric, self.metric))
        choices = {"metric": tuple(METRICS), "vote": VOTES, "scale": SCALES, "preset": PRESETS}
        for name, allowed in (choices | {"effort": EFFORTS}).items():
            if (value := getattr(self, name)) is not None and value not in allowed:
                raise NearkinError(f"Unknown {name} {value!r}. Choose from: {', '.join(allowed)}.")
        if self.k is not None and not _whole(self.k, 1):
            raise NearkinError(f"k must be a whole number of 1 or more, not {self.k!r}.")
        if not _whole(self.seed, 0) or self.seed >= 2**63:
            raise NearkinError(f"The seed must be a whole number of 0 or more, not {self.seed!r}.")
        if not (isinstance(self.p, Real) and 1 <= float(self.p) < math.inf):
            raise NearkinError(f"p must be a finite number of 1 or more, not {self.p!r}.")
        if isinstance(self.class_weight, Mapping):
            if not all(map(_amount, self.class_weight.values())):
                raise NearkinError("Each class weight must be a finite number of 0 or more.")
        elif self.class_weight not in (None, "balanced"):
            raise NearkinError(
                f'The class weight must be "balanced" or a weight for each class, '
                f"not {self.class_weight!r}."
            )
        if self.costs is not None:
            _check_costs(self.costs)

    @classmethod
    def given(cls, p: float | None = None, **settings: Any) -> "Options":
        """The options that a user gave, each of which must have an effect.

        A `p` of None was not given, so that even a `p` of 2 asks for the Minkowski metric.
        """
        options = cls(**settings) if p is None else cls(p=p, **settings)._obeying_p()
        if options.preset and not options.open:
            raise NearkinError(
                Option("preset"), " has no effect, as all that it sets is given.\nLeave it out."
            )
        if options.metric == "hamming" and options.scale not in (None, "none"):
            raise NearkinError(
                Option("scale"),
                " has no effect on the hamming metric, which only counts the columns that differ."
                "\nLeave it out.",
            )
        return options

    def _obeying_p(self) -> "Options":
        """These options with the metric that `p` implies, which no other metric may contradict."""
        if (self.metric, self.p) in (("manhattan", 1), ("euclidean", 2)):
            return replace(self, p=2.0)
        if self.metric not in (None, "minkowski"):
            raise NearkinError(
                Option("p"),
                f" is the power of the minkowski metric, and has no effect on {self.metric}.\n"
                "Leave it out, or pass ",
                Option("metric", "minkowski"),
                ".",
            )
        return replace(self, metric="minkowski")

    def with_preset(self, pictures: bool) -> "Options":
        """The options to fit with: what `p` implies, then the preset for whatever is left open."""
        options = self if self.p == 2 else self._obeying_p()
        if self.preset is None:
            return options
        return replace(
            options,
            k=self.k or 3,
            metric=options.metric or "euclidean",
            vote=self.vote or "uniform",
            scale=self.scale or ("none" if pictures else "minmax"),
        )

    @property
    def open(self) -> list[str]:
        """The names of the settings that are left to be chosen."""
        return [name for name in ("k", "vote", "metric", "scale") if getattr(self, name) is None]


def _check_costs(costs: object) -> None:
    def is_pair(key: object) -> bool:
        if isinstance(key, str):
            return ":" in key or "：" in key
        return isinstance(key, tuple) and len(key) == 2

    if not isinstance(costs, Mapping) or not all(map(is_pair, costs)):
        raise NearkinError(
            Option("costs"),
            ' takes the cost of each (true class, answer), such as {("yes", "no"): 10}.',
        )
    if not all(map(_amount, costs.values())):
        raise NearkinError("Each cost must be a finite number of 0 or more.")


def _amount(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def _whole(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


@dataclass(frozen=True)
class Distance:
    """How nearness is measured."""

    metric: str
    scale: str
    p: float = 2.0
    # What was learned: "none", "weights" (the additive distance), "whitening" or "stacking".
    learned: str = "none"
    # Whether the latest rows were harder than the rest, and so chose the settings.
    forward: bool = False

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
