"""All-pole models of frames: autocorrelation, prediction coefficients, line spectral frequencies and cepstra.

Every function takes one frame a row, and a row's result does not depend on the other rows.
"""

from functools import cache

import numpy as np

from sordino.arrays import Floats
from sordino.compiled import kernel

# A floor 60 dB down keeps the normal equations solvable for band-limited frames, summed in single precision.
_WHITE_FLOOR = 1e-6
_LARGEST_REFLECTION = 1 - 1e-9
_LANES = 64
"""Rows that a kernel works on side by side, so that its inner loops vectorise."""
_LAGUERRE_STEPS = 4


@cache
def cosine_table(bins: int, order: int) -> Floats:
    """(order + 1, bins): its product with a one-sided power spectrum is the autocorrelation. Row 0 takes the mean."""
    weights = np.r_[1, np.full(bins - 2, 2), 1] / (2 * (bins - 1))
    return np.asarray(weights * np.cos(np.outer(np.arange(order + 1), np.linspace(0, np.pi, bins))), np.float32)


def autocorrelation(power: Floats, order: int) -> Floats:
    """(frames, bins) power to (frames, order + 1)."""
    lags = np.empty((len(power), order + 1))
    _autocorrelate(np.ascontiguousarray(power, np.float32), cosine_table(power.shape[1], order), lags)
    return lags


@kernel
def _autocorrelate(power: Floats, cosines: Floats, lags: Floats) -> None:
    for row in range(len(power)):
        autocorrelate_row(power[row], cosines, lags[row])


@kernel
def autocorrelate_row(power: Floats, cosines: Floats, lags: Floats) -> None:
    # The last bin is added apart, which leaves a whole number of vectors in the loop.
    last = len(power) - 1
    for lag in range(len(lags)):
        total = np.float32(0)
        for k in range(last):
            total += power[k] * cosines[lag, k]
        lags[lag] = total + power[last] * cosines[lag, last]
    lags[0] *= 1 + _WHITE_FLOOR


def levinson(lags: Floats) -> Floats:
    """(frames, order + 1) autocorrelations to the coefficients of A(z), the leading 1 included. Silence gives A = 1."""
    lpc = np.empty(lags.shape)
    _levinson(np.ascontiguousarray(lags, np.float64), lpc)
    return lpc


@kernel
def _levinson(lags: Floats, lpc: Floats) -> None:
    size = lags.shape[1]
    r, a, old = np.zeros((size, _LANES)), np.zeros((size, _LANES)), np.zeros((size, _LANES))
    error, reflection = np.zeros(_LANES), np.zeros(_LANES)
    for start in range(0, len(lags), _LANES):
        count = min(_LANES, len(lags) - start)
        for n in range(count):
            error[n] = lags[start + n, 0] + 1e-300
            for i in range(size):
                r[i, n] = lags[start + n, i]
        for i in range(1, size):
            for n in range(_LANES):
                reflection[n] = r[i, n]
            for j in range(1, i):
                for n in range(_LANES):
                    reflection[n] += a[j, n] * r[i - j, n]
                    old[j, n] = a[j, n]
            for n in range(_LANES):
                k = min(max(-reflection[n] / (error[n] + 1e-300), -_LARGEST_REFLECTION), _LARGEST_REFLECTION)
                a[i, n] = reflection[n] = k
                error[n] *= 1 - k * k
            for j in range(1, i):
                for n in range(_LANES):
                    a[j, n] += reflection[n] * old[i - j, n]
        for n in range(count):
            lpc[start + n, 0] = 1
            for i in range(1, size):
                lpc[start + n, i] = a[i, n]


@cache
def _to_polynomials(order: int) -> Floats:
    """(2, order / 2 + 1, order + 1): from A(z) to P and Q, less their fixed roots, in falling powers of cos w."""
    half = order // 2
    a = np.eye(order + 2, order + 1)
    powers = np.zeros((half + 1, half + 1))  # Column j: the term z^-j and its mirror image, 2 cos((half - j) w).
    for j in range(half + 1):
        powers[j:, j] = np.polynomial.chebyshev.cheb2poly([0] * (half - j) + [2 if j < half else 1])[::-1]
    signs = (-1.0) ** np.arange(order + 2)[:, None]
    p, q = signs * np.cumsum(signs * (a + a[::-1]), axis=0), np.cumsum(a - a[::-1], axis=0)
    return np.stack([powers @ p[: half + 1], powers @ q[: half + 1]])


