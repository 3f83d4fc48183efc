"""Large files, which reach the disk in pieces and are freed on another thread once replaced."""

import os
import threading
from pathlib import Path

import numpy as np
import pytest

from nearkin import NearkinError
from nearkin.io.atomic import LARGE_BYTES, atomic_path
from nearkin.model.file import container


def refuse(error):
    def call(*_):
        raise error

    return call


@pytest.mark.skipif(os.name != "posix", reason="only there is the old file held open")
@pytest.mark.parametrize("trouble", [None, "no thread", "no rename"])
def test_a_large_old_file_is_replaced_or_kept_whole_and_never_left_open(
    trouble, tmp_path, monkeypatch
):
    path, opened, real_open = tmp_path / "large", [], Path.open
    path.write_bytes(old := bytes(LARGE_BYTES))
    threads = set(threading.enumerate())

    def spy(*arguments, **keywords):
        opened.append(real_open(*arguments, **keywords))
        return opened[-1]

    def write():
        with atomic_path(path) as temporary:
            temporary.write_bytes(b"new")

    monkeypatch.setattr(Path, "open", spy)
    if trouble == "no thread":
        monkeypatch.setattr(threading.Thread, "start", refuse(RuntimeError()))
    if trouble == "no rename":
        monkeypatch.setattr(Path, "replace", refuse(PermissionError("in use")))
        with pytest.raises(NearkinError, match="Cannot write"):
            write()
    else:
        write()
    for thread in set(threading.enumerate()) - threads:
        thread.join()
    assert path.name in [Path(file.name).name for file in opened]
    assert all(file.closed for file in opened)
    assert path.read_bytes() == (old if trouble == "no rename" else b"new")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this system has no named pipes")
def test_an_array_of_several_pieces_reaches_a_file_and_a_pipe_alike(tmp_path):
    arrays = {"values": np.arange(container.PIECE_BYTES // 3)}
    container.write(tmp_path / "file", {}, arrays)
    np.testing.assert_array_equal(container.read(tmp_path / "file")[2]["values"], arrays["values"])
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=container.write, args=(pipe, {}, arrays))
    writer.start()
    assert pipe.read_bytes() == (tmp_path / "file").read_bytes()
    writer.join()
