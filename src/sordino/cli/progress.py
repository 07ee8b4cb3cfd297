"""A progress bar with the time left, on standard error if that is a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_DRAWS = 0.25


@contextmanager
def progress_bar(total: float, *, shown: bool = True) -> Iterator[Callable[[float, str], None]]:
    """Yields a function to call with the amount done and a label. It draws in the caller's thread."""
    if not (shown and sys.stderr.isatty()):
        yield lambda done, label: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    console = Console(stderr=True, soft_wrap=True)
    with Progress(*columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False) as bar:
        row, drawn_at = bar.add_task("", total=total), 0.0

        def update(done: float, label: str) -> None:
            nonlocal drawn_at
            if time.monotonic() - drawn_at > _SECONDS_BETWEEN_DRAWS:
                bar.update(row, completed=done, description=label, refresh=True)
                drawn_at = time.monotonic()

        yield update
