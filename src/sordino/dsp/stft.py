"""Short-time Fourier analysis and synthesis of a stream of samples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from sordino.arrays import Complexes, Floats


@dataclass(frozen=True)
class Framing:
    """How audio is cut into frames. Frame t ends with sample (t + 1) * hop - 1, so the first begin in silence."""

    rate_hz: int
    length: int
    """Samples in a frame; a multiple of `hop`."""
    hop: int
    fft_size: int
    shape: Literal["root-hann", "hamming"]

    @property
    def bins(self) -> int:
        return self.fft_size // 2 + 1

    @cached_property
    def window(self) -> Floats:
        """(length,), periodic, with unit energy: white noise of variance v has mean power v in every bin."""
        cosine = np.cos(2 * np.pi * np.arange(self.length) / self.length)
        window = np.sqrt(0.5 - 0.5 * cosine) if self.shape == "root-hann" else 0.54 - 0.46 * cosine
        return np.asarray(window / np.linalg.norm(window), np.float32)

    def centre_seconds(self, frames: Floats) -> Floats:
        """The time at the middle of each of these frame numbers."""
        return ((frames + 1) * self.hop - self.length / 2) / self.rate_hz


class Analyzer:
    """Samples in, spectra out."""

    def __init__(self, framing: Framing, channels: int) -> None:
        self._framing = framing
        self._pending: Floats = np.zeros((channels, framing.length - framing.hop), np.float32)

    def push(self, samples: Floats) -> Complexes:
        """(samples, channels) to the (channels, frames, bins) of the frames that they complete."""
        framing = self._framing
        pending = np.concatenate([self._pending, samples.T], axis=1, dtype=np.float32)
        count = (pending.shape[1] - framing.length) // framing.hop + 1
        self._pending = pending[:, count * framing.hop :].copy()
        if count == 0:
            return np.zeros((len(pending), 0, framing.bins), np.complex64)
        frames = np.lib.stride_tricks.sliding_window_view(pending, framing.length, axis=1)[:, :: framing.hop]
        return np.fft.rfft(frames * framing.window, framing.fft_size)

    def flush(self) -> Complexes:
        """The frames that cover what is left, padded with silence."""
        return self.push(np.zeros((self._framing.length - 1, len(self._pending)), np.float32))