def lpc_to_lsf(lpc: Floats) -> Floats:
    """(frames, order + 1) stable predictors of even order to float32 (frames, order) rising angles in (0, pi)."""
    cosines = np.empty((len(lpc), lpc.shape[1] - 1), np.float32)
    _find_roots(np.ascontiguousarray(lpc, np.float64), _to_polynomials(lpc.shape[1] - 1), cosines)
    return np.arccos(cosines)


@kernel
def _find_roots(lpc: Floats, to_polynomials: Floats, roots: Floats) -> None:
    """The roots of P and Q are real and interlace, so Laguerre's method falls from each straight onto the next."""
    order = lpc.shape[1] - 1
    a, c = np.zeros((order + 1, _LANES)), np.zeros((2, order // 2 + 1, _LANES))
    x, value, slope, bend = np.zeros(_LANES), np.zeros(_LANES), np.zeros(_LANES), np.zeros(_LANES)
    for start in range(0, len(lpc), _LANES):
        count = min(_LANES, len(lpc) - start)
        for n in range(count):
            for j in range(order + 1):
                a[j, n] = lpc[start + n, j]
        c[:] = 0
        for side in range(2):
            for i in range(order // 2 + 1):
                for j in range(order + 1):
                    weight = to_polynomials[side, i, j]
                    if weight != 0:
                        for n in range(_LANES):
                            c[side, i, n] += weight * a[j, n]
        x[:] = 1
        for root in range(order):
            side, degree = root % 2, order // 2 - root // 2
            for _ in range(_LAGUERRE_STEPS if degree > 2 else 1):
                for n in range(_LANES):
                    value[n], slope[n], bend[n] = c[side, 0, n], 0, 0
                for i in range(1, degree + 1):
                    for n in range(_LANES):
                        bend[n] = bend[n] * x[n] + slope[n]
                        slope[n] = slope[n] * x[n] + value[n]
                        value[n] = value[n] * x[n] + c[side, i, n]
                for n in range(_LANES):
                    spread = (degree - 1) * ((degree - 1) * slope[n] ** 2 - 2 * degree * value[n] * bend[n])
                    x[n] -= degree * value[n] / (abs(slope[n]) + np.sqrt(abs(spread)) + 1e-300)
            for i in range(1, degree):  # Divide the root out.
                for n in range(_LANES):
                    c[side, i, n] += x[n] * c[side, i - 1, n]
            for n in range(count):
                roots[start + n, root] = min(max(x[n], -1.0), 1.0)


def lsf_to_lpc(lsf: Floats) -> Floats:
    """The inverse of `lpc_to_lsf`."""
    order = lsf.shape[1]
    polynomials = np.zeros((2, order + 2, len(lsf)))
    polynomials[:, 0] = 1
    polynomials[0, 1], polynomials[1, 1] = 1, -1
    for pair in np.cos(lsf.T.astype(np.float64)).reshape(order // 2, 2, 1, len(lsf)):
        before = polynomials.copy()
        polynomials[:, 1:] -= 2 * pair * before[:, :-1]
        polynomials[:, 2:] += before[:, :-2]
    return np.asarray(polynomials.mean(axis=0)[:-1].T)


def envelopes(lpc: Floats, bins: int) -> Floats:
    """The float32 (frames, bins) power spectra 1 / |A|^2, each scaled to a mean of 1."""
    padded = np.zeros((len(lpc), 2 * (bins - 1)), np.float32)
    padded[:, : lpc.shape[1]] = lpc
    shapes = 1 / (np.square(np.abs(np.fft.rfft(padded, norm="forward"))) + np.float32(1e-20))
    return np.asarray(shapes / spectral_mean(shapes)[:, None])


def spectral_mean(power: Floats) -> Floats:
    """(frames,): the mean over both sides of one-sided (frames, bins) spectra."""
    return np.asarray((2 * power.sum(axis=1) - power[:, 0] - power[:, -1]) / (2 * (power.shape[1] - 1)))


def spectral_transition(lpc: Floats, reach: int = 4, count: int = 10) -> Floats:
    """Furui's measure, (frames,): the mean squared slope of `count` cepstra over `reach` frames to each side."""
    cepstra = np.zeros((count + 1, len(lpc)))
    a = np.pad(lpc.T, ((0, count), (0, 0)))
    for n in range(1, count + 1):
        cepstra[n] = -a[n] - sum(k / n * cepstra[k] * a[n - k] for k in range(1, n))
    padded = np.pad(cepstra[1:], ((0, 0), (reach, reach)), mode="edge")
    steps = np.arange(-reach, reach + 1)
    slopes = np.lib.stride_tricks.sliding_window_view(padded, len(steps), axis=1) @ steps / (steps @ steps)
    return np.asarray(np.square(slopes).mean(axis=0))
