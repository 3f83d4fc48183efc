"""Every use of Numba that is not in its documented API. Check this file at each new release."""

import contextlib
import functools
import hashlib
import os
import pickle
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba.core import caching, compiler_lock, registry, serialize
from numba.core import cgutils as _cgutils

cgutils: Any = _cgutils  # Helpers for emitting LLVM code, which have no annotations.

if hasattr(os, "register_at_fork"):  # A child must not inherit a compile that never ends.
    _lock: Any = compiler_lock.global_compiler_lock
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@functools.cache
def features() -> frozenset[str]:
    """The processor's features, which NUMBA_CPU_NAME and NUMBA_CPU_FEATURES can set.

    They are those that Numba compiles for, and Arm's dot product, which LLVM does not look for.
    NumPy asks the operating system. Code that uses it must `require_features`.
    """
    triple, _, listed = registry.cpu_target.target_context.codegen().magic_tuple()
    found = {name[1:] for name in listed.split(",") if name.startswith("+")}
    config: Any = numba.config
    if triple.startswith(("aarch64", "arm64")) and config.CPU_FEATURES is None:
        extensions = np.show_config(mode="dicts").get("SIMD Extensions", {})
        if "ASIMDDP" in [*extensions.get("baseline", ()), *extensions.get("found", ())]:
            found.add("dotprod")
    return frozenset(found)


def require_features(function: Any, listed: str) -> None:
    """Compile an LLVM function for these features. llvmlite refuses attributes with a value."""
    set.add(function.attributes, f'"target-features"="{listed}"')


@functools.cache
def _expose_runtime() -> None:
    """Let loaded code find Numba's allocator, which is all that it needs of the compiler."""
    for name, address in import_module("numba.core.runtime._nrt_python").c_helpers.items():
        binding.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


class _Cache(caching.FunctionCache):
    """Numba's cache, with a file for each compiled form, so that processes share no index.

    A file is used only if it starts with `stamp`. Code is loaded without importing the compiler.
    """

    def __init__(self, function: Callable[..., Any], stamp: bytes) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._stamp = stamp

    def _path(self, signature: Any, codegen: Any) -> Path:
        form = repr((self._index_key(signature, codegen), "dotprod" in features()))  # type: ignore[no-untyped-call]
        name = f"{self._impl.filename_base}.{hashlib.sha256(form.encode()).hexdigest()[:16]}.nbc"
        return Path(self.cache_path, name)

    @functools.cached_property
    def is_on_disk(self) -> bool:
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


def compile_function(function: Callable[..., Any], *, allocates: bool, **options: Any) -> Any:
    """`numba.njit`, without a C wrapper, and without reference counts unless it `allocates`."""
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=allocates)
    return numba.njit(**options)(function)


def compile_inline(function: Callable[..., Any]) -> Any:
    """A function that only kernels can call, and that takes every signed integer as an int64."""
    compiled = compile_function(
        function, allocates=False, no_cpython_wrapper=True, forceinline=True
    )
    find_form = compiled.get_call_template

    def widen(kind: Any) -> Any:
        return numba.int64 if getattr(kind, "signed", False) else kind

    compiled.get_call_template = lambda kinds, named: find_form(tuple(map(widen, kinds)), named)
    return compiled


def cache_on_disk(compiled: Any, stamp: bytes) -> None:
    """Keep a function's machine code on disk, for as long as `stamp` stays the same."""
    compiled._cache = _Cache(compiled.py_func, stamp)


def is_loaded(compiled: Any) -> bool:
    """Whether a kernel has machine code in memory."""
    return bool(compiled.overloads)


def is_compiled(compiled: Any) -> bool:
    """Whether a kernel has machine code in memory or on disk, so that a call need not wait."""
    return is_loaded(compiled) or getattr(compiled._cache, "is_on_disk", False)
