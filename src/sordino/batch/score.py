"""The job of `sordino score` on audio. A task's source is the reference, and its output is only read."""

import json
from dataclasses import dataclass

from sordino.batch.job import Processor
from sordino.errors import UsageError


@dataclass(frozen=True)
class ScoreJob:
    measures: tuple[str, ...]

    def load(self, threads: int) -> Processor:
        from sordino.evaluation.measures import MEASURES, is_installed
        from sordino.evaluation.scoring import score_audio

        for name in self.measures:
            if name not in MEASURES:
                raise UsageError(f"there is no measure {name!r}; choose among {', '.join(MEASURES)}")
            if not is_installed(name):
                raise UsageError(f"{name} needs a package; run: pip install pesq pystoi, or choose with --measures")
        return lambda reference, output, _: json.dumps(score_audio(reference, output, self.measures))
