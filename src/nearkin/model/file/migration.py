"""Rewrites the header and arrays of an older model file as the present format has them."""

import base64
from typing import Any

import numpy as np

from nearkin.data import Array
from nearkin.learn.settings import Distance
from nearkin.pictures.gradients import FEATURES

_RENAMED_IN_2 = {
    "chose": "used_in_tuning",
    "gains": "transformer.feature_weights",
    "slots": "transformer.outputs",
    "mix": "transformer.components",
}


def migrate(version: int, header: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Change both in place."""
    if version < 2:
        _from_version_1(header, arrays)


def _from_version_1(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    for old in list(arrays):
        new = old.replace("encoding.", "transformer.").replace("familiar.", "novelty.")
        arrays[_RENAMED_IN_2.get(old, new)] = arrays.pop(old)
    header["vote_params"] = header.pop("rule")
    if pictures := header.pop("pictures"):
        if matrix := base64.b64decode(pictures.pop("mix")):
            arrays["transformer.mix"] = np.frombuffer(matrix, "<f2").reshape(FEATURES, -1)
        shape = pictures.pop("height"), pictures.pop("width")
        header["transformer"] = {"name": "pictures", "shape": shape, **pictures}
    else:
        distance = Distance(**header["distance"])
        header["transformer"] = {"name": "table", "power": distance.power, **vars(distance)}
