"""The two classical baselines: power spectral subtraction and the log-spectral amplitude estimator."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sordino.arrays import Floats
from sordino.compiled import kernel
from sordino.dsp.stft import Framing
from sordino.enhancement.classical import GainRule

FRAMING = Framing(16000, 512, 256, 512, "root-hann")
_MEMORY = 0.97
_NOISE_MARGIN = 1.8  # The tracker runs a little low, and peaks of the noise must not pass for speech.
_LEAST_PRIOR_SNR = 10 ** (-25 / 10)


def baseline_rule(method: str, rate_hz: int) -> tuple[Framing, Callable[[], GainRule]]:
    """The framing of a method, and what makes its state for each recording. Both work on the whole band."""
    framing = FRAMING.at_rate(rate_hz)
    return framing, Subtraction if method == "subtraction" else partial(LogSpectralAmplitude, framing.bins)


class Subtraction:
    """Berouti, Schwartz and Makhoul (1979): the noisier a frame, the more times its noise is taken off."""

    lookahead_frames = 0

    def gains(self, power: Floats, noise: Floats, *, final: bool) -> Floats:
        snr = power.sum(axis=1, keepdims=True) / noise.sum(axis=1, keepdims=True)
        factor = 4 - 0.15 * 10 * np.log10(np.clip(snr, 10**-0.5, 100))
        removed = factor * noise
        return np.asarray(np.sqrt(1 - removed / np.maximum(power, removed)))


class LogSpectralAmplitude:
    """Ephraim and Malah (1985), with the a priori SNR decided from the frame before."""

    lookahead_frames = 0

    def __init__(self, bins: int) -> None:
        self._previous_snr = np.zeros(bins)

    def gains(self, power: Floats, noise: Floats, *, final: bool) -> Floats:
        gain = power / (_NOISE_MARGIN * noise)
        _lsa_gains(gain, self._previous_snr)
        return gain


@kernel
def exponential_integral(x: float) -> float:
    """E1(x) for x > 0, within 1e-4 of itself (Abramowitz and Stegun 5.1.53 and 5.1.54)."""
    if x < 1:
        series = 0.99999193 + x * (-0.24991055 + x * (0.05519968 + x * (-0.00976004 + x * 0.00107857)))
        return float(x * series - 0.57721566 - np.log(x))
    return float(np.exp(-x) / x * (x * (x + 2.334733) + 0.250621) / (x * (x + 3.330657) + 1.681534))


@kernel
def _lsa_gains(cells: Floats, previous_snr: Floats) -> None:
    """Replace each cell's a posteriori SNR with its gain."""
    for t in range(cells.shape[0]):
        for k in range(cells.shape[1]):
            posterior = cells[t, k]
            prior = max(_MEMORY * previous_snr[k] + (1 - _MEMORY) * max(posterior - 1, 0.0), _LEAST_PRIOR_SNR)
            gain = prior / (1 + prior)
            if gain * posterior < 12:
                gain = min(gain * np.exp(0.5 * exponential_integral(max(gain * posterior, 1e-12))), 1.0)
            previous_snr[k] = gain * gain * posterior
            cells[t, k] = gain
