"""The Wiener methods as streams: each holds back only the frames that later ones could still change."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from sordino.arrays import Floats, Ints
from sordino.dsp.stft import Framing
from sordino.enhancement.classical import GainRule
from sordino.enhancement.wiener import filters
from sordino.enhancement.wiener.frames import NoisyFrames
from sordino.enhancement.wiener.prior import FRAMINGS, ORDERS, Prior, band_for, load_prior, shipped_prior
from sordino.enhancement.wiener.segments import SegmentSearch
from sordino.enhancement.wiener.variant import Variant

LONGEST_SEGMENT_FRAMES = 200
LONGEST_LIVE_SEGMENT_FRAMES = 20
_CHUNK_FRAMES = 21 * filters.MATRIX_GROUP

Result = TypeVar("Result")


def wiener_rule(
    method: str, rate_hz: int, model: Path | None, variant: Variant, *, live: bool, threads: int
) -> tuple[Framing, Callable[[], GainRule]]:
    """The framing of a method, and what makes its state for each recording."""
    framing, new_rule = _unsmoothed_rule(method, rate_hz, model, variant, live=live, threads=threads)
    return framing, lambda: _Smoothed(new_rule(), variant.smoothing_reach)


def _unsmoothed_rule(
    method: str, rate_hz: int, model: Path | None, variant: Variant, *, live: bool, threads: int
) -> tuple[Framing, Callable[[], GainRule]]:
    if method == "iwf":
        chunks = _Chunks(band_for(rate_hz), variant, threads)
        context = variant.iterations * filters.SMOOTHING_REACH if variant.constraints else 0
        gains = partial(filters.iwf_gains, rate_hz=chunks.rate_hz, variant=variant)
        return FRAMINGS[chunks.rate_hz], partial(_LocalRule, chunks, gains, context=context)
    prior = shipped_prior(band_for(rate_hz)) if model is None else load_prior(model)
    chunks = _Chunks(prior.rate_hz, variant, threads)
    longest = LONGEST_LIVE_SEGMENT_FRAMES if live else LONGEST_SEGMENT_FRAMES
    rules: dict[str, Callable[[], GainRule]] = {
        "ccwf": partial(_LocalRule, chunks, partial(filters.ccwf_gains, prior=prior)),
        "mqwf": partial(_LocalRule, chunks, partial(filters.mqwf_gains, prior=prior), group=filters.MATRIX_GROUP),
        "sqwf": partial(_SegmentRule, chunks, prior, longest),
    }
    return FRAMINGS[prior.rate_hz], rules[method]


@dataclass(frozen=True)
class _Chunks:
    """Cuts frames into chunks that fit the processor's cache, and spreads them over threads."""

    rate_hz: int
    variant: Variant
    threads: int

    def frames(self, spectra: Floats) -> NoisyFrames:
        """`spectra` is (2, frames, bins): the power and the noise."""
        return NoisyFrames(spectra[0], spectra[1], ORDERS[self.rate_hz], self.variant)

    def map(self, work: Callable[[int, int], Result], start: int, stop: int) -> Iterator[Result]:
        starts = range(start, stop, _CHUNK_FRAMES)
        stops = [*starts[1:], stop]
        if self.threads == 1 or len(starts) < 2:
            yield from map(work, starts, stops)
        else:
            with ThreadPoolExecutor(self.threads) as pool:
                yield from pool.map(work, starts, stops)

    def no_spectra(self) -> Floats:
        return np.zeros((2, 0, FRAMINGS[self.rate_hz].bins), np.float32)


class _Smoothed:
    """Another rule's gains, averaged over `reach` frames to each side."""

    def __init__(self, rule: GainRule, reach: int) -> None:
        self._rule, self._reach = rule, reach
        self._recent: Floats | None = None
        self.lookahead_frames = rule.lookahead_frames + reach

    def gains(self, power: Floats, noise: Floats, *, final: bool) -> Floats:
        newest = self._rule.gains(power, noise, final=final)
        if self._recent is None:
            if not len(newest):
                return newest
            self._recent = newest[:1].repeat(self._reach, axis=0)
        rows = np.concatenate([self._recent, newest])
        if final:
            rows = np.concatenate([rows, rows[-1:].repeat(self._reach, axis=0)])
        means = filters.triangular_means(rows, self._reach)
        self._recent = rows[len(means) :]
        return means


class _LocalRule:
    """For gains that depend on `context` frames to each side, or on a whole `group` of frames."""

    def __init__(
        self, chunks: _Chunks, gains: Callable[[NoisyFrames], Floats], context: int = 0, group: int = 1
    ) -> None:
        self._chunks, self._gains, self._context, self._group = chunks, gains, context, group
        self._spectra = chunks.no_spectra()
        self._answered = 0  # Leading frames of `_spectra` that are kept only as context.
        self.lookahead_frames = context + group - 1

    def gains(self, power: Floats, noise: Floats, *, final: bool) -> Floats:
        spectra = np.concatenate([self._spectra, np.stack([power, noise])], axis=1)
        ready = spectra.shape[1] if final else (spectra.shape[1] - self._context) // self._group * self._group
        ready = max(ready, self._answered)

        def work(start: int, stop: int) -> Floats:
            first = max(start - self._context, 0)
            return self._gains(self._chunks.frames(spectra[:, first : stop + self._context]))[
                start - first : stop - first
            ]

        gains = np.concatenate([power[:0], *self._chunks.map(work, self._answered, ready)])
        self._answered = min(ready, self._context)
        self._spectra = spectra[:, ready - self._answered :]
        return gains


class _SegmentRule:
    def __init__(self, chunks: _Chunks, prior: Prior, longest: int) -> None:
        self._chunks, self._prior = chunks, prior
        self._search = SegmentSearch(prior.tree, longest)
        self._spectra = chunks.no_spectra()
        self._candidates: tuple[Floats, Ints] = (np.zeros((0, len(prior.codebook))), np.zeros(0, np.int64))
        self.lookahead_frames = longest - 1

    def gains(self, power: Floats, noise: Floats, *, final: bool) -> Floats:
        chunks, prior = self._chunks, self._prior
        spectra = np.concatenate([self._spectra, np.stack([power, noise])], axis=1)

        def candidates(start: int, stop: int) -> tuple[Floats, Ints]:
            return filters.sqwf_candidates(chunks.frames(spectra[:, start:stop]), prior, chunks.variant)

        def gains(start: int, stop: int) -> Floats:
            return chunks.frames(spectra[:, start:stop]).gains(prior.shapes, path[start:stop])

        # Each chunk is searched while the other threads find the candidates of later ones.
        paths = [self._decode(found) for found in chunks.map(candidates, self._spectra.shape[1], spectra.shape[1])]
        path = np.concatenate([*paths, self._search.decode(*self._candidates, final=final)])
        self._spectra = spectra[:, len(path) :]
        return np.concatenate([power[:0], *chunks.map(gains, 0, len(path))])

    def _decode(self, found: tuple[Floats, Ints]) -> Ints:
        scores = np.concatenate([self._candidates[0], found[0]])
        fallback = np.concatenate([self._candidates[1], found[1]])
        path = self._search.decode(scores, fallback, final=False)
        self._candidates = (scores[len(path) :], fallback[len(path) :])
        return path
