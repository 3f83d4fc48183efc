"""Assertions about arrays that come from a file. Each raises ValueError."""

from typing import Any

from numpy.typing import NDArray


def require(condition: object) -> None:
    if not condition:
        raise ValueError("the parts of the model do not fit together")


def require_shape(dtype: type, shape: tuple[int, ...], *arrays: NDArray[Any]) -> None:
    require(all(array.dtype == dtype and array.shape == shape for array in arrays))


def require_indices(indices: NDArray[Any], count: int) -> None:
    """Require valid positions in a sequence of `count` items."""
    require(indices.min() >= 0 and indices.max() < count)
