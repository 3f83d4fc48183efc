"""Data sets that need no download, for the demo and for trying things out."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from nearkin.data import Array, Column, Dataset, Schema
from nearkin.pictures.pen import SIDE, drawn_digits
from nearkin.tables.kinds import NUMBER

# For each verdict, the mean and the spread of miles a year, per cent of time on games, and litres
# of ice cream. They are invented, and ice cream says nothing, for the settings to find out.
_VERDICTS = {
    "didntLike": ((62_000, 8.0, 0.85), (12_000, 4.0, 0.4)),
    "smallDoses": ((12_000, 4.0, 0.85), (7_000, 2.5, 0.4)),
    "largeDoses": ((34_000, 11.5, 0.85), (8_000, 2.8, 0.4)),
}
_DECIMALS = {"miles": 0, "games": 1, "ice_cream": 2}
DRAWN_DIGITS = 3000  # 2,000 make a tenth more errors on drawings.


def dating(rows: int = 1000, seed: int = 0) -> Dataset:
    """Synthetic dating profiles, with the columns and the verdicts of the textbook's."""
    random = np.random.default_rng(seed)
    verdicts = random.integers(len(_VERDICTS), size=rows)
    means, spreads = np.array(list(_VERDICTS.values()))[verdicts].transpose(1, 0, 2)
    drawn = np.abs(random.normal(means, spreads))
    cells = [np.round(drawn[:, j], places) for j, places in enumerate(_DECIMALS.values())]
    schema = Schema(
        tuple(Column(name, NUMBER) for name in _DECIMALS), "liked", layout=(*_DECIMALS, "liked")
    )
    about = (
        "Synthetic dating profiles: miles flown a year, per cent of time spent on video games, "
        "litres of ice cream, and a verdict."
    )
    labels = np.array(list(_VERDICTS))[verdicts]
    return Dataset(schema, np.column_stack(cells), labels, notes=(about,))


def digits(drawn: int = DRAWN_DIGITS) -> Dataset:
    """The 1,797 digits that scikit-learn ships, then `drawn` synthetic ones: 32 × 32, on black.

    The first are blurred and come from few writers. The rest add sharp strokes and other styles.
    """
    from PIL import Image

    table = _digit_table()
    small = np.round(table[:, :-1] * (255 / 16)).astype(np.uint8).reshape(-1, 8, 8)
    enlarged = [
        Image.fromarray(one).resize((SIDE, SIDE), Image.Resampling.BICUBIC) for one in small
    ]
    pictures, labels = np.stack([*map(np.asarray, enlarged)]), table[:, -1]
    notes = [
        f"{len(table):,} handwritten digits from UCI's optdigits (Alpaydin and Kaynak), via "
        "scikit-learn."
    ]
    if drawn:
        more, digits = drawn_digits(drawn)
        pictures, labels = np.concatenate([pictures, more]), np.concatenate([labels, digits])
        notes.append(
            f"{drawn:,} synthetic digits in other styles. Many are alike, so expect more errors on "
            "your own writing than on these."
        )
    return Dataset(Schema(label="label", pictures=True), pictures, labels, notes=tuple(notes))


def _digit_table() -> Array:
    """A row for each digit: 64 counts from 0 to 16, then the label.

    Importing scikit-learn takes longer than the whole demo, so its file is read where it lies.
    """
    package = find_spec("sklearn")
    file = Path((package and package.origin) or "").parent / "datasets" / "data" / "digits.csv.gz"
    if file.is_file():
        return np.loadtxt(file, delimiter=",", dtype=np.int64)
    from sklearn.datasets import load_digits

    return np.column_stack(load_digits(return_X_y=True)).astype(np.int64)
