"""Errors on the standard test sets of handwritten digits and on whole pages, and some timings.

Run: NEARKIN_DATA=FOLDER python benchmarks/digits.py
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from PIL import Image

import nearkin
from nearkin.pictures.read.sources import read_pictures

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from made_up_pages import empty_page, mistakes, page

REPEATS = 3
# Nothing is tuned on this seed, or on MNIST's test digits.
PAGE_SEED, PAGES = 2027, 100
PAGE_KINDS = [
    ("separate", "Separate digits", "98.5%"),
    ("close", "Gaps of one pen's width", "98%"),
    ("touching", "A third of the pairs touching", "93%"),
]
MNIST = ("mnist/train-images-idx3-ubyte.gz", "mnist/t10k-images-idx3-ubyte.gz")
# The name, the training and test sources, and the most errors that the project allows itself.
SETS = [
    ("Book", "book/digits.zip/trainingDigits", "book/digits.zip/testDigits", 3),
    ("MNIST", *MNIST, 50),
    ("USPS", "digits/usps.npz/train", "digits/usps.npz/test", 47),
    ("optdigits", "digits/optdigits_orig.npz/train", "digits/optdigits_orig.npz/test", 12),
]
PEER = """
import gzip, sys
import numpy as np
from sklearn.neighbors import KNeighborsClassifier

def load(images):
    labels = images.replace("images-idx3", "labels-idx1")
    X = np.frombuffer(gzip.open(images).read(), np.uint8, offset=16).reshape(-1, 784)
    return X.astype(np.float32), np.frombuffer(gzip.open(labels).read(), np.uint8, offset=8)

(X, y), (test, truth) = load(sys.argv[1]), load(sys.argv[2])
print((KNeighborsClassifier(3, n_jobs=-1).fit(X, y).predict(test) != truth).sum())
"""


def python(*arguments):
    """The output of a fresh Python process, and its wall-clock time."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True)
    return done.stdout, time.perf_counter() - start


def evaluate(train, test, *options):
    output, seconds = python("-m", "nearkin", "evaluate", train, "--test", test, "--json", *options)
    return json.loads(output), seconds


def errors_table(data, models):
    print("| Test set | Digits | Errors | Target | Raw pixels, `--preset book` |")
    print("|---|--:|--:|--:|--:|")
    for name, train, test, target in SETS:
        ours, _ = evaluate(data / train, data / test)
        raw, _ = evaluate(data / train, data / test, "--preset", "book")
        print(f"| {name} | {ours['tested']:,} | {ours['errors']} | {target} | {raw['errors']} |")
    photos = nearkin.read(data / "photos")
    for name, target in (("MNIST", 0), ("demo", 2)):
        answers = nearkin.load(models[name]).predict(photos.X)
        errors = sum(str(ours) != str(truth) for ours, truth in zip(answers, photos.y, strict=True))
        print(f"| Photos and drawings, {name} model | {len(photos)} | {errors} | {target} | |")


def pages_table(data, model):
    """Pages with shadows, ruling and tilt. A wrong, missing or extra character is one error."""
    classifier, test = nearkin.load(model), nearkin.read(data / MNIST[1])

    def errors(picture, text):
        return mistakes(str(classifier.predict([picture])[0]), text)

    print("\n| Pages, MNIST model | Digits | Errors | Right | Target |\n|---|--:|--:|--:|--:|")
    for kind, name, target in PAGE_KINDS:
        rng, digits, wrong = np.random.default_rng(PAGE_SEED), 0, 0
        for _ in range(PAGES):
            picture, text = page(test.X, test.y, kind, rng)
            digits, wrong = digits + len(text.replace(" ", "")), wrong + errors(picture, text)
        print(f"| {name} | {digits:,} | {wrong} | {1 - wrong / digits:.1%} | {target} |")
    rng = np.random.default_rng(PAGE_SEED)
    blank = sum(not errors(empty_page(rng), "blank") for _ in range(PAGES))
    print(f"| Empty pages read as `blank` | | {PAGES - blank} | {blank} of {PAGES} | 99 of 100 |")
    with (data / "pages/labels.csv").open(encoding="utf-8") as labels:
        real = {row["file"]: row["label"] for row in csv.DictReader(labels)}
    wrong = sum(errors(Image.open(data / "pages" / name), text) for name, text in real.items())
    digits = sum(len(text.replace(" ", "")) for text in real.values())
    print(f"| {len(real)} real photos | {digits} | {wrong} | {1 - wrong / digits:.1%} | 2 errors |")


def large_photo(data, path):
    """A real photo, enlarged to 12 megapixels and given a sensor's noise."""
    with Image.open(min((data / "photos").glob("*.jpg"))) as photo:
        pixels = np.asarray(photo.convert("RGB").resize((4000, 3000), Image.Resampling.BICUBIC))
    noise = np.random.default_rng(0).integers(-6, 7, (*pixels.shape[:2], 1), dtype=np.int16)
    Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8)).save(path, quality=92)


def time_table(data, model, photo):
    train, test = (data / name for name in MNIST)
    ours, theirs = [], []
    for _ in range(REPEATS):
        ours.append(evaluate(train, test)[1])
        theirs.append(python("-c", PEER, train, test)[1])
    classifier = nearkin.load(model)

    def seconds():
        return best_time(lambda: classifier.predict(read_pictures(photo, labelled=False).X))

    large_photo(data, photo)
    digit, scans, rng = seconds(), nearkin.read(test), np.random.default_rng(PAGE_SEED)
    page(scans.X, scans.y, "separate", rng, shape=(10, 10), zoom=4)[0].save(photo, quality=92)
    print(f"\n| Job, best of {REPEATS} | nearkin | scikit-learn, raw float32 pixels |")
    print("|---|--:|--:|")
    print(f"| MNIST, from the IDX files to the errors | {min(ours):.1f} s | {min(theirs):.1f} s |")
    print(f"| A 12-megapixel JPEG of one digit, once warm | {digit:.2f} s | |")
    print(f"| A 12-megapixel JPEG of 100 digits, once warm | {seconds():.2f} s | |")


def best_time(job):
    """The least time of a few runs, after one that warms up."""
    job()
    return min(timeit.repeat(job, number=1, repeat=REPEATS))


def main():
    data = Path(os.environ.get("NEARKIN_DATA") or sys.exit(__doc__))
    with tempfile.TemporaryDirectory() as folder:
        models = {name: Path(folder, f"{name}.nearkin") for name in ("MNIST", "demo")}
        python("-m", "nearkin", "demo", "digits", "--save", models["demo"])
        python("-m", "nearkin", "fit", data / MNIST[0], "-o", models["MNIST"])
        errors_table(data, models)
        pages_table(data, models["MNIST"])
        time_table(data, models["MNIST"], Path(folder, "photo.jpg"))


if __name__ == "__main__":
    main()
