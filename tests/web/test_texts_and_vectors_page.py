import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from made_up_contents import mixed

from nearkin import KNNClassifier
from nearkin.tables.records import from_records
from nearkin.web.batching import Batcher


@pytest.fixture(scope="module")
def fitted():
    frame = mixed(150)
    frame = frame.with_columns(frame["review"] + " <b>bold</b>")
    return KNNClassifier().fit(frame.drop("label"), frame["label"])


def test_json_takes_texts_and_vectors(connect, fitted):
    client, new = connect(fitted.model_), mixed(5, seed=1)
    reply = client.post("/predict", json={"rows": new.to_dicts(), "explain": True, "what_if": {}})
    answers = reply.json()["predictions"]
    assert [one["prediction"] for one in answers] == fitted.predict(new).tolist()
    for row, answer in zip(new.to_dicts(), answers, strict=True):
        nearest = answer["neighbours"][0]
        shared = {*row["review"].split()} & {*nearest["values"]["review"].split()}
        assert nearest["words"] and {*nearest["words"]} <= shared
    short = client.post("/predict", json={"rows": [new.row(0, named=True) | {"emb": [1]}]})
    assert short.status_code == 422 and "vectors of 16 numbers" in short.json()["detail"]


def test_requests_that_are_answered_together_keep_their_own_texts(fitted):
    new, batcher = mixed(6, seed=1), Batcher(fitted.model_)
    queries = [from_records([row], fitted.model_.schema) for row in new.to_dicts()]

    async def ask():
        return await asyncio.gather(*map(batcher.answers, queries))

    with ThreadPoolExecutor(1) as pool:  # Playwright may be running a loop on this thread.
        replies = pool.submit(asyncio.run, ask()).result()
    answers = [reply["predictions"][0]["prediction"] for reply in replies]
    assert answers == fitted.predict(new).tolist()


def test_withheld_neighbours_give_no_text_away(connect, fitted):
    client = connect(fitted.model_, neighbours=False)
    for path in ("/", "/docs", "/model"):
        assert "bold" in connect(fitted.model_).get(path).text
        assert "bold" not in client.get(path).text


def test_the_page_shows_texts_as_text_with_their_shared_words(visit, page, fitted):
    from playwright.sync_api import expect

    visit(fitted.model_)
    page.get_by_label("review").fill("stale and mouldy,\nI want a refund")
    page.get_by_role("button", name="Typical values").click()
    expect(page.locator("#prediction")).to_contain_text("bad")
    expect(page.locator("#voters")).to_contain_text("Shared words")
    expect(page.locator("#voters")).to_contain_text("<b>bold</b>")
    assert page.locator("#voters b").count() == 0
