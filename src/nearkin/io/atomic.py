"""Writes that either finish or leave what was there before."""

import os
import re
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nearkin.errors import NearkinError

LARGE_BYTES = 1 << 20  # Freeing this much of a disk takes longer than starting a thread.


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path that replaces `path` once the block has ended without an error.

    The new file keeps the owner and permissions of the old, and a link keeps pointing at it. A
    device or a named pipe cannot be replaced, so its own path is given.
    """
    given = Path(path)
    try:
        if given.is_dir():
            raise NearkinError(f"{given} is a folder.\nGive the name of a file to write.")
        if given.exists() and not given.is_file():
            yield given
            return
        target = Path(os.path.realpath(given))
        if not target.parent.is_dir():
            raise NearkinError(
                f"Cannot write {given}: the folder {given.parent} does not exist.\n"
                "Create the folder, or choose another place."
            )
        if target.exists() and not os.access(target, os.W_OK):
            raise NearkinError(f"Cannot write {given}: it is read-only.\nChoose another name.")
        temporary = _beside(target, f"{os.urandom(6).hex()}.tmp")
        temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        try:
            if target.exists():
                _copy_owner(target, temporary)
                with suppress(FileNotFoundError):  # `sole_writer` may have cleared a trial write.
                    shutil.copymode(target, temporary)
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            _replace(target, temporary)
        finally:
            _discard(temporary)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _cannot_write(given, error) from error


def start_flush(file: BinaryIO, count: int) -> None:
    """Have the disk begin on the last `count` bytes, so that it works while more are written."""
    if hasattr(os, "posix_fadvise"):
        with suppress(OSError):  # It is only a hint, which a pipe does not take.
            os.posix_fadvise(file.fileno(), file.tell() - count, count, os.POSIX_FADV_DONTNEED)


def _replace(target: Path, new: Path) -> None:
    """Rename `new` to `target`, without waiting while a large old file's space is freed.

    That is done when the file is last closed. Windows cannot replace a file that is open.
    """
    with ExitStack() as old:
        held = None
        with suppress(OSError):
            if os.name == "posix" and target.stat().st_size >= LARGE_BYTES:
                held = old.enter_context(target.open("rb"))
        new.replace(target)
        if held:
            with suppress(RuntimeError):  # No thread can start, so it is closed here.
                threading.Thread(target=held.close).start()
                old.pop_all()


@contextmanager
def sole_writer(path: str | os.PathLike[str]) -> Iterator[None]:
    """Wait until no other such block is writing `path`, and delete what killed writes left."""
    from filelock import FileLock

    given, target = Path(path), Path(os.path.realpath(path))
    marker = _beside(target, "lock")
    leftover = re.compile(re.escape(_beside(target, "").name) + r"[0-9a-f]{12}\.tmp")
    with ExitStack() as stack:
        try:
            # Anything else is a device, or a path that reading or writing will refuse.
            if given.is_file() or (not given.exists() and target.parent.is_dir()):
                # Whoever may write the file must be able to wait for it.
                mode = target.stat().st_mode & 0o666 | 0o600 if target.exists() else 0o644
                stack.enter_context(FileLock(marker, mode=mode))
                stack.callback(_discard, marker)  # While it is held: a waiter then makes another.
                _copy_owner(target, marker)
                for file in target.parent.glob(".*.tmp"):
                    if leftover.fullmatch(file.name):
                        _discard(file)
        except OSError as error:
            raise _cannot_write(given, error) from error
        yield


def _beside(target: Path, ending: str) -> Path:
    """A hidden file of the target's. The name is cut so that it is never too long."""
    return target.parent / f".{target.name[:40]}.{ending}"


def _copy_owner(source: Path, file: Path) -> None:
    """As far as the system allows: only root can give a file away, but a member keeps its group."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            found = source.stat()
            os.chown(file, -1, found.st_gid, follow_symlinks=False)
            os.chown(file, found.st_uid, -1, follow_symlinks=False)


def _discard(file: Path) -> None:
    with suppress(OSError):
        file.unlink()


def _cannot_write(path: Path, error: OSError) -> NearkinError:
    return NearkinError(
        f"Cannot write {path}: {error.strerror or error}.\n"
        "Close any program that has it open, or choose another place."
    )


def refuse_overwrite(
    output: str | os.PathLike[str] | None, inputs: Iterable[str | os.PathLike[str] | None]
) -> None:
    """Stop if writing `output` would destroy one of `inputs`, under whatever name or link."""
    if output is None or not os.path.isfile(output):  # noqa: PTH113 (Path.is_file may raise)
        return
    for source in inputs:
        if source is not None and _holds(Path(source), Path(output)):
            raise NearkinError(
                f"Writing {output} would overwrite the input {source}.\n"
                "Choose another name for the output."
            )


def _holds(source: Path, file: Path) -> bool:
    """Whether `file` is `source`, the zip that `source` is in, or a part of a Parquet folder."""
    for candidate in (source, *source.parents):
        with suppress(OSError):
            if candidate.samefile(file):
                return True
    return file.suffix.lower() == ".parquet" and source.resolve() in file.resolve().parents
