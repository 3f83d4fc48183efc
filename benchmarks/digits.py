"""Errors on the standard test sets of handwritten digits, and the time that MNIST and a photo take.

Run: NEARKIN_DATA=FOLDER python benchmarks/digits.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import nearkin
from nearkin.pictures.read.sources import read_pictures

REPEATS = 3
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


def large_photo(data, path):
    """A real photo, enlarged to 12 megapixels and given a sensor's noise."""
    with Image.open(min((data / "photos").glob("*.jpg"))) as photo:
        pixels = np.asarray(photo.convert("RGB").resize((4000, 3000), Image.Resampling.BICUBIC))
    noise = np.random.default_rng(0).integers(-6, 7, (*pixels.shape[:2], 1), dtype=np.int16)
    Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8)).save(path, quality=92)


def time_table(data, model, photo):
    train, test = (data / name for name in MNIST)
    ours, theirs, once = [], [], []
    for _ in range(REPEATS):
        ours.append(evaluate(train, test)[1])
        theirs.append(python("-c", PEER, train, test)[1])
    large_photo(data, photo)
    classifier = nearkin.load(model)
    for _ in range(REPEATS + 1):
        start = time.perf_counter()
        classifier.predict(read_pictures(photo, labelled=False).X)
        once.append(time.perf_counter() - start)
    print(f"\n| Job, best of {REPEATS} | nearkin | scikit-learn, raw float32 pixels |")
    print("|---|--:|--:|")
    print(f"| MNIST, from the IDX files to the errors | {min(ours):.1f} s | {min(theirs):.1f} s |")
    print(f"| A 12-megapixel JPEG, once warm | {min(once[1:]):.2f} s | |")


def main():
    data = Path(os.environ.get("NEARKIN_DATA") or sys.exit(__doc__))
    with tempfile.TemporaryDirectory() as folder:
        models = {name: Path(folder, f"{name}.nearkin") for name in ("MNIST", "demo")}
        python("-m", "nearkin", "demo", "digits", "--save", models["demo"])
        python("-m", "nearkin", "fit", data / MNIST[0], "-o", models["MNIST"])
        errors_table(data, models)
        time_table(data, models["MNIST"], Path(folder, "photo.jpg"))


if __name__ == "__main__":
    main()
