"""The seam between estimators and their users: noisy spectra in; a gain and its uncertainty out."""

from typing import Protocol

from sordino.arrays import Array, Complexes, Floats
from sordino.dsp.stft import Framing


class Estimate(Protocol):
    """What an estimator concludes about a run of frames."""

    @property
    def gain(self) -> Array:
        """(frames, bins), real or complex: every channel's spectrum is multiplied by it."""

    def log_energies(self, filters: Floats) -> tuple[Floats, Floats]:
        """Mean and variance, each (frames, filters), of the clean speech's natural-log energy in each filter.

        `filters` is any bank of weights on the power spectrum, shaped (bins, filters). Both results are finite.
        """


class EstimatorStream(Protocol):
    """One recording's state. Over all calls, each frame pushed is answered exactly once, in order."""

    def push(self, spectra: Complexes) -> list[Estimate]:
        """Take (channels, frames, bins), perhaps no frames, and return the estimates that are now final."""

    def flush(self) -> list[Estimate]:
        """End the recording and return the remaining estimates."""


class Estimator(Protocol):
    """An immutable model, safe to share between threads."""

    @property
    def framing(self) -> Framing: ...

    @property
    def lookahead_frames(self) -> int:
        """The most frames that a stream holds back; 0 if it is causal."""

    def stream(self) -> EstimatorStream: ...
