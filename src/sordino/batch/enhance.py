"""The job of `sordino enhance`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sordino.batch.job import Processor, Progress


@dataclass(frozen=True)
class EnhanceJob:
    options: dict[str, Any]
    """Keyword arguments of `Enhancer`."""
    raw: str | None = None

    def load(self, threads: int) -> Processor:
        from sordino.audio.pcm import PcmFormat
        from sordino.enhancement.enhancer import Enhancer

        raw = None if self.raw is None else PcmFormat.parse(self.raw)
        enhancer = Enhancer(**self.options, jobs=threads)

        def process(source: Path, output: Path, progress: Progress) -> None:
            enhancer.enhance_file(source, output, raw=raw, progress=progress)

        return process
