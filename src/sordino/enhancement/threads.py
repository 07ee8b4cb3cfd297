"""Spreading one recording over several cores. NumPy, the kernels and the codecs all release the interpreter's lock."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(items: Iterable[Item], depth: int = 3) -> Generator[Item, None, None]:
    """The same items, made in another thread while the caller works on earlier ones."""
    numbered = enumerate(items)
    worker = ThreadPoolExecutor(1)
    try:
        queue = deque(worker.submit(next, numbered, None) for _ in range(depth))
        while (entry := queue.popleft().result()) is not None:
            queue.append(worker.submit(next, numbered, None))
            yield entry[1]
    finally:
        worker.shutdown(cancel_futures=True)
