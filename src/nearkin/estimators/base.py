"""What the classifier and the regressor share: a thin scikit-learn skin on the model."""

import os
from collections.abc import Iterable, Sequence
from math import prod
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearkin._util.text import format_list
from nearkin.data import Array, Bools, Dataset, Floats, Ints, Task
from nearkin.errors import NearkinError
from nearkin.estimators.inputs import features, in_order, input_names, labelled, training_features
from nearkin.io.options import Col
from nearkin.learn.settings import Options
from nearkin.model import describe, edit
from nearkin.model.explain import explain
from nearkin.model.explanation import Explanation
from nearkin.model.file import storage
from nearkin.model.kneighbors import nearest_rows
from nearkin.model.model import Model

AUTO = "auto"
# The option of the model behind each parameter that can be left to the data.
AUTOMATIC = {"n_neighbors": "k", "metric": "metric", "weights": "vote", "scale": "scale"}


class KNNBase(BaseEstimator):  # type: ignore[misc]
    _task: ClassVar[Task]

    def __init__(
        self,
        n_neighbors: int | str = AUTO,
        *,
        metric: str = AUTO,
        weights: str = AUTO,
        scale: str = AUTO,
        p: float | None = None,
        effort: str = AUTO,
        time: Col | None = None,
        text: Col | Sequence[Col] | None = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.weights = weights
        self.scale = scale
        self.p = p
        self.effort = effort
        self.time = time
        self.text = text
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, ids: Any = None
    ) -> Self:
        """Learn from labelled rows, choosing each setting that is "auto".

        X is a 2-D array, a sparse matrix, a data frame, a list of texts, a stack of pictures, or
        what `nearkin.read` returns, which brings its own labels, groups and ids. A sample weight of
        w counts as w copies of the row. Rows of one group are never used to judge each other. `ids`
        name the rows in `explain` and `remove`; without them, the rows are numbered from 1.
        """
        options = self._options()
        rows = training_features(X, type(self).__name__, self.text, options.scale)
        data = self._labelled(rows, y, sample_weight, groups, ids)
        self.model_ = Model.fit(in_order(data, X, self.time), options, self.n_jobs)
        return self

    def predict(self, X: Any) -> Array:
        """The answer for each row, shape (rows,)."""
        return self._predict(X, "values")

    def unfamiliar(self, X: Any) -> Bools:
        """Whether each row is unlike the training rows, so that its answer deserves less trust."""
        return self._predict(X, "unfamiliar", flag=True)

    def explain(self, X: Any) -> list[Explanation]:
        """For each row, the training rows that voted and the columns that made them near."""
        return explain(self._model, self._rows(X))

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Floats, Ints] | Ints:
        """Distances and positions, shape (rows, n_neighbors), of the nearest training rows.

        A position counts from 0 in the order in which rows were fitted and added, and survives
        `remove`. Without X, each training row's neighbours are found, less itself.
        """
        model = self._model
        count = (
            min(model.vote_params.k, len(model.training) - (X is None))
            if n_neighbors is None
            else n_neighbors
        )
        distances, rows = nearest_rows(model, None if X is None else self._rows(X), count)
        positions = model.training.numbers[rows] - 1
        return (distances, positions) if return_distance else positions

    def add(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, ids: Any = None
    ) -> Self:
        """Take in more labelled rows, of new classes too. The settings stay as they are."""
        rows = features(X, self._model.schema, type(self).__name__, learning=True)
        self.model_ = edit.add(self._model, self._labelled(rows, y, sample_weight, groups, ids))
        return self

    def remove(self, ids: Iterable[object] | int | str) -> Self:
        """Forget the rows with these ids, which `explain` shows. The settings stay as they are."""
        self.model_ = edit.remove(
            self._model, [ids] if isinstance(ids, str | int | Integral) else ids
        )
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, training rows included, to a file for `load` and the commands."""
        storage.save(self._model, path)

    def describe(self) -> str:
        """The settings, how much each column counts, and which were set aside, in plain words."""
        lines = describe.settings_in_words(self._model)
        if ignored := self._model.schema.ignored:
            lines.append(f"Not features: {format_list(ignored)}.")
        return "\n".join(lines)

    @property
    def settings_(self) -> dict[str, Any]:
        """The settings in force, whether given or chosen."""
        return describe.settings(self._model)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the distance between two typical rows."""
        if self._model.schema.sparse_columns:
            raise AttributeError("No weights are learned for the columns of sparse rows.")
        shares, names = describe.column_weights(self._model), input_names(self._model.schema)
        if shares and shares.keys().isdisjoint(names):  # Together, the columns are one vector.
            return np.full(len(names), 1 / len(names))
        return np.array([shares.get(name, 0.0) for name in names])

    @property
    def ids_(self) -> Array:
        """The id of each training row."""
        return self._model.training.ids_of()

    @property
    def n_features_in_(self) -> int:
        return len(input_names(self._model.schema)) or prod(self._model.training.rows.shape[1:])

    @property
    def feature_names_in_(self) -> Array:
        schema = self._model.schema
        if schema.pictures or not schema.named:
            raise AttributeError("The training data named no columns.")
        return np.array(input_names(schema), dtype=object)

    @classmethod
    def _around(cls, model: Model) -> Self:
        """A fitted estimator whose parameters are the options that the model was fitted with."""
        options = model.options
        given = {name: getattr(options, option) or AUTO for name, option in AUTOMATIC.items()}
        p = options.p if options.metric == "minkowski" else None
        estimator = cls(
            **given,
            p=p,
            effort=options.effort,
            n_jobs=model.indexed.threads,
            random_state=options.seed,
        )
        if not model.training.regression:
            estimator.set_params(class_weight=options.class_weight, costs=options.costs)
        estimator.model_ = model
        return estimator

    @property
    def _model(self) -> Model:
        if "model_" not in vars(self):
            check_is_fitted(self)
        if self.model_.indexed.threads != self.n_jobs:
            self.model_ = self.model_.on_threads(self.n_jobs)
        return self.model_

    def _options(self) -> Options:
        given = {option: getattr(self, name) for name, option in AUTOMATIC.items()}
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31 - 1)
        if not (self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0)):
            raise NearkinError(f"n_jobs must be None or a whole number but 0, not {self.n_jobs!r}.")
        if given["scale"] is None:
            given["scale"] = "none"
        return Options.given(
            **{option: None if value == AUTO else value for option, value in given.items()},
            p=self.p,
            class_weight=getattr(self, "class_weight", None),
            costs=getattr(self, "costs", None),
            seed=seed or 0,
            effort=self.effort,
        )

    def _rows(self, X: Any) -> Dataset:
        return features(X, self._model.schema, type(self).__name__)

    def _labelled(self, data: Dataset, y: Any, weights: Any, groups: Any, ids: Any) -> Dataset:
        name = type(self).__name__
        return labelled(data, y, self._task, name, weights=weights, groups=groups, ids=ids)

    def _predict(
        self, X: Any, field: str, coverage: float | None = None, flag: bool = False
    ) -> Array:
        return self._model.predict_field(self._rows(X), field, coverage, flag)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags
