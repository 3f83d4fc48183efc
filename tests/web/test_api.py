import asyncio
import io
import json
import re
import tempfile
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from showcase import FIXED, MATH, SCRIPT, digits, mixed, numbers

from nearkin.cli import run
from nearkin.data import Column
from nearkin.model.file import storage
from nearkin.model.model import Model
from nearkin.tables.kinds import CATEGORY
from nearkin.tables.records import from_records
from nearkin.web import answers, app, batching, middleware, schemas

ROW = {MATH: 1.5, SCRIPT: "plain", "joined": "2023-01-05", "__proto__": 50_000}
# An address set aside for documentation. It only configures the application; nothing is sent to it.
PUBLIC = "192.0.2.1"


@pytest.fixture(scope="module")
def client(connect, table_model):
    return connect(table_model)


@pytest.fixture(scope="module")
def digit_client(connect, digit_model):
    return connect(digit_model)


def records(data):
    columns = data.schema.columns
    return [{c.name: c.value(v) for c, v in zip(columns, r, strict=True)} for r in data.rows]


def png(picture):
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "PNG")
    return buffer.getvalue()


def answered(response):
    assert response.status_code == 200, response.text
    schemas.Answers.model_validate_json(response.content)
    return response.json()["predictions"]


def test_rows_get_the_answers_of_predict_alone_or_together(client, table_model):
    data = mixed()
    expected = table_model.predict(data)
    got = answered(client.post("/predict", json={"rows": records(data)}))
    assert [one["prediction"] for one in got] == expected.values.tolist()
    assert [list(one["probabilities"].values()) for one in got] == expected.probabilities.tolist()
    assert answered(client.post("/predict", json={"rows": records(data)[5:6]})) == got[5:6]
    assert answered(client.post("/predict", json={"rows": []})) == []


@pytest.mark.parametrize("quick_cells", [0, batching.QUICK_CELLS])
@pytest.mark.parametrize("odd", [{}, {SCRIPT: "new"}, {MATH: 1e9}, {MATH: 1e300}])
def test_questions_that_arrive_together_get_what_each_would_get_alone(
    table_model, odd, quick_cells, monkeypatch
):
    monkeypatch.setattr(batching, "QUICK_CELLS", quick_cells)
    rows, batcher = records(mixed()), batching.Batcher(table_model)
    asked = [rows[:2], [], [ROW | odd], rows[2:3], rows[3:7]]

    async def replies(questions):
        calls = (batcher.answers(from_records(q, table_model.schema)) for q in questions)
        return list(map(repr, await asyncio.gather(*calls, return_exceptions=True)))

    assert asyncio.run(replies(asked)) == [asyncio.run(replies([one]))[0] for one in asked]


def test_a_long_reply_is_the_same_whatever_its_batches(client, monkeypatch):
    rows = [*records(mixed()), ROW | {SCRIPT: "new"}]
    short = client.post("/predict", json={"rows": rows, "coverage": 0.9}).json()
    monkeypatch.setattr(answers, "BATCH_PROBABILITIES", 20)
    long = client.post("/predict", json={"rows": rows * 2, "coverage": 0.9})
    assert answered(long) == short["predictions"] * 2
    assert "2 rows have a category" in long.json()["notes"][0]


def test_a_reply_past_the_limit_is_refused_before_any_row_is_answered(connect, monkeypatch):
    data = numbers(2000, columns=1, classes=2000)
    client = connect(Model.fit(data, FIXED))
    monkeypatch.setattr(Model, "predict", None)
    table = "c0\n" + "1.5\n" * 100_000
    for most, response in (
        ("5,000", client.post("/predict", json={"rows": [{"c0": 1}] * 100_000})),
        ("5,000", client.post("/predict/file?summary=true", content=table)),
        ("50,000", client.post("/predict/file", content=table)),
    ):
        assert response.status_code == 413
        assert f"up to {most} rows" in response.json()["detail"]


def test_an_unfamiliar_row_is_flagged_and_its_column_named(client):
    reply = client.post("/predict", json={"rows": [ROW, ROW | {"__proto__": 1e9}]}).json()
    assert [one["unfamiliar"] for one in reply["predictions"]] == [False, True]
    assert "__proto__" in reply["notes"][0]


def test_an_explanation_lists_the_training_rows_that_voted(client):
    data = mixed()
    row = records(data)[3]
    (one,) = answered(client.post("/predict", json={"rows": [row], "explain": True}))
    nearest = {"id": data.ids[3], "label": data.y[3], "distance": 0, "values": row}
    assert one["neighbours"][0] == nearest | {"share": pytest.approx(1 / 3)}
    assert one["voters"] == len(one["neighbours"]) == 3


def test_a_coverage_adds_a_set_or_an_interval(client, connect):
    question = {"rows": [ROW], "coverage": 0.9}
    (one,) = answered(client.post("/predict", json=question))
    assert one["prediction"] in one["set"]
    quantity = connect(Model.fit(mixed("regression"), FIXED))
    (one,) = answered(quantity.post("/predict", json=question | {"explain": True}))
    assert one["interval"][0] < one["prediction"] < one["interval"][1]
    assert one["probabilities"] == {}


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("", "JSON"),
        ("{", "JSON"),
        (b"\xff\xfe", "JSON"),
        pytest.param("[" * 5000, "JSON", id="deep"),
        ([ROW], "object"),
        ({}, '"rows"'),
        ({"rows": ROW}, '"rows"'),
        ({"rows": [ROW, 3]}, '"rows[1]"'),
        ({"rows": [ROW], "explian": True}, '"explian"'),
        ({"rows": [ROW], "coverage": 90}, '"coverage"'),
        ({"rows": [ROW] * 101, "explain": True}, "up to 100 rows"),
        ({"rows": [{"joined": None}]}, '"__proto__"'),
        ({"rows": [ROW, ROW | {"__proto__": "12k"}]}, 'Row 2: column "__proto__"'),
        ({"rows": [ROW | {"__proto__": float("inf")}]}, '"__proto__"'),
        ({"rows": [ROW | {"__proto__": 10**400}]}, '"__proto__"'),
        ({"rows": [ROW | {"__proto__": [1]}]}, '"__proto__"'),
        ({"rows": [ROW | {"joined": "soon"}]}, '"joined"'),
    ],
)
def test_bad_input_gets_a_refusal_that_names_the_field(client, body, named):
    content = body if isinstance(body, str | bytes) else json.dumps(body)
    response = client.post("/predict", content=content)
    assert response.status_code == 422
    assert named in response.json()["detail"]


@pytest.mark.parametrize("explain", [False, True])
@pytest.mark.parametrize("value", [1e140, 1e200, -1.7e308])
def test_a_huge_number_is_flagged_or_refused_but_never_a_failure(client, value, explain):
    response = client.post("/predict", json={"rows": [ROW | {MATH: value}], "explain": explain})
    assert response.status_code == 422 or answered(response)[0]["unfamiliar"]


def test_a_body_past_the_limit_is_refused_before_it_is_read(client):
    def body():
        raise AssertionError("The body was read.")
        yield

    for path, limit in middleware.BODY_LIMITS.items():
        response = client.post(path, content=body(), headers={"content-length": str(limit + 1)})
        assert response.status_code == 413
        assert f"{limit // middleware.MB} MB" in response.json()["detail"]


@pytest.mark.parametrize("path", ["/predict", "/predict/file"])
def test_a_body_of_unstated_length_is_held_to_the_limit_too(client, monkeypatch, path):
    monkeypatch.setitem(middleware.BODY_LIMITS, path, 100)
    assert client.post(path, content=iter([b" " * 101])).status_code == 413


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost:8000", "LOCALHOST", "127.0.0.1:81", "[::1]:8000")),
        *((host, 400) for host in ("a.example", "localhost.a.example", "127.0.0.1.example:80", "")),
    ],
)
def test_on_loopback_a_foreign_host_header_is_refused(client, host, status):
    for path in ("/", "/model", "/health"):
        assert client.get(path, headers={"host": host}).status_code == status


