"""Short-time Fourier analysis and synthesis of a stream of samples."""

from dataclasses import dataclass, replace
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

    def at_rate(self, rate_hz: int) -> "Framing":
        """Frames of nearly the same duration at another rate, so that bin k is at nearly the same frequency."""
        if rate_hz == self.rate_hz:
            return self
        overlap = self.length // self.hop
        half_size = _quick_size(self.fft_size / 2 * rate_hz / self.rate_hz)
        hop = self.hop * 2 * half_size // self.fft_size
        return replace(self, rate_hz=rate_hz, length=hop * overlap, hop=hop, fft_size=2 * half_size)


def _quick_size(size: float) -> int:
    """The largest number up to `size` with no prime factor above 11: a frame must not get longer."""
    return next(n for n in range(int(size), 0, -1) if pow(2 * 3 * 5 * 7 * 11, n.bit_length(), n) == 0)


def mean_power(spectra: Complexes) -> Floats:
    """(channels, frames, bins) to (frames, bins). Powers are averaged, since channels out of phase would cancel."""
    power = np.square(np.abs(spectra), dtype=np.float32)
    return np.asarray(power[0] if len(power) == 1 else power.mean(axis=0))


def whole_spectra(samples: Floats, framing: Framing) -> Complexes:
    """A whole (samples, channels) recording to (channels, frames, bins)."""
    analyzer = Analyzer(framing, samples.shape[1])
    return np.concatenate([analyzer.push(samples), analyzer.flush()], axis=1)


def power_spectra(samples: Floats, framing: Framing) -> Floats:
    """A whole (samples, channels) recording to (frames, bins)."""
    return mean_power(whole_spectra(samples, framing))


class Analyzer:
    """Samples in, spectra out."""

    def __init__(self, framing: Framing, channels: int) -> None:
        self._framing = framing
        self._pending: Floats = np.zeros((channels, framing.length - framing.hop), np.float32)
        # NumPy transforms float32 in single precision, eight times as fast, only when it is asked to normalise.
        self._window = framing.window * np.float32(framing.fft_size)

    def push(self, samples: Floats) -> Complexes:
        """(samples, channels) to the (channels, frames, bins) of the frames that they complete."""
        framing = self._framing
        pending = np.concatenate([self._pending, samples.T], axis=1, dtype=np.float32)
        count = (pending.shape[1] - framing.length) // framing.hop + 1
        self._pending = pending[:, count * framing.hop :].copy()
        if count == 0:
            return np.zeros((len(pending), 0, framing.bins), np.complex64)
        pending = np.ascontiguousarray(pending)
        shape, strides = (len(pending), count, framing.length), (pending.strides[0], 4 * framing.hop, 4)
        windowed = np.zeros((len(pending), count, framing.fft_size), np.float32)
        np.multiply(np.ndarray(shape, np.float32, pending, 0, strides), self._window, out=windowed[..., : shape[2]])
        return np.fft.rfft(windowed, norm="forward")

    def flush(self) -> Complexes:
        """The frames that cover what is left, padded with silence."""
        return self.push(np.zeros((self._framing.length - 1, len(self._pending)), np.float32))


class Synthesizer:
    """Spectra in, samples out: the inverse of `Analyzer`, with no delay."""

    def __init__(self, framing: Framing, channels: int) -> None:
        self._framing = framing
        window = framing.window.reshape(-1, framing.hop)
        self._window = window / np.square(window).sum(axis=0)
        self._tail: Floats = np.zeros((channels, len(window) - 1, framing.hop), np.float32)
        self._lead_in = framing.length - framing.hop

    def push(self, spectra: Complexes) -> Floats:
        """(channels, frames, bins) to the (samples, channels) that no later frame adds to."""
        channels, count, _ = spectra.shape
        overlap, hop = self._window.shape
        frames = np.fft.irfft(spectra, self._framing.fft_size)[..., : overlap * hop]
        pieces = frames.reshape(channels, count, overlap, hop) * self._window
        total = np.concatenate([self._tail, pieces[:, :, -1]], axis=1)
        # Oldest frame first, so that sums are rounded alike however the stream is cut.
        for piece in range(overlap - 2, -1, -1):
            total[:, piece : piece + count] += pieces[:, :, piece]
        self._tail = total[:, count:].copy()
        samples = total[:, :count].reshape(channels, -1)[:, self._lead_in :].T
        self._lead_in = max(self._lead_in - count * hop, 0)
        return samples
