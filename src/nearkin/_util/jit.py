"""The one way in which nearkin compiles a function, and the disk cache behind it."""

import contextlib
import functools
import hashlib
import os
import pickle
import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding
from numba.core import caching, compiler_lock, serialize
from numpy.typing import NDArray

F = TypeVar("F", bound=Callable[..., Any])

_IMPORT = re.compile(rb"^\s*from nearkin([\w.]*) import (\([^)]*|.*)", re.MULTILINE)

if hasattr(os, "register_at_fork"):  # A child must not inherit a compile that never ends.
    _lock: Any = compiler_lock.global_compiler_lock
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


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


@functools.cache
def _expose_runtime() -> None:
    """Let loaded code find Numba's allocator, which is all that it needs of the compiler."""
    for name, address in import_module("numba.core.runtime._nrt_python").c_helpers.items():
        binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


class _Cache(caching.FunctionCache):
    """Numba's cache, with a file for each compiled form, so that processes share no index.

    It notices edits to imported files, and loads code without first importing the whole compiler.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._stamp = _source_stamp(Path(function.__code__.co_filename))

    def _path(self, signature: Any, codegen: Any) -> Path:
        form = repr(self._index_key(signature, codegen))  # type: ignore[no-untyped-call]
        name = f"{self._impl.filename_base}.{hashlib.sha256(form.encode()).hexdigest()[:16]}.nbc"
        return Path(self.cache_path, name)

    @functools.cached_property
    def is_stocked(self) -> bool:
        """Whether some up-to-date form was on disk when this was first asked."""
        with contextlib.suppress(OSError):
            for path in Path(self.cache_path).glob(f"{self._impl.filename_base}.*.nbc"):
                with path.open("rb") as file:
                    if file.read(len(self._stamp)) == self._stamp:
                        return True
        return False

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            with self._path(sig, target_context.codegen()).open("rb") as file:
                if file.read(len(self._stamp)) != self._stamp:
                    return None
                payload = pickle.load(file)
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        _expose_runtime()
        return self._impl.rebuild(target_context, payload)

    def save_overload(self, sig: Any, data: Any) -> None:
        if not self._impl.check_cachable(data):
            return
        payload = serialize.dumps(self._impl.reduce(data))  # type: ignore[no-untyped-call]
        path = self._path(sig, data.codegen)
        draft = path.with_suffix(f".{os.urandom(8).hex()}.tmp")
        with contextlib.suppress(OSError):  # A full disk only costs the next run a compile.
            try:
                draft.write_bytes(self._stamp + payload)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)


def _compile(function: F, *, cache: bool = True, **options: Any) -> F:
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    compiled: Any = numba.njit(**options)(function)
    if cache:
        # When no folder is writable or there is no source, each process compiles for itself.
        with contextlib.suppress(RuntimeError, OSError):
            compiled._cache = _Cache(function)
    return cast(F, compiled)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view. Kernels are given only these, so that each is compiled once."""
    if type(array) is np.ndarray and not array.flags.writeable:
        return array
    view = array.view(np.ndarray)
    view.setflags(write=False)
    return view


def readiness(function: Any) -> Literal["loaded", "on disk", "absent"]:
    """Where a kernel's machine code is, which tells what its first call will cost."""
    if function.overloads:
        return "loaded"
    return "on disk" if getattr(function._cache, "is_stocked", False) else "absent"


def kernel(function: F) -> F:
    """Compile a serial function that releases the GIL and keeps the order of its arithmetic."""
    return _compile(function, _nrt=True)


def fastmath_kernel(function: F) -> F:
    """Like `kernel`, but sums may be reordered into vector lanes. Never for the exact distance."""
    return _compile(function, _nrt=True, fastmath={"reassoc", "contract", "nsz"})


def noalloc_kernel(function: F) -> F:
    """A `kernel` that allocates no array, and so need not count references to any."""
    return _compile(function, _nrt=False)


def inline(function: F) -> F:
    """A part of a `noalloc_kernel`, merged into its callers. Python cannot call it.

    It takes every signed integer as an int64, or Numba would compile it anew for each constant.
    """
    compiled: Any = _compile(
        function, cache=False, _nrt=False, no_cpython_wrapper=True, forceinline=True
    )
    find_form = compiled.get_call_template

    def widen(kind: Any) -> Any:
        return numba.int64 if getattr(kind, "signed", False) else kind

    compiled.get_call_template = lambda kinds, named: find_form(tuple(map(widen, kinds)), named)
    return cast(F, compiled)
