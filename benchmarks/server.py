"""Loads `nearkin serve` on loopback with one-row requests, beside FastAPI with scikit-learn.

    python benchmarks/server.py [--seconds 10] [--connections 16]

Every reply of nearkin is compared with what `predict` gives for that row, probabilities included.
The client is this process, so it shares the machine's cores with the server. NEARKIN_DATA names
the folder of public data sets; without it, only the synthetic dating rows are served.
"""

import argparse
import asyncio
import json
import os
import pickle
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import numpy as np

import nearkin
from nearkin import samples

HOST = "127.0.0.1"
ASKED_ROWS = 500
UPLOADED_ROWS = 200_000
PUBLIC_TABLES = ("tables/credit_g.csv", "large/letter.csv.gz")


def request(path, body):
    head = f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


async def exchange(reader, writer, message):
    """Whether the server accepted the message, and the body of its reply."""
    writer.write(message)
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    length = int(head.partition(b"content-length:")[2].partition(b"\r\n")[0])
    return head.startswith(b"http/1.1 200"), await reader.readexactly(length)


async def load(port, questions, upload, args):
    """(question's number, accepted, body, seconds) for each request, and the seconds in all."""
    log, turns = [], cycle(enumerate(questions))
    start = time.perf_counter()
    stop = start + args.seconds

    async def ask():
        reader, writer = await asyncio.open_connection(HOST, port)
        while (sent := time.perf_counter()) < stop:
            number, message = next(turns)
            accepted, body = await exchange(reader, writer, message)
            log.append((number, accepted, body, time.perf_counter() - sent))
        writer.close()

    async def keep_uploading():
        reader, writer = await asyncio.open_connection(HOST, port)
        while upload and time.perf_counter() < stop:
            accepted, body = await exchange(reader, writer, upload)
            assert accepted, body
        writer.close()

    uploads = asyncio.create_task(keep_uploading())
    await asyncio.gather(*(ask() for _ in range(args.connections)))
    seconds = time.perf_counter() - start
    await uploads
    return log, seconds


@contextmanager
def started(*command):
    """The port of a server, which it prints at the end of an address on its first line."""
    with subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield int(server.stdout.readline().partition(f"{HOST}:")[2].partition("/")[0])
        finally:
            server.terminate()


def peer_pipeline(data, k):
    from sklearn.compose import make_column_transformer
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

    categories = [column.name for column in data.schema.columns if column.kind.categorical]
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((encoder, categories), remainder=MinMaxScaler())
    if not categories:
        return make_pipeline(MinMaxScaler(), KNeighborsClassifier(k)).fit(data.rows, data.y)
    return make_pipeline(columns, KNeighborsClassifier(k)).fit(data.X.to_pandas(), data.y)


def serve_peer(path):
    """The usual hand-made service, on one thread and with plain arrays where they will do."""
    import pandas as pd
    import uvicorn
    from fastapi import FastAPI
    from threadpoolctl import threadpool_limits

    pipeline, app = pickle.loads(Path(path).read_bytes()), FastAPI()
    threadpool_limits(1)  # For one row, more threads only cost time.
    named = hasattr(pipeline, "feature_names_in_")

    @app.post("/predict")
    async def predict(body: dict):
        rows = pd.DataFrame(body["rows"]) if named else [[*row.values()] for row in body["rows"]]
        chances = pipeline.predict_proba(rows)
        labels = pipeline.classes_[chances.argmax(axis=1)]
        return {"predictions": labels.tolist(), "probabilities": chances.tolist()}

    listener = socket.create_server((HOST, 0))
    print(f"{HOST}:{listener.getsockname()[1]}/", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def measure(name, data, folder, args):
    order = np.random.default_rng(0).permutation(len(data))
    held = min(ASKED_ROWS, len(data) // 5)
    new, known = data.take(order[:held]), data.take(order[held:])
    model = nearkin.KNNClassifier().fit(known)
    model.save(folder / "model.nearkin")
    (folder / "peer.pickle").write_bytes(pickle.dumps(peer_pipeline(known, model.settings_["k"])))
    labels, chances = model.predict(new.X).tolist(), model.predict_proba(new.X).tolist()
    questions = [request("/predict", json.dumps({"rows": [r]}).encode()) for r in new.X.to_dicts()]
    table = new.take(np.arange(UPLOADED_ROWS) % held).X.write_csv().encode()

    def differs(number, body):
        (answer,) = json.loads(body)["predictions"]
        found = answer["prediction"], list(answer["probabilities"].values())
        return found != (labels[number], chances[number])

    def line(server, port, upload=None):
        log, seconds = asyncio.run(load(port, questions, upload, args))
        median, slow = 1000 * np.quantile([entry[3] for entry in log], [0.5, 0.99])
        errors = sum(not accepted for _, accepted, _, _ in log)
        ours = server.startswith("nearkin")
        other = sum(differs(n, body) for n, accepted, body, _ in log if accepted) if ours else "–"
        print(
            f"| {name}, {len(known):,} × {len(data.schema.columns)} | {server} "
            f"| {len(log) / seconds:,.0f} | {median:.1f} | {slow:.1f} | {errors} | {other} |",
            flush=True,
        )

    with started("-m", "nearkin", "serve", folder / "model.nearkin", "--port", "0") as port:
        line("nearkin", port)
        line("nearkin, during uploads", port, request("/predict/file?name=new.csv", table))
    with started(__file__, "--peer", folder / "peer.pickle") as port:
        line("FastAPI + scikit-learn", port)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--connections", type=int, default=16)
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        return serve_peer(args.peer)
    tables = {"dating (synthetic)": samples.dating()}
    if root := os.environ.get("NEARKIN_DATA"):
        tables |= {Path(n).name.split(".")[0]: nearkin.read(Path(root, n)) for n in PUBLIC_TABLES}
    print(f"{args.connections} connections, {args.seconds:g} s each, {os.cpu_count()} cores.\n")
    print("| Model | Server | Requests/s | Median ms | 99% ms | Errors | Unlike `predict` |")
    print("|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, data in tables.items():
            measure(name, data, Path(folder), args)


if __name__ == "__main__":
    main()
