import numpy as np
import pytest
from scipy.linalg import solve_toeplitz

from sordino.dsp.lpc import autocorrelation, envelopes, levinson, lpc_to_lsf, lsf_to_lpc, spectral_transition


@pytest.fixture(scope="module")
def frames(sentences):
    return sentences[0].samples[8000 : 8000 + 100 * 320].reshape(100, 320) * np.hamming(320)


@pytest.fixture(scope="module", params=[10, 16])
def lags(request, frames):
    return autocorrelation(abs(np.fft.rfft(frames, 512)) ** 2, request.param)


def test_autocorrelation_equals_the_sums_over_time(frames, lags):
    expected = np.array([np.correlate(frame, frame, "full")[319:][: lags.shape[1]] for frame in frames])
    np.testing.assert_allclose(lags / expected[:, :1], expected / expected[:, :1], atol=3e-6)


def test_levinson_solves_the_normal_equations(lags):
    expected = [np.r_[1, solve_toeplitz(r[:-1], -r[1:])] for r in lags]
    np.testing.assert_allclose(levinson(lags), expected, atol=1e-6)


def test_lsf_are_the_angles_of_the_roots_and_lead_back(lags):
    lpc = levinson(lags)
    lsf = lpc_to_lsf(lpc)
    for a, found in zip(np.pad(lpc, ((0, 0), (0, 1))), lsf, strict=True):
        angles = np.sort(np.angle(np.r_[np.roots(a + a[::-1]), np.roots(a - a[::-1])]))
        np.testing.assert_allclose(found, angles[angles > 1e-6][: len(found)], atol=1e-4)
    np.testing.assert_allclose(lsf_to_lpc(lsf), lpc, atol=1e-3)


def test_silence_has_evenly_spaced_lsf():
    np.testing.assert_allclose(lpc_to_lsf(levinson(np.zeros((1, 11))))[0], np.arange(1, 11) * np.pi / 11, atol=1e-6)


def test_an_envelope_has_unit_power_and_its_own_predictor():
    lpc = np.array([[1, -1.2, 0.7]])
    lags = autocorrelation(envelopes(lpc, 129), 2)
    assert lags[0, 0] == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(levinson(lags), lpc, atol=1e-4)


def test_spectral_transition_is_the_mean_squared_slope_of_the_cepstra():
    poles = np.linspace(0.2, 0.8, 30)
    cepstra = poles[:, None] ** np.arange(1, 11) / np.arange(1, 11)
    slopes = np.polyfit(np.arange(9), cepstra[6:15], 1)[0]
    assert spectral_transition(np.c_[np.ones(30), -poles])[10] == pytest.approx(np.mean(slopes**2))
