"""Transcribing and aligning arrays, files and live streams."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sordino.arrays import Array, Floats
from sordino.audio.pcm import PcmFormat
from sordino.audio.reader import open_audio
from sordino.audio.samples import check_rate, resample, to_float32
from sordino.audio.source import AudioSource, split_blocks
from sordino.cores import thread_count
from sordino.enhancement.neural import NeuralEstimator
from sordino.errors import SordinoError, SordinoWarning, UsageError
from sordino.files import PathLike
from sordino.recognition.alignment import align_text
from sordino.recognition.confidence import confidences
from sordino.recognition.engines.engine import ENGLISH_LANGUAGE_MODEL, Search
from sordino.recognition.engines.loading import load_engine
from sordino.recognition.language.loading import load_language_model, read_phrases
from sordino.recognition.language.model import LanguageModel, phrase_model, unigram_model
from sordino.recognition.language.text import spoken_words
from sordino.recognition.search.lattice import Hypothesis, Weights
from sordino.recognition.speech import SpeechFinder, Stretch
from sordino.recognition.stream import ChannelSplitter, RecognizerStream, recognize_all
from sordino.recognition.transcript import Transcript, Word

_LEAST_CLEAR_SECONDS = 0.03
# A stretch with less clear speech than this, by its length, may be a cough or a far-off voice: its words must convince.
_STRETCH_SECONDS, _SURELY_SPEECH_SECONDS = (0.0, 8.0), (0.35, 1.15)
_CONVINCING = 0.55


class Recognizer:
    """Holds the models for any number of recordings. Safe to share between threads.

    model: "wav2vec2", "sphinx", a wav2vec2 checkpoint (hub name or folder), a Sphinx folder or a trained file.
    method: how noise is dealt with: an estimator, "swv" or "none". `enhancer` is a model file for the estimator.
    lm: an n-gram file, "english" or "none"; by default the model's own.
    lexicon: pronunciations to add to a GMM model's dictionary.
    boost: words to favour. Those that cannot be used are named in a warning and in `unusable_words`.
    grammar: phrases, or a file of them; nothing else is then recognised.
    channels: "mix", or "each" to transcribe every channel on its own.
    pause: the seconds without speech that end a stretch.
    almi, lm_weight, word_penalty, beam: by default those that measured best for the model and method.
    jobs: threads for one recording; by default one for each core.
    """

    def __init__(
        self,
        model: PathLike = "wav2vec2",
        *,
        method: str = "neural",
        enhancer: PathLike | None = None,
        lm: PathLike | None = None,
        lexicon: PathLike | None = None,
        boost: str | Sequence[str] = (),
        grammar: PathLike | Sequence[str] | None = None,
        channels: str = "mix",
        pause: float = 0.8,
        almi: float | None = None,
        lm_weight: float | None = None,
        word_penalty: float | None = None,
        beam: float | None = None,
        jobs: int | None = None,
    ) -> None:
        if channels not in ("mix", "each"):
            raise UsageError(f"channels can be 'mix' or 'each', not {channels!r}")
        if not 0.1 <= pause <= 10:
            raise UsageError(f"a pause of {pause} s is out of range; give 0.1 to 10")
        if grammar is not None and (lm or boost):
            raise UsageError("a grammar allows only its phrases, so it goes with neither a language model nor boosts")
        self._each, self._pause_seconds, self._threads = channels == "each", pause, thread_count(jobs)
        given = {"lm_weight": lm_weight, "word_penalty": word_penalty, "beam": beam}
        self._weight_changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        Weights(1, 0, 1, 1)._replace(**self._weight_changes).checked()
        enhancer_path, lexicon_path = (None if path is None else Path(path) for path in (enhancer, lexicon))
        self._engine = load_engine(model, method, enhancer_path, almi, lexicon_path)
        self._detector = NeuralEstimator(enhancer_path if method == "neural" else None, live=True)
        self.unusable_words: list[str] = []
        self._closed = grammar is not None
        self._language: LanguageModel | None = None
        if grammar is not None:
            self._language = self._grammar(grammar)
        elif lm or boost:
            self._language = self._ngram_model(lm)
            if favoured := self._usable(
                [[word] for word in spoken_words(boost if isinstance(boost, str) else " ".join(boost))]
            ):
                self._language = self._language.boosted([word for (word,) in favoured])

    def _usable(self, phrases: list[list[str]]) -> list[list[str]]:
        self.unusable_words = sorted({word for phrase in phrases for word in phrase if not self._engine.can_say(word)})
        if self.unusable_words:
            remedy = (
                "give pronunciations with --lexicon" if self._engine.kind == "gmm" else "spell numbers and symbols out"
            )
            warnings.warn(
                f"the model cannot say {', '.join(self.unusable_words)}; {remedy}", SordinoWarning, stacklevel=3
            )
        return [phrase for phrase in phrases if phrase and not set(phrase).intersection(self.unusable_words)]

    def _grammar(self, grammar: PathLike | Sequence[str]) -> LanguageModel:
        listed = (
            read_phrases(Path(grammar)) if isinstance(grammar, str | os.PathLike) else list(map(spoken_words, grammar))
        )
        if phrases := self._usable(listed):
            return phrase_model(phrases)
        raise SordinoError("the grammar has no phrase that the model can say; list phrases, one a line")

    def _ngram_model(self, lm: PathLike | None) -> LanguageModel:
        path = ENGLISH_LANGUAGE_MODEL if lm == "english" else lm or self._engine.language_path
        if path is not None and lm != "none":
            return load_language_model(Path(path))
        if self._engine.kind == "gmm":
            raise UsageError("this model needs --lm or --grammar; `sordino train lm` makes a language model")
        return unigram_model([])

    @cached_property
    def _search(self) -> tuple[Search, Weights]:
        """Built on first use, since alignment needs no language model."""
        search, weights = self._engine.search(self._language or self._ngram_model(None))
        if "beam" in self._weight_changes:
            # Or the cap on active hypotheses would undo a wider beam.
            widening = min(self._weight_changes["beam"] / weights.beam, 2.0)
            weights = weights._replace(max_active=round(weights.max_active * max(widening, 1) ** 3))
        return search, weights._replace(**self._weight_changes)

    def loaded(self) -> "Recognizer":
        """This recognizer, with its language model loaded now and not with the first recording."""
        self._search  # noqa: B018
        return self

    def _splitter(self, rate: int, *, each: bool) -> ChannelSplitter:
        rate_hz = check_rate(rate)
        return ChannelSplitter(
            lambda channels: SpeechFinder(self._detector, rate_hz, channels, self._pause_seconds), each=each
        )

    def _scored(self, stretch: Stretch) -> tuple[float, float, Iterable[Floats]]:
        rate_hz = self._detector.framing.rate_hz
        scores = self._engine.scores(resample(stretch.samples, rate_hz, self._engine.rate_hz))
        return stretch.start_seconds, stretch.start_seconds + len(stretch.samples) / rate_hz, scores

    def _recognize(self, stretch: Stretch, channel: int) -> list[Word] | None:
        if stretch.clear_seconds < _LEAST_CLEAR_SECONDS:
            return None
        engine, (search, weights) = self._engine, self._search
        start, end, scores = self._scored(stretch)
        sure = stretch.clear_seconds >= np.interp(end - start, _STRETCH_SECONDS, _SURELY_SPEECH_SECONDS)
        if self._closed:
            blocks = list(scores)
            hypothesis = search.decode(blocks, weights)
            log_odds = engine.phrase_log_odds(blocks, hypothesis) if hypothesis.words else -math.inf
            if not log_odds > 0:
                return [] if sure else None
            certainty = [1 / (1 + math.exp(-log_odds))] * len(hypothesis.words)
        else:
            hypothesis = search.decode(scores, weights)
            certainty = confidences(hypothesis.words, engine.kind).tolist()
            if not certainty or (not sure and sum(certainty) < _CONVINCING * len(certainty)):
                return None

        def seconds(frame: int) -> float:
            return round(min(start + frame * engine.frame_seconds, end), 3)

        return [
            Word(word.word, seconds(word.start_frame), seconds(word.end_frame), round(confidence, 3), channel)
            for word, confidence in zip(hypothesis.words, certainty, strict=True)
        ]

    def transcribe(self, samples: Array, rate: int) -> Transcript:
        """Transcribe (n,) or (n, channels) samples of any float or integer type."""
        stretches = self._splitter(rate, each=self._each).run(split_blocks(to_float32(samples)))
        return _in_time_order(recognize_all(stretches, self.loaded()._recognize, self._threads))

    def hypotheses(self, samples: Array, rate: int) -> Iterator[tuple[Stretch, Hypothesis]]:
        """Each stretch of the mixed channels, with the search's result: acoustic and language scores apart."""
        search, weights = self._search
        for stretch, _ in self._splitter(rate, each=False).run(split_blocks(to_float32(samples))):
            yield stretch, search.decode(self._scored(stretch)[2], weights)

    def transcribe_file(self, source: PathLike, *, raw: PcmFormat | None = None) -> Transcript:
        """Transcribe a file of any length."""
        return _in_time_order(self.lines(source, raw=raw))

    def lines(
        self, source: PathLike, *, raw: PcmFormat | None = None, progress: Callable[[float], None] | None = None
    ) -> Iterator[list[Word]]:
        """The words of each stretch of speech in a file, or in `-`, as soon as they are known."""
        with open_audio(Path(source), raw) as audio:
            stretches = self._file_stretches(audio, progress, each=self._each)
            lines = recognize_all(stretches, self.loaded()._recognize, 1 if audio.is_pipe else self._threads)
            yield from _in_time_order(lines).lines if self._each and not audio.is_pipe else lines

    def stream(self, rate: int) -> RecognizerStream:
        return RecognizerStream(self._splitter(rate, each=self._each), self.loaded()._recognize)

    def align(self, samples: Array, rate: int, text: str) -> Transcript:
        """Time the words of `text`, which keep their capitals and punctuation. Channels are mixed."""
        return self._align(self._splitter(rate, each=False).run(split_blocks(to_float32(samples))), text)

    def align_file(self, source: PathLike, text: str, *, progress: Callable[[float], None] | None = None) -> Transcript:
        with open_audio(Path(source)) as audio:
            return self._align(self._file_stretches(audio, progress, each=False), text)

    def _file_stretches(
        self, audio: AudioSource, progress: Callable[[float], None] | None, *, each: bool
    ) -> Iterator[tuple[Stretch, int]]:
        for stretch, channel in self._splitter(audio.rate_hz, each=each).run(audio.blocks()):
            if progress and audio.seconds:
                progress(min(stretch.start_seconds / audio.seconds, 1))
            yield stretch, channel

    def _align(self, stretches: Iterable[tuple[Stretch, int]], text: str) -> Transcript:
        return align_text(self._engine, (self._scored(stretch) for stretch, _ in stretches), text)


def _in_time_order(lines: Iterable[list[Word]]) -> Transcript:
    keyed, start = [], 0.0
    for line in lines:
        start = line[0].start if line else start
        keyed.append((start, line))
    return Transcript([line for _, line in sorted(keyed, key=lambda entry: entry[0])])


def transcribe(samples: Array, rate: int, model: PathLike = "wav2vec2", **options: Any) -> Transcript:
    """Transcribe one recording. The options are those of `Recognizer`, which is quicker for many: it loads once."""
    return Recognizer(model, **options).transcribe(samples, rate)