def test_off_loopback_no_route_gives_away_a_training_row(connect):
    data = mixed()
    columns = list(data.schema.columns)
    columns[1] = Column(SCRIPT, CATEGORY, (*columns[1].categories, "a rare disease"))
    data.rows[0, 1] = 3
    model = Model.fit(replace(data, schema=replace(data.schema, columns=tuple(columns))), FIXED)
    client = connect(model, host=PUBLIC)
    client.headers["host"] = "models.example"
    pages = [r.path for r in client.app.routes if "GET" in r.methods and "static" not in r.path]
    replies = [client.get(path) for path in pages]
    replies.append(client.post("/predict", json={"rows": [ROW], "coverage": 0.9}))
    table = data.take([1]).X.fill_null(0).with_columns(**{"__proto__": 1}).write_csv()
    replies.append(client.post("/predict/file?summary=true&name=a.csv", content=table))
    assert {reply.status_code for reply in replies} == {200}
    everything = " ".join(reply.text for reply in replies)
    secrets = ["person", "a rare disease", *(f"{cell:.0f}" for cell in data.rows[:, 3])]
    words = set(re.findall(r"[\d.]+|person|a rare disease", everything))
    assert words.isdisjoint(secrets)
    refused = client.post("/predict", json={"rows": [ROW], "explain": True})
    assert refused.status_code == 403
    assert "`neighbours=True`" in refused.json()["detail"]


def test_neighbours_are_served_off_loopback_only_when_asked_for(connect, digit_model):
    picture = png(digits(1).rows[0])
    cases = (PUBLIC, None, 403), (PUBLIC, True, 200), ("::1", None, 200), ("::1", False, 403)
    for host, neighbours, status in cases:
        client = connect(digit_model, host=host, neighbours=neighbours)
        assert client.post("/predict/image?explain=true", content=picture).status_code == status
        (one,) = answered(client.post("/predict/image", content=picture))
        places = {"confidence", "notes", "size", "box", "line", "signs", "unread"}
        assert set(one) == {"prediction", "probabilities", "unfamiliar", *places}


def test_an_uploaded_table_gets_the_file_that_predict_writes(client, table_model, tmp_path):
    new, model, out = (tmp_path / name for name in ("new.csv", "m.nearkin", "out.csv"))
    mixed().X.write_csv(new)
    storage.save(table_model, model)
    assert run(["predict", str(model), str(new), "-o", str(out)]) == 0
    as_form = client.post("/predict/file", files={"file": ("new.csv", new.read_bytes())})
    as_body = client.post("/predict/file?summary=true", content=new.read_bytes()).json()
    assert as_form.content == as_body["csv"].encode() == out.read_bytes()
    assert (as_body["rows"], len(as_body["preview"])) == (90, 10)


