import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made_up_contents import chinese_sentences, mixed, sentences, vectors

import nearkin
from nearkin import NearkinError, samples
from nearkin.reading import read_batches, read_rows
from nearkin.tables.contents.words import shared_words, vocabulary, words
from nearkin.tables.frames import from_frame
from nearkin.tables.kinds.text import LONGEST_TEXT
from nearkin.tables.kinds.vector import WIDEST_VECTOR, holds_embeddings
from nearkin.tables.records import from_records


def kinds(data):
    return {column.name: column.kind.name for column in data.schema.columns}


def write_lines(path, frame):
    path.write_text("".join(json.dumps(row) + "\n" for row in frame.to_dicts()))


def test_every_source_gives_the_same_cells(tmp_path):
    frame = mixed(40)
    frame = frame.with_columns(
        frame["review"].scatter(3, None), frame["emb"].gather([*range(39), None])
    )
    frame.write_parquet(tmp_path / "array.parquet")
    lists = frame.with_columns(pl.col("emb").arr.to_list())
    lists.write_parquet(tmp_path / "list.parquet")
    write_lines(tmp_path / "t.jsonl", frame)
    pd.DataFrame(frame.to_dicts()).to_csv(tmp_path / "t.csv", index=False)
    X = frame.drop("label")
    read = [nearkin.read(path) for path in sorted(tmp_path.iterdir())]
    read += map(from_frame, [X, X.to_pandas(), pd.DataFrame(X.to_dicts()), X.to_dicts(), read[0].X])
    for data in read:
        assert kinds(data) == {"size": "number", "review": "text", "emb": "vector"}
        assert data.schema.contents[2].values.dtype == np.float32
        np.testing.assert_array_equal(data.rows, read[0].rows)
    assert np.argwhere(np.isnan(read[0].rows)).tolist() == [[3, 1], [39, 2]]
    np.testing.assert_array_equal(from_records(X.to_dicts(), read[0].schema).rows, read[0].rows)


def test_vectors_keep_every_digit():
    rows = np.random.default_rng(0).normal(size=(9, 4))
    data = from_frame(pl.DataFrame({"emb": rows}))
    np.testing.assert_array_equal(data.X["emb"].to_numpy(), rows)


def test_batches_bring_their_own_contents(tmp_path):
    schema = from_frame(mixed(30).drop("label")).schema
    (new := mixed(25, seed=1)).write_parquet(path := tmp_path / "new.parquet")
    parts = [batch.X for batch in read_batches(path, schema, batch_rows=10)]
    assert pl.concat(parts).equals(new.drop("label")) and len(parts) == 3
    assert read_rows(path, schema).X.equals(new.drop("label"))


@pytest.mark.parametrize(
    "cell",
    [
        lambda n: f"Braund{n}, Mr. Owen Harris",
        lambda n: f"ann{n} smith",
        lambda n: f"PC 1{n} X",
        lambda n: f"user{n}@example.org",
        lambda n: f"{n} Long Acre Street, London",
        lambda n: f"王{chr(0x4E00 + n)}明",
    ],
)
def test_names_and_ids_stay_set_aside(cell):
    data = from_frame([{"who": cell(n), "age": n % 7} for n in range(60)])
    assert data.schema.ignored == ("who",)


def test_sentences_that_recur_are_categories():
    texts, _ = sentences(30)
    assert kinds(from_frame(pl.DataFrame({"answer": texts * 5}))) == {"answer": "category"}


def test_a_few_words_are_text_where_there_is_nothing_else():
    rows = [{"query": f"reset password{n}"} for n in range(30)]
    assert kinds(from_frame(rows)) == {"query": "text"}
    with pytest.raises(NearkinError, match='`text="name"`'):
        from_frame([{"name": row["query"]} for row in rows])


def test_text_is_forced_on_any_column(tmp_path):
    pl.DataFrame({"label": ["a", "b"] * 10, "code": range(20)}).write_csv(
        path := tmp_path / "t.csv"
    )
    assert kinds(nearkin.read(path, text="code")) == {"code": "text"}
    with pytest.raises(NearkinError, match="given to both"):
        nearkin.read(path, text="code", categorical="code")


def test_a_last_column_of_vectors_is_no_label(tmp_path):
    rows, labels = vectors(30)
    pl.DataFrame({"topic": labels, "emb": rows}).write_parquet(path := tmp_path / "t.parquet")
    assert nearkin.read(path).schema.label == "topic"


