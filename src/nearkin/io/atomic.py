"""Writes that either finish or leave what was there before."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nearkin.errors import NearkinError


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path that replaces `path` once the block has ended without an error.

    The new file keeps the permissions of the old, and a link keeps pointing at it. A device or a
    named pipe cannot be replaced, so its own path is given.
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
        temporary = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
        temporary.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, temporary)
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(target)
        finally:
            with suppress(OSError):
                temporary.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise NearkinError(
            f"Cannot write {given}: {error.strerror or error}.\n"
            "Close any program that has it open, or choose another place."
        ) from error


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
