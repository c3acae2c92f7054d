"""Progress of long work, on stderr."""

import sys
import threading
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_one_bar = threading.Lock()


def track(items: Iterable[T], description: str, enabled: object, total: int | None = None) -> Iterator[T]:
    """Yield `items` under a progress bar, or after one line where stderr is no terminal. Inner loops show nothing."""
    if not enabled or not _one_bar.acquire(blocking=False):
        yield from items
        return
    try:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import track as bar

            yield from bar(items, description, total=total, console=Console(stderr=True), transient=True)
        else:
            print(f"{description}...", file=sys.stderr, flush=True)
            yield from items
    finally:
        _one_bar.release()
