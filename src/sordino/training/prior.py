"""Learning the Wiener methods' prior from clean speech."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from sordino.arrays import Floats
from sordino.audio.reader import open_audio
from sordino.audio.samples import resample
from sordino.dsp.lpc import autocorrelation, levinson, lpc_to_lsf, spectral_transition
from sordino.dsp.quantizer import nearest, train_codebook
from sordino.dsp.stft import Analyzer, mean_power
from sordino.enhancement.wiener.prior import FRAMINGS, MATRIX_ROWS, MATRIX_STRIDE, MOST_CODEWORDS, ORDERS, Prior
from sordino.enhancement.wiener.segments import SegmentTree, segment_starts
from sordino.errors import SordinoError, UsageError

_MOST_VECTORS = 100_000
"""A codebook is trained on a sample of this many; more do not move it."""
_VECTORS_PER_CODEWORD = 4
_MATRIX_SPAN = (MATRIX_ROWS - 1) * MATRIX_STRIDE + 1


def train_prior(
    paths: Sequence[Path],
    rate_hz: int,
    *,
    codewords: int = 64,
    matrices: int = 256,
    minutes: float = 60,
    progress: Callable[[float, str], None] = lambda fraction, stage: None,
) -> tuple[Prior, float]:
    """A prior, and the minutes of speech that it was learned from: up to `minutes`, from files in a seeded order."""
    if rate_hz not in FRAMINGS:
        raise UsageError(f"a prior cannot be for {rate_hz} Hz; give {' or '.join(map(str, FRAMINGS))}")
    for size in (codewords, matrices):
        if not 2 <= size <= MOST_CODEWORDS or size.bit_count() != 1:
            raise UsageError(f"a codebook cannot have {size} entries; give a power of two up to {MOST_CODEWORDS}")
    if not minutes > 0:
        raise UsageError(f"a prior cannot be learned from {minutes} minutes; give more")
    random = np.random.default_rng(0)
    frames_per_minute = 60 * rate_hz / FRAMINGS[rate_hz].hop
    stretches: list[tuple[Floats, list[int]]] = []
    frames = 0
    for number, index in enumerate(random.permutation(len(paths))):
        if (wanted := minutes - frames / frames_per_minute) <= 0:
            break
        progress(0.5 * max(number / len(paths), 1 - wanted / minutes), "reading")
        for lpc in _sounding_stretches(paths[index], rate_hz, 60 * wanted):
            stretches.append((lpc_to_lsf(lpc), segment_starts(spectral_transition(lpc))))
            frames += len(lpc)
    ends = np.cumsum([len(lsf) for lsf, _ in stretches], dtype=np.int64)
    first_rows = np.setdiff1d(np.arange(frames), ends[:, None] - np.arange(1, _MATRIX_SPAN))
    if len(first_rows) < (least := _VECTORS_PER_CODEWORD * max(codewords, matrices)):
        seconds = (60 * count / frames_per_minute for count in (len(first_rows), least))
        raise SordinoError(
            "only {:.1f} s of sound were found; give {:.0f} s or more, best many minutes".format(*seconds)
        )
    vectors = np.concatenate([lsf for lsf, _ in stretches])
    progress(0.5, "codebook")
    codebook = train_codebook(vectors[random.permutation(frames)[:_MOST_VECTORS]], codewords)
    progress(0.55, "matrices")
    rows = random.permutation(first_rows)[:_MOST_VECTORS, None] + MATRIX_STRIDE * np.arange(MATRIX_ROWS)
    matrix_codebook = train_codebook(vectors[rows].reshape(len(rows), -1), matrices).reshape(matrices, MATRIX_ROWS, -1)
    progress(0.95, "segments")
    strings = ((nearest(lsf, codebook)[:, 0].tolist(), starts) for lsf, starts in stretches)
    tree = SegmentTree.count(text[a:b] for text, starts in strings for a, b in pairwise([*starts, len(text)]))
    return Prior(rate_hz, codebook, matrix_codebook, tree), frames / frames_per_minute


def _sounding_stretches(path: Path, rate_hz: int, most_seconds: float) -> Iterator[Floats]:
    """The (frames, order + 1) predictors of each stretch between digital silences."""
    pieces, length = [np.zeros(0, np.float32)], 0
    with open_audio(path) as source:
        for block in source.blocks():
            pieces.append(block.mean(axis=1))
            if (length := length + len(block)) >= most_seconds * source.rate_hz:
                break
    samples = resample(np.concatenate(pieces), source.rate_hz, rate_hz)[:, None]
    analyzer = Analyzer(FRAMINGS[rate_hz], 1)
    blocks = np.array_split(samples, len(samples) // (10 * rate_hz) + 1)
    lags = np.concatenate([autocorrelation(mean_power(analyzer.push(block)), ORDERS[rate_hz]) for block in blocks])
    for stretch in np.split(lags, np.flatnonzero(np.diff(lags[:, 0] > 0)) + 1):
        if len(stretch) and stretch[0, 0] > 0:
            yield levinson(stretch)
