"""Turns what callers pass to an estimator into a data set, under scikit-learn's conventions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from nearkin.data import Array, Dataset, Schema, Task
from nearkin.errors import NearkinError, Option
from nearkin.io.options import Col, positions, several
from nearkin.pictures.pixels import as_pictures
from nearkin.tables.frames import (
    frame_order,
    frame_times,
    from_column,
    from_frame,
    holds_texts,
    plain_rows,
)
from nearkin.tables.kinds import TEXT, VECTOR
from nearkin.tables.kinds.vector import holds_embeddings
from nearkin.tables.order import with_order
from nearkin.tables.sparse import from_sparse


def training_features(
    X: Any, estimator: str, text: Col | Iterable[Col] | None, scale: str | None
) -> Dataset:
    """As `features`, for rows to fit. Only where no `scale` is given may a row be one vector."""
    if holds_texts(X):
        return from_column(X, TEXT)
    if text := several(text):
        if not isinstance(X, Dataset):
            return from_frame(X, text=text)
        raise NearkinError("X is read already.\nPass ", Option("text"), " to nearkin.read.")
    if (rows := _matrix(X)) is not None and not scale and holds_embeddings(rows):
        return from_column(rows, VECTOR)
    return features(X, None, estimator)


def _matrix(X: Any) -> Array | None:
    """X as a 2-D array, if it is one or a sequence of equally long arrays."""
    if isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1:
        shapes = {row.shape if type(row) is np.ndarray else None for row in X}
        X = np.stack(list(X)) if len(shapes) == 1 and None not in shapes else None
    return X if type(X) is np.ndarray and X.ndim == 2 and X.size else None


def features(X: Any, schema: Schema | None, estimator: str, *, learning: bool = False) -> Dataset:
    """The rows or pictures of `X`, read with a fitted model's schema where there is one.

    `learning` is for rows that will be added to that model.
    """
    if isinstance(X, Dataset):
        if schema is None:
            return X
        if schema.pictures and X.schema.pictures:
            return replace(X, schema=schema)
        read = features(X.X, schema, estimator, learning=learning)
        same = X.schema.time and schema.time and X.schema.time.name == schema.time.name
        return replace(X, schema=read.schema, rows=read.rows, times=X.times if same else None)
    sparse = type(X) is not np.ndarray and issparse(X)
    if schema.sparse_columns if schema else sparse:
        X = check_array(X, accept_sparse="csr", input_name="X")
        if schema:
            _check_width(X, [schema.sparse_columns], estimator)
        return from_sparse(X, schema)
    if schema.pictures if schema else _holds_pictures(X):
        return Dataset(schema or Schema(pictures=True, label="label"), as_pictures(X))
    if sparse and schema:
        _check_width(X, [len(schema.columns), len(input_names(schema))], estimator)
        X = X.toarray()
    if not hasattr(X, "columns") and not (schema and len(schema.columns) == 1 and schema.contents):
        X = _as_table(plain_rows(X))
        if schema and isinstance(X, np.ndarray):
            _check_width(X, [len(schema.columns), len(input_names(schema))], estimator)
    data = from_frame(X, schema, learning=learning)
    return replace(data, times=frame_times(X, schema)) if schema and learning else data


def in_order(data: Dataset, X: Any, time: Col | None, ids: Sequence[str] = ()) -> Dataset:
    """The labelled rows of X, with the order in time that `time` gives, or that they show."""
    if len(data.labels) != len(data):
        return data  # Fitting says so.
    if not isinstance(X, Dataset):
        return frame_order(data, X, time, ids)
    return data if time is None else with_order(data, time, "X")


def _check_width(X: Any, widths: list[int], estimator: str) -> None:
    if X.shape[-1] not in widths:
        raise NearkinError(
            f"X has {X.shape[-1]} features, but {estimator} is expecting "
            f"{widths[-1]} features as input."
        )


def input_names(schema: Schema) -> list[str]:
    """The columns of the X that was fitted: those of a frame, also where some were set aside."""
    if not schema.named and schema.features == [VECTOR.name]:
        return positions(schema.contents[0].width)
    from_frame = len(schema.layout) == len(schema.columns) + len(schema.ignored)
    return list(schema.layout) if from_frame else schema.features


def labelled(data: Dataset, y: Any, task: Task, estimator: str, **per_row: Any) -> Dataset:
    """The data set with these labels, and with any of `weights`, `groups` and `ids`."""
    name = getattr(y, "name", None)
    y = data.y if y is None else y
    if y is None:
        raise NearkinError(f"{estimator} requires y to be passed, but the target y is None.")
    given: dict[str, Any] = {
        key: np.asarray(values) for key, values in per_row.items() if values is not None
    }
    if "weights" in given:
        given["weights"] = given["weights"].astype(np.float64)
        if given["weights"].ndim == 0:
            given["weights"] = np.full(len(data), given["weights"])
    label = name if isinstance(name, str) and name else data.schema.label
    schema = replace(data.schema, task=task, label=label)
    return replace(data, schema=schema, y=_labels(y, task), **given)


def _holds_pictures(X: Any) -> bool:
    if isinstance(X, np.ndarray) and X.ndim != 1:
        return X.ndim > 2
    if not isinstance(X, list | tuple | np.ndarray) or len(X) == 0:
        return False
    return hasattr(X[0], "getbands") or (not isinstance(X[0], dict) and np.ndim(X[0]) > 1)


def _as_table(X: Any) -> Any:
    """Leave a sound table as it is, and let scikit-learn word the refusal of any other."""
    if isinstance(X, list | tuple) and X and isinstance(X[0], dict):
        return X
    array = np.asarray(X)
    if array.ndim != 2 or array.size == 0 or array.dtype.kind == "c":
        check_array(array, dtype=None, ensure_all_finite=False)
    # NumPy would turn the numbers of a list that also holds text into text.
    return np.array(X, dtype=object) if array.dtype.kind == "U" and array is not X else array


def _labels(y: Any, task: Task) -> Array:
    if np.ma.is_masked(y):
        raise NearkinError("Some labels are masked. Leave those rows out, or fill them in.")
    if len(shape := (y if issparse(y) else np.asarray(y)).shape) == 2 and shape[1] > 1:
        kind = "Regressor" if task == "regression" else "Classifier"
        raise NearkinError(
            f"y should be a 1d array of one label for each row, but has shape {shape}.\n"
            f"For several labels, use nearkin.neighbors.KNeighbors{kind} or RadiusNeighbors{kind}, "
            f"or wrap this estimator in scikit-learn's MultiOutput{kind}."
        )
    labels: Array = column_or_1d(np.asarray(y), warn=True)
    if task == "regression":
        return np.asarray(check_array(labels, ensure_2d=False, input_name="y"), dtype=np.float64)
    if labels.dtype == object:
        kinds = set(map(type, labels))
        if kinds <= {int, float, np.int64, np.float64} or kinds <= {bool, np.bool_}:
            labels = np.array(labels.tolist())
        elif any(kind.__name__ in ("NoneType", "float", "NAType", "NaTType") for kind in kinds):
            raise NearkinError("Some labels are missing. Leave those rows out, or fill them in.")
    if labels.dtype.kind == "f":
        check_classification_targets(check_array(labels, ensure_2d=False, input_name="y"))
    return labels
