"""A data set with its model and its evaluation, each made only if something asks for it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias, TypedDict, Unpack

import numpy as np

from nearkin._util.text import column_title
from nearkin.data import Dataset, Ints, Pixels
from nearkin.errors import NearkinError
from nearkin.evaluation.evaluate import Evaluation, evaluate
from nearkin.learn.settings import Options
from nearkin.model.explain import explain
from nearkin.model.explanation import Explanation, Neighbour
from nearkin.model.model import Model
from nearkin.model.training import as_text
from nearkin.plots.projection import with_principal_axes

# A mean of equal values can miss them by this share of their size.
ROUNDING = 1e-12


class FittedEstimator(Protocol):
    model_: Model


class FitKeywords(TypedDict, total=False):
    """How to fit and test. `split` holds any of `test`, `holdout`, `folds` and `shuffle`."""

    options: Options | None
    split: Mapping[str, Any] | None
    threads: int | None


class Mistake(NamedTuple):
    """A tested row with a wrong answer, and the model that gave it."""

    id: int | str
    truth: Any
    explanation: Explanation
    model: Model
    row: Dataset

    @property
    def neighbours(self) -> list[Neighbour]:
        """The voters, nearest first. For a picture read as several digits, the nearest of each."""
        parts = self.explanation.parts
        return [part.neighbours[0] for part in parts] or self.explanation.neighbours

    @property
    def picture(self) -> Pixels:
        """The picture as the model saw it or, if it saw no single glyph, as it came."""
        glyphs, _ = self.model.queries(self.row)
        picture: Pixels = (glyphs if len(glyphs) == 1 else self.row.rows)[0]
        return picture


class Analysis:
    """What figures and reports are made from. They share one, so that nothing is fitted twice."""

    def __init__(self, data: Dataset, **keywords: Unpack[FitKeywords]) -> None:
        if len(data.labels) == 0:
            raise NearkinError("There are no rows to show.")
        data.schema.require_dense("A plot or report")
        self.data = data
        self.options = keywords.get("options") or Options()
        self.split = dict(keywords.get("split") or {})
        self.threads = keywords.get("threads")

    @classmethod
    def of(cls, source: "Source", **keywords: Unpack[FitKeywords]) -> "Analysis":
        """The analysis of a data set, or of an estimator's training rows under its options."""
        if isinstance(source, Analysis):
            return source
        if isinstance(source, Dataset):
            return cls(source, **keywords)
        model = getattr(source, "model_", source)
        if not isinstance(model, Model):
            raise NearkinError(
                f"This {type(source).__name__} is neither a data set nor a fitted estimator.\n"
                "Pass what nearkin.read returns, or call fit first."
            )
        analysis = cls(model.training.dataset(), **keywords)
        analysis.data = replace(analysis.data, ids=model.training.ids_of())
        if keywords.get("options") is None:
            analysis.options, analysis.model = model.options, model
        return analysis

    @property
    def label(self) -> str:
        return column_title(self.data.schema.label or "label")

    @property
    def regression(self) -> bool:
        return self.data.schema.task == "regression"

    @cached_property
    def plotted(self) -> Dataset:
        return with_principal_axes(self.data)

    @cached_property
    def model(self) -> Model:
        """The model of all the rows."""
        if "evaluation" in vars(self) and self.split.get("test") is not None:
            return self.evaluation.models[0]
        return Model.fit(self.data, self.options, self.threads)

    @cached_property
    def evaluation(self) -> Evaluation:
        split, schema = dict(self.split), self.data.schema
        test = split.get("test")
        if test is not None and test.schema.columns != schema.columns and not schema.pictures:
            from nearkin.tables.frames import from_frame

            # A table that was read on its own has its own column order and category codes.
            split["test"] = replace(from_frame(test.X, schema), y=test.y, ids=test.ids)
        return evaluate(self.data, self.options, threads=self.threads, **split)

    @cached_property
    def wrong(self) -> Ints:
        """`Evaluation.mistakes`, without the quantities that are right but for rounding."""
        result = self.evaluation
        at = result.mistakes()
        if not self.regression:
            return at
        truth = result.tested.labels.astype(np.float64)
        misses = np.abs(result.predictions.values - truth)
        return at.compress(misses[at] > ROUNDING * np.abs(truth).max())

    def mistakes(self, most: int) -> list[Mistake]:
        """The surest wrong answers or, for a quantity, those furthest off."""
        result = self.evaluation
        found = []
        for at in self.wrong[:most].tolist():
            row, model = result.tested.take([at]), result.models[result.rounds[at]]
            row = row.only(model.schema.features)
            name = int(result.row_numbers[at]) if row.ids is None else as_text(row.ids).item()
            found.append(Mistake(name, row.labels.tolist()[0], explain(model, row)[0], model, row))
        return found


Source: TypeAlias = Dataset | FittedEstimator | Model | Analysis
