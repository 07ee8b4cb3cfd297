"""What the classical estimators share: a noise spectrum, tracked or sampled, and the uncertainty that it implies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sordino.arrays import Complexes, Floats
from sordino.dsp.noise import LEAST_POWER, NoiseTracker
from sordino.dsp.stft import Framing, mean_power
from sordino.dsp.subtraction import uncertainty_variance
from sordino.enhancement.estimator import Estimate, EstimatorStream


class GainRule(Protocol):
    """One recording's state in a classical method."""

    @property
    def lookahead_frames(self) -> int: ...

    def gains(self, power: Floats, noise: Floats, *, final: bool) -> Floats:
        """Take new frames, both float32 (frames, bins), and answer the oldest unanswered ones; all if `final`."""


@dataclass(frozen=True)
class ClassicalEstimate:
    gain: Floats
    power: Floats
    noise: Floats

    def log_energies(self, filters: Floats) -> tuple[Floats, Floats]:
        noise = np.maximum(self.noise @ filters, LEAST_POWER)
        clean = np.maximum((np.square(self.gain) * self.power) @ filters, 0.01 * noise)
        return np.log(clean), uncertainty_variance(self.power @ filters, noise)


@dataclass(frozen=True)
class ClassicalEstimator:
    framing: Framing
    new_rule: Callable[[], GainRule]
    noise: Floats | None = None
    """(bins,), the power of a noise sample; None to track the noise in the recording."""
    live: bool = False

    def new_tracker(self) -> NoiseTracker:
        return NoiseTracker(self.framing.bins, self.framing.hop / self.framing.rate_hz, live=self.live)

    @property
    def lookahead_frames(self) -> int:
        return self.new_rule().lookahead_frames + (self.new_tracker().preview_frames if self.noise is None else 0)

    def stream(self) -> EstimatorStream:
        return _Stream(self)


class _Stream:
    def __init__(self, estimator: ClassicalEstimator) -> None:
        self._sampled_noise = estimator.noise
        self._tracker = estimator.new_tracker()
        self._rule = estimator.new_rule()
        # Frames not yet answered. The noise of the newest may be unknown still.
        self._power: Floats = np.zeros((0, estimator.framing.bins), np.float32)
        self._noise = self._power

    def push(self, spectra: Complexes) -> list[Estimate]:
        power = mean_power(spectra)
        self._power = np.concatenate([self._power, power])
        if self._sampled_noise is None:
            return self._answer(self._tracker.push(power), final=False)
        least = 1e-12 * power.sum(axis=1, keepdims=True) + LEAST_POWER
        return self._answer(np.maximum(self._sampled_noise, least, dtype=np.float32), final=False)

    def flush(self) -> list[Estimate]:
        return self._answer(self._tracker.flush(), final=True)

    def _answer(self, noise: Floats, *, final: bool) -> list[Estimate]:
        gain = self._rule.gains(self._power[len(self._noise) :][: len(noise)], noise, final=final)
        noise, count = np.concatenate([self._noise, noise]), len(gain)
        estimate = ClassicalEstimate(gain, self._power[:count], noise[:count])
        self._power, self._noise = self._power[count:], noise[count:]
        return [estimate] if count else []
