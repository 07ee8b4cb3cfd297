"""One recording on its way from blocks of samples to lines of words."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from sordino.arrays import Array, Floats
from sordino.audio.samples import to_float32
from sordino.audio.source import split_blocks
from sordino.errors import UsageError
from sordino.recognition.speech import SpeechFinder, Stretch
from sordino.recognition.transcript import Word

Recognize = Callable[[Stretch, int], list[Word] | None]
"""A stretch and its channel to its words; None if it was not speech after all."""


class ChannelSplitter:
    """Finds stretches in the mix of all channels, or in `each`."""

    def __init__(self, new_finder: Callable[[int], SpeechFinder], *, each: bool) -> None:
        self._new_finder, self._each = new_finder, each
        self._channels = 0
        self._finders: list[SpeechFinder] = []

    def push(self, block: Floats, *, last: bool = False) -> list[tuple[Stretch, int]]:
        if not self._finders:
            self._channels = block.shape[1]
            self._finders = [self._new_finder(1) for _ in block.T] if self._each else [self._new_finder(self._channels)]
        elif block.shape[1] != self._channels:
            raise UsageError(
                f"a block of {block.shape[1]} channels follows blocks of {self._channels}; keep one layout"
            )
        parts = np.hsplit(block, len(self._finders))
        return [
            (stretch, channel)
            for channel, (finder, part) in enumerate(zip(self._finders, parts, strict=True))
            for stretch in finder.push(part, last=last)
        ]

    def flush(self) -> list[tuple[Stretch, int]]:
        """End the recording. The next `push` begins a new one."""
        found = self.push(np.zeros((0, self._channels), np.float32), last=True) if self._finders else []
        self._finders = []
        return found

    def run(self, blocks: Iterable[Floats]) -> Iterator[tuple[Stretch, int]]:
        for block in blocks:
            yield from self.push(block)
        yield from self.flush()


def recognize_all(stretches: Iterable[tuple[Stretch, int]], recognize: Recognize, threads: int) -> Iterator[list[Word]]:
    """The lines, in the order of their stretches, several of which are recognised at once."""
    lines = (recognize(*found) for found in stretches) if threads == 1 else _in_parallel(stretches, recognize, threads)
    return (line for line in lines if line is not None)


def _in_parallel(
    stretches: Iterable[tuple[Stretch, int]], recognize: Recognize, threads: int
) -> Generator[list[Word] | None, None, None]:
    running: deque[Future[list[Word] | None]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for found in stretches:
            running.append(pool.submit(recognize, *found))
            # Stretches differ in length, so a few must wait their turn or a thread would idle behind a long one.
            if len(running) > 3 * threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)
    finally:
        pool.shutdown(cancel_futures=True)


class RecognizerStream:
    """Transcribes live audio. Its words are those that one call on the whole recording gives."""

    def __init__(self, splitter: ChannelSplitter, recognize: Recognize) -> None:
        self._splitter, self._recognize = splitter, recognize
        self.unmatched = 0
        """How many stretches a grammar has answered with "none of these"."""

    def push(self, block: Array) -> list[Word]:
        """Take (n,) or (n, channels) samples, any n; return the words of the stretches of speech that have ended."""
        return self._words([found for part in split_blocks(to_float32(block)) for found in self._splitter.push(part)])

    def flush(self) -> list[Word]:
        """End the recording and return its last words. The next `push` begins a new one."""
        return self._words(self._splitter.flush())

    def _words(self, stretches: list[tuple[Stretch, int]]) -> list[Word]:
        lines = list(recognize_all(stretches, self._recognize, threads=1))
        self.unmatched += lines.count([])
        return [word for line in lines for word in line]
