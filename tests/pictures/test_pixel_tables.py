import numpy as np
import polars as pl
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import nearkin
from nearkin.errors import NearkinError
from nearkin.io.options import ReadOptions
from nearkin.reading import read_batches, read_rows

DIGITS = load_digits()
CELLS, LABELS = DIGITS.data[:200].astype(int), DIGITS.target[:200]
PIXELS = [f"pixel{at}" for at in range(64)]
PLAIN = [f"v{at}" for at in range(64)]
OF_FILES = nearkin.data.Schema(pictures=True, label="label")


def frame(cells=CELLS, names=PIXELS):
    return pl.DataFrame(cells, names, orient="row").with_columns(label=LABELS[: len(cells)])


@pytest.fixture
def saved(tmp_path):
    def save(table, name="table.csv", **how):
        table.write_csv(tmp_path / name, **how)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "names", [PIXELS, PLAIN, [f"{a}x{b}" for a in range(1, 9) for b in range(1, 9)]]
)
def test_a_plain_table_of_pixels_is_pictures_with_a_note(saved, names):
    data = nearkin.read(saved(frame(names=names)))
    assert data.schema.pictures
    assert np.array_equal(data.rows[1], np.rint(DIGITS.images[1] * 255 / 16))
    assert np.array_equal(data.y, LABELS)
    assert "8 × 8" in data.notes[-1]
    assert "pictures=False" in data.notes[-1]


def test_the_order_of_named_pixels_changes_nothing(saved):
    data = nearkin.read(saved(frame()))
    shuffled = saved(frame().select("label", *sorted(PIXELS)), "shuffled.csv")
    assert np.array_equal(nearkin.read(shuffled).rows, data.rows)
    for schema in (data.schema, OF_FILES):
        assert np.array_equal(read_rows(shuffled, schema).rows, data.rows)


def look_alikes():
    rng = np.random.default_rng(0)

    def noise(*shape):
        return rng.normal(size=(200, *shape))

    def answers(scores):
        return np.rint(3 + scores).clip(1, 5).reshape(200, 64).astype(int)

    peaks = np.exp(-(((np.arange(64) - rng.uniform(0, 64, (200, 1))) / 12) ** 2))
    return {
        "embedding": noise(64),
        "quantized embedding": rng.integers(256, size=(200, 64)),
        "one-hot": np.eye(8, dtype=int)[rng.integers(8, size=(200, 8))].reshape(200, 64),
        "spectrum": (250 * peaks).astype(int),
        "time series": (128 + 4 * noise(64).cumsum(axis=1)).clip(0, 255).astype(int),
        "survey of one trait": answers(noise(1) + noise(64) / 2),
        "survey in blocks": answers(noise(8, 1) + noise(8, 8) / 2),
        "survey in a grid": answers(noise(8, 1) + noise(1, 8) + noise(8, 8) / 2),
        "fractions": CELLS / 16,
        "too few rows": CELLS[:9],
    }


@pytest.mark.parametrize("kind", look_alikes())
def test_other_tables_of_64_columns_stay_tables(saved, kind):
    assert not nearkin.read(saved(frame(look_alikes()[kind], PLAIN))).schema.pictures


def test_the_option_decides_either_way(saved):
    assert not nearkin.read(saved(frame()), pictures=False).schema.pictures
    assert nearkin.read(saved(frame(CELLS / 16, PLAIN)), pictures=True).rows.shape == (200, 8, 8)
    with pytest.raises(NearkinError, match="63 columns of features"):
        nearkin.read(saved(frame().drop("pixel3")), pictures=True)
    with pytest.raises(NearkinError, match='are not: "pixel3"'):
        nearkin.read(saved(frame().with_columns(pixel3=pl.lit("red"))), pictures=True)


def test_a_gap_is_never_taken_for_a_pixel(saved):
    table = frame()
    table[4, "pixel9"] = None
    assert not nearkin.read(saved(table)).schema.pictures
    with pytest.raises(NearkinError, match='row 5: the pixel in column "pixel9" is missing'):
        read_rows(saved(table), OF_FILES)


def test_a_model_of_such_a_table_reads_a_picture_file(saved, tmp_path):
    model = nearkin.KNNClassifier().fit(nearkin.read(saved(frame())))
    Image.fromarray((DIGITS.images[3] * 15).astype(np.uint8)).save(tmp_path / "3_a.png")
    assert model.predict(read_rows(tmp_path / "3_a.png", model.model_.schema)).tolist() == [3]


def test_x_stays_the_table_so_that_models_of_tables_read_it(saved):
    path = saved(frame())
    data, table = nearkin.read(path), nearkin.read(path, pictures=False)
    assert data.X.equals(table.X)
    assert data.take([5, 2]).X.equals(table.take([5, 2]).X)
    for training in (table, data):
        model = nearkin.KNNClassifier(1).fit(training)
        for rows in (data, data.X, read_rows(path, model.model_.schema)):
            assert np.array_equal(model.predict(rows), LABELS)


@pytest.mark.parametrize("names", [PIXELS, PLAIN])
@pytest.mark.parametrize("trained_on_it", [True, False])
def test_new_rows_stream_with_their_ids_labels_and_kept_columns(saved, names, trained_on_it):
    data = nearkin.read(saved(frame(names=names).with_row_index("id")))
    schema = data.schema if trained_on_it else OF_FILES
    path = saved(frame(names=names).with_row_index("id").with_columns(by=pl.lit("Ann")), "new.csv")
    batches = list(read_batches(path, schema, keep=["by"], labelled=True, batch_rows=150))
    assert [len(batch) for batch in batches] == [150, 50]
    assert np.array_equal(np.concatenate([batch.rows for batch in batches]), data.rows)
    assert np.array_equal(batches[1].y, LABELS[150:])
    assert (batches[1].ids[0], batches[1].kept["by"][0]) == ("150", "Ann")
    for header in (True, False):
        bare = saved(frame(names=names).drop("label"), "test.csv", include_header=header)
        assert np.array_equal(read_rows(bare, schema).rows, data.rows)


def test_without_a_header_a_further_column_must_be_named(saved):
    path = saved(frame().select("label", *PIXELS), include_header=False)
    data = nearkin.read(path, label=1)
    assert np.array_equal(read_rows(path, data.schema).rows, data.rows)
    assert np.array_equal(read_rows(path, OF_FILES, keep=[1]).rows, data.rows)
    assert np.array_equal(read_rows(path, OF_FILES, ReadOptions(label=1), labelled=True).y, LABELS)
    with pytest.raises(NearkinError, match="65 columns for pixels"):
        read_rows(path, OF_FILES)
