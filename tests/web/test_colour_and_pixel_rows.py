import base64
import io
import re

import numpy as np
from made_up_photos import encoded
from PIL import Image

from nearkin.data import Dataset, Schema
from nearkin.model.model import Model


def test_a_model_of_colours_answers_with_neighbours_in_colour(connect):
    rng, red = np.random.default_rng(0), np.arange(20) % 2 == 0
    colours = np.where(red[:, None], (200, 60, 60), (40, 142, 60))[:, None, None]
    pictures = (colours + rng.integers(20, size=(20, 16, 16, 3))).astype(np.uint8)
    labels = np.where(red, "red", "green")
    client = connect(Model.fit(Dataset(Schema(pictures=True, label="label"), pictures, labels)))
    reply = client.post(
        "/predict/image?explain=true", content=encoded(Image.fromarray(pictures[0]))
    )
    assert reply.json()["predictions"][0]["prediction"] == "red"
    shown = Image.open(io.BytesIO(base64.b64decode(re.search('base64,([^"]+)', reply.text)[1])))
    assert shown.getpixel((0, 0))[0] >= 200 > shown.getpixel((0, 0))[1]
    assert client.post("/predict/image", content=encoded(Image.new("L", (9, 9)))).is_success


def test_a_model_of_pictures_answers_an_uploaded_table_of_pixels(connect, digit_model):
    rows = digit_model.training.rows[:2].reshape(2, -1).tolist()
    lines = [[f"pixel{at}" for at in range(len(rows[0]))], *rows]
    table = "\n".join(",".join(map(str, line)) for line in lines)
    reply = connect(digit_model).post("/predict/file?name=test.csv", content=table)
    answers = [line.split(",")[0] for line in reply.text.splitlines()[1:]]
    assert answers == list(map(str, digit_model.training.labels()[:2]))
