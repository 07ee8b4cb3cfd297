"""How IWF, CCWF and MQWF choose each frame's envelope, and SQWF its candidates."""

from collections.abc import Callable

import numpy as np

from sordino.arrays import Floats, Ints
from sordino.compiled import kernel
from sordino.dsp.lpc import envelopes, levinson, lsf_to_lpc
from sordino.dsp.quantizer import nearest
from sordino.enhancement.wiener.frames import NoisyFrames, lags_to_lsf
from sordino.enhancement.wiener.prior import FRAMINGS, MATRIX_ROWS, MATRIX_STRIDE, Prior
from sordino.enhancement.wiener.variant import Variant

SMOOTHING_REACH = 4
"""Frames to each side over which Hansen and Clements's constraint smooths, in each iteration."""
MATRIX_GROUP = MATRIX_ROWS * MATRIX_STRIDE
_NEW_LAGS_SHARE = 0.7
_LEAST_GAP_HZ = 50


def iwf_gains(frames: NoisyFrames, rate_hz: int, variant: Variant) -> Floats:
    each, bins = np.arange(len(frames)), FRAMINGS[rate_hz].bins
    lags = _normalized(frames.noisy_lags())
    for iteration in range(1, variant.iterations + 1):
        lpc = lsf_to_lpc(constrain(lags_to_lsf(lags), rate_hz)) if variant.constraints else levinson(lags)
        shapes = envelopes(lpc, bins)
        if iteration < variant.iterations:
            newest = _normalized(frames.filtered_lags(each, shapes, each))
            lags = lags + _NEW_LAGS_SHARE * (newest - lags) if variant.constraints else newest
    return frames.gains(shapes, each)


def _normalized(lags: Floats) -> Floats:
    return lags / (lags[:, :1] + 1e-300)


def triangular_means(rows: Floats, reach: int) -> Floats:
    """The weighted mean around every row that has `reach` rows to each side."""
    means = np.zeros((max(len(rows) - 2 * reach, 0), rows.shape[1]), np.float32)
    weights = (np.bartlett(2 * reach + 3)[1:-1] / (reach + 1)).astype(np.float32)
    _add_weighted(np.ascontiguousarray(rows, np.float32), weights, means)
    return means


@kernel
def _add_weighted(rows: Floats, weights: Floats, sums: Floats) -> None:
    for t in range(len(sums)):
        for lag in range(len(weights)):
            for k in range(sums.shape[1]):
                sums[t, k] += weights[lag] * rows[t + lag, k]


def constrain(lsf: Floats, rate_hz: int) -> Floats:
    """Smooth each track over time with a triangular window, then keep neighbouring frequencies apart."""
    smooth = triangular_means(np.pad(lsf, ((SMOOTHING_REACH, SMOOTHING_REACH), (0, 0)), mode="edge"), SMOOTHING_REACH)
    gap = 2 * np.pi * _LEAST_GAP_HZ / rate_hz
    ramp = gap * np.arange(1, lsf.shape[1] + 1)
    return np.asarray(np.maximum.accumulate(smooth - ramp, axis=1).clip(0, np.pi - gap - ramp[-1]) + ramp)


def converge(step: Callable[[Ints, Ints], Ints], starts: Ints, codewords: int) -> Ints:
    """Follow each of the (rows, paths) starts until it returns to a codeword that it has visited, and give that.

    `step(rows, codewords)` gives the successors. It is asked about each pair once, and about many pairs at a time.
    """
    successors = np.full(len(starts) * codewords, -1)
    ends = np.empty(starts.size, np.int64)
    paths = np.arange(starts.size)
    visited = (starts + codewords * np.arange(len(starts))[:, None]).reshape(1, -1)
    while len(paths):
        current = visited[-1]
        unknown = np.zeros(len(successors), np.bool_)
        unknown[current[successors[current] < 0]] = True
        if len(asked := np.flatnonzero(unknown)):
            rows, choices = np.divmod(asked, codewords)
            successors[asked] = rows * codewords + step(rows, choices)
        following = successors[current]
        done = (visited == following).any(axis=0)
        ends[paths[done]] = following[done] % codewords
        paths, visited = paths[~done], np.vstack([visited, following])[:, ~done]
    return ends.reshape(starts.shape)


def converged_codewords(frames: NoisyFrames, prior: Prior, count: int) -> Ints:
    """(frames, count): where CCWF ends from each of the codewords nearest to the noisy frame, nearest first."""

    def step(rows: Ints, choices: Ints) -> Ints:
        return nearest(lags_to_lsf(frames.filtered_lags(rows, prior.shapes, choices)), prior.codebook)[:, 0]

    starts = nearest(lags_to_lsf(frames.noisy_lags()), prior.codebook, min(count, len(prior.codebook)))
    return converge(step, starts, len(prior.codebook))


def ccwf_gains(frames: NoisyFrames, prior: Prior) -> Floats:
    return frames.gains(prior.shapes, converged_codewords(frames, prior, 1)[:, 0])


def mqwf_gains(frames: NoisyFrames, prior: Prior) -> Floats:
    """Each group of MATRIX_GROUP frames holds MATRIX_STRIDE interleaved matrices. The last may lack rows."""
    groups = -(-len(frames) // MATRIX_GROUP)
    members = np.arange(groups * MATRIX_GROUP).reshape(groups, MATRIX_ROWS, -1).swapaxes(1, 2).reshape(-1, MATRIX_ROWS)
    heights = (members < len(frames)).sum(axis=1)
    noisy_lsf = lags_to_lsf(frames.noisy_lags())
    choices = np.empty(len(frames), np.int64)
    for height in np.unique(heights[heights > 0]):
        blocks = members[heights == height, :height]
        choices[blocks] = _converged_rows(frames, prior, blocks, noisy_lsf)
    return frames.gains(prior.matrix_shapes, choices)


def _converged_rows(frames: NoisyFrames, prior: Prior, blocks: Ints, noisy_lsf: Floats) -> Ints:
    """For (blocks, rows) frame numbers, the rows of `prior.matrix_shapes` on which their iterations end."""
    offsets = np.arange(blocks.shape[1])
    codebook = prior.matrices[:, : len(offsets)].reshape(len(prior.matrices), -1)

    def step(rows: Ints, choices: Ints) -> Ints:
        shape_rows = MATRIX_ROWS * choices[:, None] + offsets
        lsf = lags_to_lsf(frames.filtered_lags(blocks[rows].ravel(), prior.matrix_shapes, shape_rows.ravel()))
        return nearest(lsf.reshape(len(rows), -1), codebook)[:, 0]

    starts = nearest(noisy_lsf[blocks].reshape(len(blocks), -1), codebook)
    return MATRIX_ROWS * converge(step, starts, len(codebook)) + offsets


def sqwf_candidates(frames: NoisyFrames, prior: Prior, variant: Variant) -> tuple[Floats, Ints]:
    """The scores and the fallback that `SegmentSearch.decode` takes."""
    ends = converged_codewords(frames, prior, variant.candidates)
    scores = np.full((len(frames), len(prior.codebook)), -np.inf)
    np.put_along_axis(scores, ends, 0.0, axis=1)
    if variant.acoustic_weight:
        rows, choices = np.nonzero(scores == 0)
        weight = variant.acoustic_weight * FRAMINGS[prior.rate_hz].length
        scores[rows, choices] = weight * frames.log_likelihoods(rows, prior.shapes, choices)
        scores -= scores.max(axis=1, keepdims=True)
    return scores, ends[:, 0]