def test_a_few_short_lists_are_categories():
    assert kinds(from_frame([{"band": f"[{n % 3}, 9]"} for n in range(30)])) == {"band": "category"}


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ([1.0, 2.0], "of 3 numbers, but this cell has 2 numbers"),
        ([1.0, None, 2.0], "number 2 here is missing"),
        ([1.0, 2.0, float("inf")], "number 3 here is inf"),
        ("soon", 'this cell has "soon"'),
    ],
)
def test_a_bad_vector_is_refused_with_its_place(tmp_path, cell, problem):
    rows = [{"emb": [n, 0.5, 1.0], "label": n % 2} for n in range(12)]
    schema = from_frame([{"emb": row["emb"]} for row in rows]).schema
    rows[4]["emb"] = cell
    (path := tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for reading in (lambda: nearkin.read(path), lambda: read_rows(path, schema)):
        with pytest.raises(NearkinError, match=f'line 5: column "emb" .*{problem}'):
            reading()
    with pytest.raises(NearkinError, match=f"row 4 .*{problem}"):
        from_frame(rows, schema)


def test_one_line_of_json_is_one_vector(tmp_path):
    schema = from_frame(pl.DataFrame({"emb": np.eye(3)})).schema
    (path := tmp_path / "one.jsonl").write_text('{"emb": [1, 0, 0]}\n')
    assert read_rows(path, schema).X["emb"].to_list() == [[1, 0, 0]]


def test_contents_past_their_limits_are_refused():
    with pytest.raises(NearkinError, match="the limit is 1,000,000"):
        from_frame([{"note": "x" * (LONGEST_TEXT + 1)}], text=["note"])
    with pytest.raises(NearkinError, match="the limit is 65,536"):
        from_frame([{"emb": np.ones(WIDEST_VECTOR + 1)}])


@pytest.mark.parametrize("width", [256, 384, 1024])
def test_a_matrix_of_embeddings_is_vectors(tmp_path, width):
    rows, labels = vectors(40, width=width)
    np.savez(tmp_path / "v.npz", X=rows, y=labels)
    np.save(tmp_path / "X_train.npy", rows)
    np.save(tmp_path / "y_train.npy", labels)
    for name in ("v.npz", "X_train.npy"):
        data = nearkin.read(tmp_path / name)
        assert kinds(data) == {"vector": "vector"} and data.y.tolist() == labels.tolist()
        np.testing.assert_array_equal(data.X["vector"].to_numpy(), rows, strict=True)


@pytest.mark.parametrize("scaled", [lambda x: x, lambda x: x / 255, lambda x: x / 127.5 - 1])
def test_a_matrix_of_pictures_stays_pictures(tmp_path, scaled):
    digits = samples.digits(drawn=0).take(range(60))
    np.save(tmp_path / "X.npy", scaled(digits.rows.reshape(60, -1)))
    np.save(tmp_path / "y.npy", digits.y)
    assert nearkin.read(tmp_path / "X.npy").schema.pictures
    assert kinds(nearkin.read(tmp_path / "X.npy", pictures=False)) == {"vector": "vector"}


def test_only_a_matrix_that_is_plainly_embeddings_is_taken_for_them():
    noise = np.random.default_rng(0).normal(size=(50, 300))
    assert holds_embeddings(vectors(50)[0]) and holds_embeddings(noise.astype(np.float32))
    uneven = (noise * np.arange(300)).astype(np.float32)
    assert not any(map(holds_embeddings, [noise, uneven, np.eye(300), vectors(50, width=8)[0]]))


@pytest.mark.parametrize(
    ("own", "other", "shared"),
    [
        ("The CRISP apples, and a pear!", "a crisp pear is the best", ["crisp", "pear"]),
        ("这个苹果非常好吃，我买了", "非常好吃的香蕉，我也买", ["非常好吃"]),
        ("ｉＰｈｏｎｅ的电池", "电池和iphone", ["iphone", "电池"]),
        ("यह किताब अच्छी", "किताब नहीं", ["किताब"]),
    ],
)
def test_shared_words_are_found_in_any_script(own, other, shared):
    assert shared_words(words(own), vocabulary(other)) == shared


def test_chinese_sentences_are_text():
    texts, _ = chinese_sentences(40)
    assert kinds(from_frame(pl.DataFrame({"评论": texts, "价格": [1.5, 2] * 20})))["评论"] == "text"
