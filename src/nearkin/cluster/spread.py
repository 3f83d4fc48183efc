"""Many queries: the model goes to each worker once, and partitions are scored where they lie."""

from collections.abc import Callable, Iterator
from typing import Any, Self
from uuid import uuid4

import numpy as np
from dask.base import is_dask_collection
from distributed import Client, WorkerPlugin, get_worker

from nearkin.cluster.client import in_order, task_batches
from nearkin.data import Array, Dataset
from nearkin.model.model import Model
from nearkin.model.predictions import Predictions
from nearkin.tables.frames import from_frame


class _Holder(WorkerPlugin):
    """Dask hands a plugin to every worker once, also to one that joins or restarts later."""

    def __init__(self, model: Model) -> None:
        self.model = model


class Spread:
    """A fitted estimator on every worker of a cluster, until `close` or the end of a `with` block.

    Each task takes one thread, so a worker runs as many as it has threads.
    """

    def __init__(self, fitted: Any, client: Client) -> None:
        self.model: Model = fitted if isinstance(fitted, Model) else fitted._model
        self.model.schema.require_dense("A cluster")
        self.client, self._name = client, f"nearkin-{uuid4().hex}"
        client.register_plugin(_Holder(self.model.on_threads(1)), name=self._name)

    def close(self) -> None:
        self.client.unregister_worker_plugin(self._name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def predict(self, X: Any) -> Any:
        """The answer for each row. A Dask array or frame gives a lazy Dask array or series."""
        return self._apply(X, "values")

    def predict_proba(self, X: Any) -> Any:
        """The probability of each class. A Dask array or frame gives a lazy one of its kind."""
        return self._apply(X, "probabilities")

    def submit(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """A future of `work(model, *arguments)`, where `work` is an importable function."""
        return self.client.submit(_with_model, self._name, work, *arguments, pure=False)

    def predictions(self, data: Dataset) -> Predictions:
        """As `Model.predict`, a batch a task."""
        return Predictions.concatenate(list(self._each(Model.predict, data)), self.model.classes)

    def _each(self, work: Callable[..., Any], data: Dataset, *arguments: Any) -> Iterator[Any]:
        """The result of `work(model, batch, *arguments)` for each batch, in order."""
        parts = task_batches(data, len(self.model.classes))
        jobs = ((None, self.submit(work, part, *arguments)) for part in parts)
        return (result for _, result in in_order(self.client, jobs))

    def _apply(self, X: Any, field: str) -> Any:
        if not is_dask_collection(X):
            return np.concatenate(
                list(self._each(Model.predict_field, from_frame(X, self.model.schema), field))
            )
        empty = self.model.predict_field(self.model.training.dataset().take([]), field)
        if hasattr(X, "map_partitions"):
            meta = _like(X._meta, empty, self.model)
            return X.map_partitions(_partition, self._name, field, meta=meta)
        X = X.rechunk({1: -1})
        shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (X.chunks[0], empty.shape[1:])}
        return X.map_blocks(_block, self._name, field, meta=empty, dtype=empty.dtype, **shape)


def _held(name: str) -> Model:
    holder = get_worker().plugins.get(name)
    if not isinstance(holder, _Holder):
        raise RuntimeError("The model has left the workers. Compute inside the `with` block.")
    return holder.model


def _with_model(name: str, work: Callable[..., Any], *arguments: Any) -> Any:
    return work(_held(name), *arguments)


def _block(rows: Any, name: str, field: str) -> Array:
    model = _held(name)
    return model.predict_field(from_frame(rows, model.schema), field)


def _partition(frame: Any, name: str, field: str) -> Any:
    return _like(frame, _block(frame, name, field), _held(name))


def _like(frame: Any, answers: Array, model: Model) -> Any:
    """Answers as a series, or probabilities as a frame, under the index of a pandas frame."""
    if answers.ndim == 2:
        return type(frame)(answers, index=frame.index, columns=model.classes)
    return type(frame)({"prediction": answers}, index=frame.index)["prediction"]
