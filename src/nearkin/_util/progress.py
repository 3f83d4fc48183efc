"""A progress bar on standard error, for work that goes on long enough, and only on a terminal."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import Any, Protocol

# A job that ends sooner shows no bar, and does not pay for importing one.
BAR_AFTER_SECONDS = 0.5


class Show(Protocol):
    def __call__(self, done: float | None, title: str | None = None) -> None:
        """Say what share of the work is done, and what it is. None leaves either as it was."""


class _Bar:
    """One line, which nested pieces of work share. Each adds its title."""

    def __init__(self) -> None:
        self.began, self.titles = monotonic(), list[str]()
        self.drawn: Any = None

    def show(self, done: float | None, title: str | None = None) -> None:
        if threading.current_thread() is not threading.main_thread():
            return
        self.titles[-1] = title or self.titles[-1]
        if self.drawn is None and done != 1 and monotonic() - self.began > BAR_AFTER_SECONDS:
            self.drawn = _start()
        if self.drawn is not None:
            text = ": ".join(filter(None, self.titles))
            self.drawn.update(0, description=text, completed=done)


_BAR: ContextVar[_Bar | None] = ContextVar("bar", default=None)


@contextmanager
def progress(title: str = "", wanted: bool = True) -> Iterator[Show]:
    """Give a function that shows how far some work is. The bar goes when the work ends."""
    outer = _BAR.get()
    is_terminal: Callable[[], bool] = getattr(sys.stderr, "isatty", bool)
    if not wanted or (outer is None and not is_terminal()):
        yield lambda done, title=None: None
        return
    bar = outer or _Bar()
    token = _BAR.set(bar)
    bar.titles.append(title)
    try:
        bar.show(0)
        yield bar.show
    finally:
        bar.titles.pop()
        _BAR.reset(token)
        if outer is None and bar.drawn is not None:
            bar.drawn.stop()


def _start() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    bar.add_task("", total=1)
    bar.start()
    return bar
