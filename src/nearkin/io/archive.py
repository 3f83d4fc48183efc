"""Folders and zips behind one interface, and the limit on what a packed file may expand to."""

import gzip
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nearkin.errors import NearkinError, Option
from nearkin.io.encoding import ZIP_ENCODINGS, detect_encoding

MIB = 2**20
# Real data packs 3 to 50 times; a file made to exhaust memory packs about 1,000 times.
MAX_RATIO = 200
ALWAYS_ALLOWED_BYTES = 256 * MIB
MAX_EXPANDED_BYTES = 8192 * MIB
GZIP_MAGIC = b"\x1f\x8b"
_UTF8_FLAG = 0x800
DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError)


def check_expansion(packed: int, expanded: int, name: str, *, streamed: bool = False) -> None:
    """Refuse a file of `packed` bytes that expands to `expanded` bytes, if that is too much."""
    limit = max(ALWAYS_ALLOWED_BYTES, MAX_RATIO * packed)
    if not streamed:
        limit = min(limit, MAX_EXPANDED_BYTES)
    if expanded > limit:
        raise NearkinError(
            f"{name}: expands past {limit // MIB:,} MiB, the limit for a packed file of its size.\n"
            "If you trust it, unpack it yourself and pass what it holds."
        )


def gunzip_blocks(file: Any, name: str, block_bytes: int, *, streamed: bool) -> Iterator[bytes]:
    """The content of a gzip file, within the limit for the part of it that has been read.

    Blocks are held back while the file looks like a bomb, so that none of one is parsed.
    """
    held: list[bytes] = []
    size = 0
    with explained(name), gzip.GzipFile(fileobj=file) as unpacked:
        while block := unpacked.read(block_bytes):
            held.append(block)
            check_expansion(file.tell(), size := size + len(block), name, streamed=streamed)
            if size <= MAX_RATIO * file.tell():
                yield from held
                held.clear()
    yield from held


def gunzip(data: bytes, name: str) -> bytes:
    """The bytes, unpacked within the limit if they are gzip."""
    if not data.startswith(GZIP_MAGIC):
        return data
    unpacked = io.BytesIO()
    unpacked.writelines(gunzip_blocks(io.BytesIO(data), name, 16 * MIB, streamed=False))
    return unpacked.getvalue()


def open_zip(source: Path | bytes, name: str) -> zipfile.ZipFile:
    """A zip whose listed sizes are within the limit. No member is read past its listed size."""
    with explained(name):
        packed = len(source) if isinstance(source, bytes) else source.stat().st_size
        archive = zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source)
    try:
        check_expansion(packed, sum(member.file_size for member in archive.infolist()), name)
        for member in archive.infolist():
            # zipfile expands the rarer methods whole, however little is asked of it.
            if member.flag_bits & 1 or member.compress_type not in (0, zipfile.ZIP_DEFLATED):
                raise NearkinError(
                    f"{name}: has a password or an unusual compression method.\n"
                    "Unpack it yourself and pass what it holds."
                )
    except NearkinError:
        archive.close()
        raise
    return archive


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str, size: int) -> bytes:
    """The first `size` bytes of a file in a zip, or all of it for -1."""
    with explained(name), archive.open(member) as stream:
        return stream.read(member.file_size if size < 0 else size)


def split_at_file(path: Path) -> tuple[Path, str]:
    """`digits.zip/training` as the file on disk and the path inside it, which may be empty."""
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on an impossible name.
        for parent in path.parents:
            if os.path.isfile(parent):  # noqa: PTH113
                return parent, path.relative_to(parent).as_posix()
    return path, ""


