"""What the recognizer needs from each family of acoustic model."""

from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from sordino.arrays import Floats
from sordino.recognition.language.model import LanguageModel
from sordino.recognition.search.lattice import Hypothesis, Weights

# The wheel is used for its data alone, so it is found without being imported.
ENGLISH = Path(str(find_spec("pocketsphinx").origin)).parent / "model" / "en-us"  # type: ignore[union-attr]
ENGLISH_LANGUAGE_MODEL = ENGLISH / "en-us.lm.bin"
ENGLISH_LEXICON = ENGLISH / "cmudict-en-us.dict"


class Search(Protocol):
    def decode(self, blocks: Iterable[Floats], weights: Weights, /) -> Hypothesis: ...


class Engine(Protocol):
    """Immutable, and safe to share between threads."""

    kind: str
    rate_hz: int
    frame_seconds: float
    language_path: Path | None
    """The language model that goes with the acoustic one."""

    def scores(self, samples: Floats) -> Iterable[Floats]:
        """Blocks of (frames, units) for one stretch of noisy (samples,) at `rate_hz`."""

    def can_say(self, word: str) -> bool: ...

    def search(self, language: LanguageModel) -> tuple[Search, Weights]:
        """A search, and the weights that suit it."""

    def aligner(self, text: LanguageModel) -> Callable[[Iterable[Floats]], Hypothesis]:
        """A search for one known phrase, in which a word that cannot be said matches any sound."""

    def phrase_log_odds(self, blocks: list[Floats], phrase: Hypothesis) -> float:
        """That this phrase was said, against its being other speech."""
