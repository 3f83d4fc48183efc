"""The forward test: learn from the earlier rows, and test on the latest."""

from typing import Any, NamedTuple

from nearkin._util.text import format_quantity, quote
from nearkin.errors import Message, Option

# What the JSON has of each of the two tests, where the task has it.
FIGURES = ("tested", "errors", "error_rate", "error_interval", "cost", "rmse", "mae", "r2")


class ForwardTest(NamedTuple):
    """The `FIGURES` and the method of both tests. The forward one is the headline if `worse`."""

    column: str
    worse: bool
    forward: dict[str, Any]
    random: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return {
            "time": self.column,
            "headline": "forward_test" if self.worse else "random_split",
            "forward_test": self.forward,
            "random_split": self.random,
        }

    def lines(self) -> list[str]:
        """Both figures and why they differ, or one line that says that they agree."""
        forward, random = _in_words(self.forward), _in_words(self.random)
        if not self.worse:
            return [f"The forward test agrees: {forward} on {self.forward['method']}."]
        return [
            f"The latest rows are harder: {forward}, against {random} in a random split.",
            Message(
                f"The rows change with {quote(self.column)}, and a random split learns from rows "
                "as late as those that it tests. Expect the first figure on future rows. If new "
                "rows will come from the same period, pass ",
                Option("time", False),
                ".",
            ),
        ]


def _in_words(figures: dict[str, Any]) -> str:
    if "rmse" in figures:
        r2 = "" if figures["r2"] is None else f" (R² {figures['r2']:z.3f})"
        return f"RMSE {format_quantity(figures['rmse'])}{r2}"
    cost = f" (cost {format_quantity(figures['cost'])})" if "cost" in figures else ""
    return f"{figures['error_rate']:.1%} errors{cost}"
