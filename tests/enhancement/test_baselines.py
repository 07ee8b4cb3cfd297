import numpy as np
import pytest
from scipy.special import exp1

from sordino.enhancement.baselines import LogSpectralAmplitude, Subtraction, exponential_integral


def test_the_exponential_integral():
    for x in np.geomspace(1e-9, 12, 100):
        assert exponential_integral(x) == pytest.approx(exp1(x), rel=1e-4)


def test_lsa_equals_the_literal_formula():
    power = np.random.default_rng(0).lognormal(0, 2, (50, 8)).astype(np.float32)
    previous = 0
    for posterior, found in zip(
        power / 1.8, LogSpectralAmplitude(8).gains(power, np.ones_like(power), final=True), strict=True
    ):
        prior = np.maximum(0.97 * previous + 0.03 * np.maximum(posterior - 1, 0), 10**-2.5)
        gain = np.minimum(prior / (1 + prior) * np.exp(exp1(posterior * prior / (1 + prior)) / 2), 1)
        np.testing.assert_allclose(found, gain, rtol=1e-3)
        previous = gain**2 * posterior


def test_subtraction_takes_more_off_noisier_frames():
    power = np.array([[100.0], [10.0], [2.0]])
    np.testing.assert_allclose(Subtraction().gains(power, np.ones((3, 1)), final=True) ** 2 * power, [[99], [7.5], [0]])