def test_an_upload_keeps_its_name_in_messages_and_leaves_nothing(client, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for content in (b"", b"a,b\n1,2\n", b"PK\x03\x04broken", bytes(range(256))):
        response = client.post("/predict/file", params={"name": "../my <i>.csv"}, content=content)
        assert response.status_code == 422
        assert response.json()["detail"].startswith("my <i>.csv")
        assert tmp_path.name not in response.text
    assert client.post("/predict/file", content=mixed().X.write_csv()).status_code == 200
    assert list(tmp_path.iterdir()) == []


def test_a_long_upload_does_not_hold_up_single_rows(connect, table_model, monkeypatch):
    started, finish = threading.Event(), threading.Event()
    real = app.predict_files

    def held(*given):
        started.set()
        assert finish.wait(60)
        return real(*given)

    monkeypatch.setattr(app, "predict_files", held)
    with connect(table_model) as client, ThreadPoolExecutor(1) as pool:
        upload = pool.submit(client.post, "/predict/file", content=mixed().X.write_csv())
        assert started.wait(60)
        for explain in (False, True):
            assert answered(client.post("/predict", json={"rows": [ROW], "explain": explain}))
        assert client.get("/health").status_code == 200
        finish.set()
        assert upload.result().status_code == 200


def test_a_picture_is_read_from_a_form_or_from_the_body(digit_client):
    picture = png(digits(5).rows[4])
    (one,) = answered(digit_client.post("/predict/image?explain=true", files={"file": picture}))
    assert one["prediction"] == one["neighbours"][0]["label"] == 4
    assert one["neighbours"][0]["picture"].startswith("data:image/png;base64,")
    assert answered(digit_client.post("/predict/image?explain=true", content=picture)) == [one]


def test_a_blank_picture_and_a_longer_number_are_answered(digit_client):
    paper = np.full((200, 300), 255, np.uint8)
    (blank,) = answered(digit_client.post("/predict/image?explain=true", content=png(paper)))
    assert (blank["prediction"], blank["probabilities"], blank["neighbours"]) == ("blank", {}, [])
    paper[40:160, 80:92] = paper[40:160, 200:212] = 0
    (number,) = answered(digit_client.post("/predict/image?explain=true", content=png(paper)))
    assert number["prediction"] == "11"
    assert [part["neighbours"][0]["label"] for part in number["parts"]] == [1, 1]


def test_a_zip_of_pictures_gets_a_row_for_each(digit_client, monkeypatch):
    monkeypatch.setattr(answers, "BATCH_ROWS", 2)
    content = zipped({f"{n}.png": png(p) for n, p in zip("abc", digits(3).rows, strict=True)})
    reply = digit_client.post("/predict/file?name=a.zip&summary=true", content=content)
    assert [row[:2] for row in reply.json()["preview"]] == [
        ["a.png", 0],
        ["b.png", 1],
        ["c.png", 2],
    ]


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["myupload.zip", "upload.zip", "a.zip"])
def test_a_bad_picture_is_named_within_the_zip_as_it_was_sent(digit_client, name):
    content = zipped({"upload.zip.png": b"x"})
    reply = digit_client.post("/predict/file", params={"name": name}, content=content)
    assert reply.json()["detail"].startswith(f"{name}/upload.zip.png: ")


def test_several_pictures_are_answered_and_other_files_noted(digit_client):
    paper = np.full((200, 300), 255, np.uint8)
    sent = {"a/x.png": png(digits(5).rows[4]), "b/x.png": png(paper), "notes.doc": b"x"}
    files = [("file", one) for one in sent.items()]
    reply = digit_client.post("/predict/file?summary=true", files=files).json()
    lines = [line.split(",")[:2] for line in reply["csv"].splitlines()[1:]]
    assert lines == [["a/x.png", "4"], ["b/x.png", "blank"]]
    assert reply["notes"] == ["Skipped, as not pictures: notes.doc."]


def test_answers_for_several_tables_name_their_file_and_row(client, monkeypatch):
    monkeypatch.setattr(answers, "BATCH_ROWS", 2)
    table = mixed().X[:3].with_columns(row=7).write_csv()
    files = [("file", (name, table)) for name in ("a.csv", "b.csv")]
    reply = client.post("/predict/file?row_numbers=true&keep=row", files=files)
    assert [line.split(",")[:3] for line in reply.text.splitlines()] == [
        ["file", "row", "row_input"],
        *([name, number, "7"] for name in ("a.csv", "b.csv") for number in "123"),
    ]


def test_the_wrong_kind_of_input_is_told_what_to_send(client, digit_client):
    refusals = {
        "Post to /predict instead": client.post("/predict/image", content=b"x"),
        "Post to /predict/image": digit_client.post("/predict", json={"rows": []}),
        "cat.jpg: is not a picture": digit_client.post(
            "/predict/image", files={"file": ("cat.jpg", b"x")}
        ),
        'the field "file"': digit_client.post("/predict/image", files={"file": (None, "x")}),
        '"coverage"': digit_client.post("/predict/image?coverage=2", content=b"x"),
    }
    for words, response in refusals.items():
        assert response.status_code == 422
        assert words in response.json()["detail"]


def test_the_server_describes_itself_and_its_model(client):
    assert client.get("/health").json() == {"status": "ok"}
    model = client.get("/model").json()
    assert (model["rows"], model["features"], model["settings"]["k"]) == (90, list(ROW), 3)
    paths = client.get("/openapi.json").json()["paths"]
    assert set(paths) == {"/health", "/model", "/predict", "/predict/file"}
    body = paths["/predict"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert body["properties"]["rows"]["items"]["required"] == list(ROW)
    assert "default-src 'self'" in client.get("/").headers["content-security-policy"]