@dataclass(frozen=True)
class Folder:
    """A folder on disk or in a zip. Its files are named by relative paths with forward slashes."""

    path: Path
    archive: zipfile.ZipFile | None = None
    members: dict[str, zipfile.ZipInfo] | None = None
    notes: tuple[str, ...] = ()

    def __contains__(self, name: str) -> bool:
        return (self.path / name).is_file() if self.members is None else name in self.members

    def where(self, name: str) -> str:
        """A file's path as the user would type it."""
        return str(self.path / name)

    def walk(self) -> Iterator[str]:
        """Every file at any depth that is not hidden, in no particular order."""
        if self.members is not None:
            yield from (name for name in self.members if not any(map(_hidden, name.split("/"))))
            return
        for parent, folders, files in os.walk(self.path, onerror=_refuse, followlinks=True):
            here = Path(parent)
            folders[:] = [name for name in folders if not _hidden(name) and not _loops(here, name)]
            prefix = "".join(f"{part}/" for part in here.relative_to(self.path).parts)
            yield from (prefix + name for name in files if not _hidden(name))

    def read(self, name: str, size: int = -1) -> bytes:
        """A file's bytes, or the first `size` of them."""
        if self.archive is not None and self.members is not None:
            return read_member(self.archive, self.members[name], self.where(name), size)
        with explained(self.where(name)), (self.path / name).open("rb") as stream:
            return stream.read(size)


@contextmanager
def open_source(path: Path, encoding: str | None = None) -> Iterator[tuple[Folder, str | None]]:
    """The folder that a path names and None, or the folder and name of the file that it names.

    `encoding` is that of the names in a zip which does not state it.
    """
    file, inner = split_at_file(path)
    if file.is_dir():
        yield Folder(file), None
    elif file.suffix.lower() != ".zip":
        yield Folder(path.parent), path.name
    else:
        with open_zip(file, str(file)) as archive:
            notes: list[str] = []
            listed = _by_name(archive.infolist(), encoding, f"{file}, in its names", notes)
            files = {
                name.removeprefix("./").lstrip("/"): member
                for name, member in listed.items()
                if not name.endswith("/")
            }
            name = path.name if inner in files else None
            prefix = inner.removesuffix(name) if name else f"{inner}/".lstrip("/")
            members = {n.removeprefix(prefix): m for n, m in files.items() if n.startswith(prefix)}
            if inner and not members:
                tops = sorted({n.split("/")[0] for n in Folder(file, archive, files).walk()})
                raise NearkinError(
                    f'{file}: holds nothing called "{inner}".\n'
                    f"Name one of: {', '.join(tops[:10])}{', ...' * (len(tops) > 10)}"
                )
            yield Folder(path.parent if name else path, archive, members, tuple(notes)), name


def _by_name(
    members: list[zipfile.ZipInfo], encoding: str | None, what: str, notes: list[str]
) -> dict[str, zipfile.ZipInfo]:
    """zipfile reads a name that is not marked as UTF-8 as cp437, from which its bytes come back."""
    unmarked = {
        member: member.orig_filename.encode("cp437")
        for member in members
        if not member.flag_bits & _UTF8_FLAG
    }
    encoding = encoding or detect_encoding(
        b"\n".join(unmarked.values()), ZIP_ENCODINGS, what, notes
    )
    try:
        names = [unmarked[m].decode(encoding) if m in unmarked else m.filename for m in members]
    except UnicodeError:
        raise NearkinError(
            f"{what}: some bytes are not {encoding} text.\nPass ",
            Option("encoding"),
            " with their encoding, such as gbk.",
        ) from None
    return {name.replace("\\", "/"): member for name, member in zip(names, members, strict=True)}


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2.png before 10.png."""
    runs = re.split(r"([0-9]{1,18})", name.lower())
    return [int(run) if position % 2 else run for position, run in enumerate(runs)], name


def _hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "Thumbs.db", "desktop.ini")


def _loops(parent: Path, name: str) -> bool:
    """Whether a folder is a link back to one that the walk is already inside."""
    link = parent / name
    return link.is_symlink() and any(
        above.resolve().is_relative_to(link.resolve()) for above in (parent, *parent.parents)
    )


def _refuse(error: OSError) -> None:
    raise NearkinError(
        f"{error.filename}: cannot be read ({error.strerror}).\nCheck the path and its permissions."
    ) from None


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn a failure to read or unpack a file into one plain message."""
    try:
        yield
    except (*DAMAGE, UnicodeDecodeError) as error:
        raise NearkinError(
            f"{name}: is damaged or cut short ({error}).\nDownload or pack it again."
        ) from None
    except OSError as error:
        error.filename = name
        _refuse(error)
