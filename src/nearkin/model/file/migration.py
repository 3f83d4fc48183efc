"""Rewrites the header and arrays of an older model file as the present format has them."""

import base64
from typing import Any

import numpy as np

from nearkin.data import Array
from nearkin.learn.settings import Distance
from nearkin.metrics import METRICS
from nearkin.pictures.gradients import FEATURES
from nearkin.tables.dimensions import DIGIT
from nearkin.tables.kinds.date import DATE, WORKBOOK_DAY_0, WORKBOOK_TIME

_HIGH_DIGIT, _LOW_DIGIT = -4, -5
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
    if version < 3:  # Sets are calibrated by fitting again, which must be as the model was fitted.
        header["options"]["effort"] = "quick"
        _without_time(header["schema"], arrays)


def _without_time(schema: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Before version 3 rows had no order, dates no cycles, and a workbook's times were dates."""
    schema["time"] = None
    ends = arrays["novelty.lows"], arrays["novelty.highs"]
    for j, column in enumerate(schema["columns"]):
        if column["kind"] == DATE.name:
            column["cycles"] = False
            if all(0 <= end[j] - WORKBOOK_DAY_0 < 3650 for end in ends):
                column["notation"] = column["notation"] or WORKBOOK_TIME


def _from_version_1(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    for old in list(arrays):
        new = old.replace("encoding.", "transformer.").replace("familiar.", "novelty.")
        arrays[_RENAMED_IN_2.get(old, new)] = arrays.pop(old)
    header["vote_params"], header["next_id"] = header.pop("rule"), header["next_number"]
    texts = [name for name, array in arrays.items() if array.dtype.kind == "U"]
    header["texts"] = {name: arrays.pop(name).tolist() for name in texts}
    if pictures := header.pop("pictures"):
        if matrix := base64.b64decode(pictures.pop("mix")):
            arrays["transformer.mix"] = np.frombuffer(matrix, "<f2").reshape(FEATURES, -1)
        shape = pictures.pop("height"), pictures.pop("width")
        header["transformer"] = {"name": "pictures", "shape": shape, **pictures}
    else:
        distance = Distance(**header["distance"])
        header["transformer"] = {"name": "table", "power": distance.power, **vars(distance)}
        header["transformer"]["shift_invariant"] = METRICS[distance.metric].shift_invariant
        # Version 1 held the limits with their margins, and so lost the sign of the least value.
        arrays["novelty.lows"] = np.fmin.reduce(arrays["rows"])
        arrays["novelty.highs"] = np.fmax.reduce(arrays["rows"])
        _add_codebooks(arrays, len(header["schema"]["columns"]))


def _add_codebooks(arrays: dict[str, Array], count: int) -> None:
    """Version 1 wrote each code under `fill` as two digits, of a role each, in base `span`."""
    names = "columns", "roles", "spans", "fills"
    columns, roles, spans, fills = (arrays[f"transformer.{name}"] for name in names)
    digits, low = roles <= _HIGH_DIGIT, roles == _LOW_DIGIT
    sizes = np.zeros(count, np.int64)
    sizes[columns[digits]] = fills[digits]
    arrays["transformer.codebook_starts"] = np.append(0, np.cumsum(sizes))
    arrays["transformer.codebooks"] = np.concatenate([np.arange(size) for size in sizes])
    roles[digits], fills[digits] = DIGIT, spans[digits]
    spans[low] = 1
