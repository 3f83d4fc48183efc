"""Reading a large CSV beside Polars, the memory that streaming takes, and many small pictures.

Run: python benchmarks/reading.py [--rows 1000000] [--stream] [--pictures 100000]
"""

import argparse
import io
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

import nearkin

REPEATS = 5
# Runs in a process of its own, so that the peak belongs to one file.
STREAM = """
import sys, time, polars as pl, psutil, threading
from nearkin.reading import read, read_batches
from nearkin.io.write import table_writer

peak, process = 0, psutil.Process()

def watch():
    global peak
    while True:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)

threading.Thread(target=watch, daemon=True).start()
schema, start = read(sys.argv[1]).schema, time.perf_counter()
with table_writer(sys.argv[3]) as writer:
    for batch in read_batches(sys.argv[2], schema):
        writer.write(pl.DataFrame({"value": batch.rows[:, 0]}))
print(peak / 2**20, time.perf_counter() - start)
"""


def table(rows, columns, form="numbers"):
    """A seeded table whose last column is the label."""
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({f"x{at}": rng.normal(size=rows).round(5) for at in range(columns - 1)})
    words = pl.Series(["red", "green", "blue", "amber", "violet"])
    if form == "integers":
        frame = (frame * 1000).cast(pl.Int64)
    if form == "mixed":
        frame = frame.with_columns(
            *(words.gather(rng.integers(5, size=rows)).alias(f"x{at}") for at in range(1, 5)),
            *(pl.when(pl.col(f"x{at}") < 2).then(f"x{at}") for at in range(5, 9)),
            x0=pl.int_range(rows),
        )
    return frame.with_columns(label=words.gather(rng.integers(3, size=rows)))


def seconds(work, path, clock=time.perf_counter):
    start = clock()
    work(path)
    return clock() - start


def whole(folder, rows):
    print(f"| {rows:,} × 20 CSV | polars.read_csv | nearkin.read | ratio |\n|---|---|---|---|")
    forms = {
        "numbers": "numbers and a label",
        "integers": "integers and a label",
        "mixed": "an id, 4 columns of words, 4 with gaps",
    }
    for form, title in forms.items():
        path = folder / "whole.csv"
        table(rows, 20, form).write_csv(path)
        runs = [(seconds(pl.read_csv, path), seconds(nearkin.read, path)) for _ in range(REPEATS)]
        peer, ours = np.min(runs, axis=0)
        print(f"| {title} | {peer:.2f} s | {ours:.2f} s | {ours / peer:.2f} |")


def streamed(folder, rows):
    print(f"\n| Streamed in and out | {rows:,} × 5 | {10 * rows:,} × 5 | memory ratio |")
    print("|---|---|---|---|")
    part = table(rows, 5)
    part.head(1000).write_csv(folder / "train.csv")
    for form in ("csv", "parquet"):
        results = []
        for copies in (1, 10):
            path = folder / f"new.{form}"
            getattr(pl.concat([part] * copies), f"write_{form}")(path)
            files = [folder / "train.csv", path, folder / f"out.{form}"]
            output = subprocess.check_output([sys.executable, "-c", STREAM, *files])
            results.append([float(figure) for figure in output.split()])
        cells = " | ".join(f"{peak:.0f} MiB, {taken:.1f} s" for peak, taken in results)
        print(f"| {form} | {cells} | {results[1][0] / results[0][0]:.2f} |")


def picture_files(folder, count):
    """A folder and a zip of the same seeded PNG files, with a subfolder for each of 10 classes."""
    rng, files = np.random.default_rng(0), []
    for _ in range(100):
        buffer = io.BytesIO()
        Image.fromarray(rng.integers(256, size=(28, 28), dtype=np.uint8)).save(buffer, "PNG")
        files.append(buffer.getvalue())
    root, packed = folder / f"{count}", folder / f"{count}.zip"
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for at in range(count):
            name, content = f"{at % 10}/scan{at}.png", files[at % len(files)]
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
            archive.writestr(name, content)
    return root, packed


def pictures(folder, most):
    print("\n| PNG files of 28 × 28, processor time | From a folder | From a zip |\n|---|---|---|")
    for count, repeats in ((100, REPEATS), (most, 1)):
        cells = []
        for path in picture_files(folder, count):
            taken = min(seconds(nearkin.read, path, time.process_time) for _ in range(repeats))
            cells.append(f"{taken:.3g} s, {taken / count * 1e6:.0f} µs a file")
        print(f"| {count:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--stream", action="store_true", help="also stream ten times as many rows")
    parser.add_argument("--pictures", type=int, default=100_000, help="files in the larger folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        whole(Path(scratch), arguments.rows)
        if arguments.stream:
            streamed(Path(scratch), arguments.rows)
        pictures(Path(scratch), arguments.pictures)
