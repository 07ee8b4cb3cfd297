"""One step of every iterative Wiener filter: filter a noisy frame with an envelope, and analyse the result."""

import numpy as np

from sordino.arrays import Floats, Ints
from sordino.compiled import kernel
from sordino.dsp.lpc import autocorrelate_row, autocorrelation, cosine_table, levinson, lpc_to_lsf, spectral_mean
from sordino.enhancement.wiener.variant import LOOPS, Variant

_LEAST_SNR = 0.01
_LITERAL, _POWER = LOOPS.index("literal"), LOOPS.index("power")


class NoisyFrames:
    """Methods take trials: frame `frames[n]` with the unit-power envelope `shapes[choices[n]]`."""

    def __init__(self, power: Floats, noise: Floats, order: int, variant: Variant) -> None:
        # In units of each frame's noise power, so that nothing depends on the recording's level.
        scale = 1 / np.maximum(spectral_mean(noise), 1e-12 * spectral_mean(power))[:, None]
        self._power, self._noise = power * (scale / variant.noise_margin), noise * scale
        self._levels = np.maximum(spectral_mean(self._power) - 1, _LEAST_SNR)
        self._order, self._variant = order, variant

    def __len__(self) -> int:
        return len(self._power)

    def noisy_lags(self) -> Floats:
        return autocorrelation(self._power, self._order)

    def filtered_lags(self, frames: Ints, shapes: Floats, choices: Ints) -> Floats:
        """(trials, order + 1) autocorrelations after filtering."""
        lags = np.empty((len(frames), self._order + 1))
        cosines, loop = cosine_table(shapes.shape[1], self._order), LOOPS.index(self._variant.loop)
        _filtered_lags(self._power, self._noise, self._levels, frames, shapes, choices, loop, cosines, lags)
        return lags

    def _speech(self, frames: Ints, shapes: Floats, choices: Ints) -> Floats:
        speech = shapes[choices]
        _scale(self._power, self._noise, self._levels, frames, self._variant.level_steps, speech)
        return speech

    def gains(self, shapes: Floats, choices: Ints) -> Floats:
        """(frames, bins): the Wiener filters of the first frames, one for each choice."""
        speech = self._speech(np.arange(len(choices)), shapes, choices)
        noise = self._noise[: len(choices)]
        if self._variant.refined:
            speech = np.square(speech / (speech + noise)) * self._power[: len(choices)]
        return np.asarray(speech / (speech + noise))

    def log_likelihoods(self, frames: Ints, shapes: Floats, choices: Ints) -> Floats:
        """(trials,): Whittle's approximation, for each sample of the frame."""
        expected = self._speech(frames, shapes, choices) + self._noise[frames]
        return -0.5 * spectral_mean(self._power[frames] / expected + np.log(expected))


def lags_to_lsf(lags: Floats) -> Floats:
    return lpc_to_lsf(levinson(lags))


@kernel
def _filtered_lags(
    power: Floats,
    noise: Floats,
    levels: Floats,
    frames: Ints,
    shapes: Floats,
    choices: Ints,
    loop: int,
    cosines: Floats,
    lags: Floats,
) -> None:
    filtered = np.empty(power.shape[1], np.float32)
    squared, posterior = np.float32(loop != _POWER), np.float32(loop != _POWER and loop != _LITERAL)
    for n in range(len(frames)):
        t, i = frames[n], choices[n]
        level = levels[t]
        for k in range(len(filtered)):
            gain = level * shapes[i, k] / (level * shapes[i, k] + noise[t, k])
            filtered[k] = gain * (power[t, k] * (gain if squared else np.float32(1)) + posterior * noise[t, k])
        autocorrelate_row(filtered, cosines, lags[n])


@kernel
def _scale(power: Floats, noise: Floats, levels: Floats, frames: Ints, steps: int, speech: Floats) -> None:
    """Scale each trial's envelope to the speech power: Parseval's, then Fisher scoring towards the likeliest."""
    for n in range(len(frames)):
        t = frames[n]
        level = levels[t]
        for _ in range(steps):
            excess = information = np.float32(0)
            for k in range(speech.shape[1]):
                inverse = np.float32(1) / (level * speech[n, k] + noise[t, k])
                weight = speech[n, k] * inverse
                excess += weight * inverse * (power[t, k] - noise[t, k])
                information += weight * weight
            level = np.maximum(excess / information, np.float32(1e-6))
        for k in range(speech.shape[1]):
            speech[n, k] *= level
