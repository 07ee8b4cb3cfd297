from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import solve_toeplitz

import sordino
from sordino.dsp.lpc import lpc_to_lsf, lsf_to_lpc
from sordino.dsp.stft import power_spectra
from sordino.enhancement.wiener import filters
from sordino.enhancement.wiener.frames import NoisyFrames
from sordino.enhancement.wiener.prior import FRAMINGS, shipped_prior
from sordino.enhancement.wiener.variant import LOOPS, VARIANTS

DEVIATION = 0.03
NOISE = DEVIATION**2


@pytest.fixture(scope="module")
def noisy(sentences):
    speech = sentences[0].samples[::2]
    return speech + DEVIATION * np.random.default_rng(0).standard_normal(len(speech), np.float32)


@pytest.fixture(scope="module")
def power(noisy):
    return power_spectra(noisy[:, None], FRAMINGS[8000])[100:147]


def frames_of(power, variant):
    return NoisyFrames(power, np.full_like(power, NOISE), 10, variant)


def predictor(spectrum):
    r = np.fft.irfft(spectrum.astype(float))[:11]
    r[0] *= 1 + 1e-6
    return np.r_[1, solve_toeplitz(r[:-1], -r[1:])]


def wiener(spectrum, a):
    shape = 1 / abs(np.fft.rfft(a, 256)) ** 2
    speech = max(np.fft.irfft(spectrum)[0] - NOISE, 0.01 * NOISE) * shape / np.fft.irfft(shape)[0]
    return speech / (speech + NOISE)


def reanalysed(spectrum, gain, loop):
    return {"literal": gain**2 * spectrum, "power": gain * spectrum, "em": gain**2 * spectrum + gain * NOISE}[loop]


def constrained_gains(spectra, codebook, loop):
    """The papers' iteration, literally, for one block of frames and a (codewords, rows, order) codebook."""
    gains, visited = np.ones_like(spectra), []
    while True:
        filtered = reanalysed(spectra, gains, loop) if visited else spectra
        lsf = lpc_to_lsf(np.array([predictor(spectrum) for spectrum in filtered]))
        index = np.square(codebook[:, : len(lsf)] - lsf).sum(axis=(1, 2)).argmin()
        gains = np.array([wiener(s, a) for s, a in zip(spectra, lsf_to_lpc(codebook[index]), strict=False)])
        if index in visited:
            return gains
        visited.append(index)


@pytest.mark.parametrize("loop", LOOPS)
def test_iwf_equals_the_literal_formulas(power, loop):
    variant = replace(VARIANTS["paper"], loop=loop)
    for spectrum, found in zip(power, filters.iwf_gains(frames_of(power, variant), 8000, variant), strict=True):
        gain = wiener(spectrum, predictor(spectrum))
        for _ in range(2):
            gain = wiener(spectrum, predictor(reanalysed(spectrum, gain, loop)))
        np.testing.assert_allclose(found, gain, atol=0.03)


@pytest.mark.parametrize("loop", LOOPS)
def test_ccwf_and_mqwf_equal_the_literal_iterations(power, loop):
    prior, frames = shipped_prior(8000), frames_of(power, replace(VARIANTS["paper"], loop=loop))
    expected = [constrained_gains(spectrum[None], prior.codebook[:, None], loop)[0] for spectrum in power]
    np.testing.assert_allclose(filters.ccwf_gains(frames, prior), expected, atol=1e-3)
    found = filters.mqwf_gains(frames, prior)
    for rows in (slice(group + phase, group + 20, 4) for group in (0, 20, 40) for phase in range(4)):
        np.testing.assert_allclose(found[rows], constrained_gains(power[rows], prior.matrices, loop), atol=1e-3)


def test_a_cycle_ends_at_the_first_codeword_seen_twice():
    successors, asked = np.array([1, 2, 1, 3, 0]), []

    def step(rows, codewords):
        asked.extend(codewords)
        return successors[codewords]

    assert filters.converge(step, np.array([[0, 1, 2, 3, 4]]), 5).tolist() == [[1, 1, 2, 3, 1]]
    assert sorted(asked) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("variant", VARIANTS)
def test_sqwf_with_one_candidate_is_ccwf(noisy, variant):
    ccwf = sordino.enhance(noisy, 8000, "ccwf", variant=variant)
    np.testing.assert_array_equal(sordino.enhance(noisy, 8000, "sqwf", variant=variant, candidates=1), ccwf)
    assert not np.allclose(sordino.enhance(noisy, 8000, "sqwf", variant=variant), ccwf, atol=1e-3)


def test_the_constraints_smooth_the_tracks_and_keep_them_apart():
    lsf = np.sort(np.random.default_rng(0).uniform(0, np.pi, (200, 10)))
    lsf[:, 4] = lsf[:, 3]
    constrained = filters.constrain(lsf, 8000)
    assert np.diff(np.c_[np.zeros(200), constrained, np.full(200, np.pi)]).min() > 0.999 * 2 * np.pi * 50 / 8000
    assert np.diff(constrained, axis=0).std() < 0.3 * np.diff(lsf, axis=0).std()
