"""The one way in which nearkin compiles a function, and when its cached code is stale."""

import contextlib
import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from nearkin._util.numba_internals import cache_on_disk, compile_function, compile_inline

F = TypeVar("F", bound=Callable[..., Any])

_IMPORT = re.compile(rb"^\s*from nearkin([\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@functools.cache
def _read_source(path: Path) -> tuple[bytes, list[Path]]:
    """A digest of a source file, and the files of nearkin that it imports."""
    source = path.read_bytes()
    imported = []
    for module, names in _IMPORT.findall(source):
        stem = Path(__file__).parents[1].joinpath(*module.decode().split("."))
        if stem.is_dir():
            files = [stem / f"{name}.py" for name in re.findall(r"\w+", names.decode())]
            imported += [stem / "__init__.py", *files]
        else:
            imported.append(stem.with_suffix(".py"))
    return hashlib.sha256(source).digest(), [file for file in imported if file.is_file()]


@functools.cache
def _source_stamp(path: Path) -> bytes:
    """A digest of a file and all that it imports, since their code is compiled into its own."""
    files = [path]
    for file in files:
        files += [new for new in dict.fromkeys(_read_source(file)[1]) if new not in files]
    digests = b"".join(_read_source(file)[0] for file in files)
    return hashlib.sha256(numba.__version__.encode() + digests).digest()


def _compile(function: F, **options: Any) -> F:
    compiled = compile_function(function, **options)
    # When no folder is writable or there is no source, each process compiles for itself.
    with contextlib.suppress(RuntimeError, OSError):
        cache_on_disk(compiled, _source_stamp(Path(function.__code__.co_filename)))
    return cast(F, compiled)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view. Kernels are given only these, so that each is compiled once."""
    if type(array) is np.ndarray and not array.flags.writeable:
        return array
    view = array.view(np.ndarray)
    view.setflags(write=False)
    return view


def kernel(function: F) -> F:
    """Compile a serial function that releases the GIL and keeps the order of its arithmetic."""
    return _compile(function, allocates=True)


def fastmath_kernel(function: F) -> F:
    """Like `kernel`, but sums may be reordered into vector lanes. Never for the exact distance."""
    return _compile(function, allocates=True, fastmath={"reassoc", "contract", "nsz"})


def noalloc_kernel(function: F) -> F:
    """A `kernel` that allocates no array, and so need not count references to any."""
    return _compile(function, allocates=False)


def inline(function: F) -> F:
    """A part of a `noalloc_kernel`, merged into its callers. Python cannot call it.

    It takes every signed integer as an int64, or Numba would compile it anew for each constant.
    """
    return cast(F, compile_inline(function))
