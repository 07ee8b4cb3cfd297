"""Following the noise spectrum through a recording, by speech presence probability (Gerkmann and Hendriks 2012)."""

import numpy as np

from sordino.arrays import Floats
from sordino.compiled import kernel

PREVIEW_SECONDS = 2.0
"""How much of a file is heard before its first frame is answered, since it may begin with speech."""
LEAST_POWER = 1e-30
_SPEECH_SNR = 31.62  # The 15 dB that a bin is taken to have when speech is present.
_NOISE_SECONDS = 0.072
_PRESENCE_SECONDS = 0.152
_START_SECONDS = 0.064


class NoiseTracker:
    """Power spectra in, positive noise spectra out, both (frames, bins). Digital silence leaves the estimate as it is.

    With `live`, every frame is answered at once and the first sound is taken for noise. Otherwise the first
    `preview_frames` are held back, and the estimate starts from their quietest stretches.
    """

    def __init__(self, bins: int, hop_seconds: float, *, live: bool = False) -> None:
        self.preview_frames = 0 if live else round(PREVIEW_SECONDS / hop_seconds)
        self._hop_seconds = hop_seconds
        self._held: Floats | None = None if live else np.zeros((0, bins), np.float32)
        self._noise = np.zeros(bins)
        self._presence = np.full(bins, 0.5)
        self._start_frames = max(round(_START_SECONDS / hop_seconds), 1)
        self._frames_heard = 0

    def push(self, power: Floats) -> Floats:
        """The noise in the oldest frames not yet answered."""
        if self._held is None:
            return self._track(power)
        self._held = np.concatenate([self._held, power])
        return self.flush() if len(self._held) > self.preview_frames else power[:0]

    def flush(self) -> Floats:
        """The noise in the frames still held."""
        held, self._held = self._held, None
        if held is None:
            return np.zeros((0, len(self._noise)), np.float32)
        preview = held[: self.preview_frames]
        preview = preview[preview.any(axis=1)]
        span = 2 * self._start_frames
        if len(preview) >= 2 * span:
            means = preview[: len(preview) // span * span].reshape(-1, span, len(self._noise)).mean(axis=1)
            self._noise = 1.5 * np.quantile(means, 0.1, axis=0).astype(np.float64)
            self._frames_heard = self._start_frames
        return self._track(held)

    def _track(self, power: Floats) -> Floats:
        if power.shape[1:] != self._noise.shape:
            raise ValueError(f"power is shaped {power.shape}, not (frames, {len(self._noise)})")
        noise = np.empty(power.shape, np.float32)
        keep_noise, keep_presence = np.exp(-self._hop_seconds / np.array([_NOISE_SECONDS, _PRESENCE_SECONDS]))
        state = (self._noise, self._presence, self._frames_heard, self._start_frames)
        self._frames_heard = _track(np.ascontiguousarray(power, np.float32), *state, keep_noise, keep_presence, noise)
        return noise


@kernel
def _track(
    power: Floats,
    noise: Floats,
    mean_presence: Floats,
    heard: int,
    start_frames: int,
    keep_noise: float,
    keep_presence: float,
    tracked: Floats,
) -> int:
    for t in range(len(power)):
        frame = power[t]
        least = 1e-12 * frame.sum() + LEAST_POWER
        if least > LEAST_POWER:
            heard += 1
            if heard <= start_frames:
                for k in range(len(frame)):
                    noise[k] += (frame[k] - noise[k]) / heard
            else:
                for k in range(len(frame)):
                    exponent = frame[k] / max(noise[k], least) * (_SPEECH_SNR / (1 + _SPEECH_SNR))
                    presence = 1 / (1 + (1 + _SPEECH_SNR) * np.exp(-min(exponent, 40.0)))
                    mean_presence[k] += (1 - keep_presence) * (presence - mean_presence[k])
                    if mean_presence[k] > 0.99:  # or a rise in the noise would pass for speech for ever
                        presence = min(presence, 0.99)
                    noise[k] += (1 - keep_noise) * (1 - presence) * (frame[k] - noise[k])
        for k in range(len(frame)):
            tracked[t, k] = max(noise[k], least)
    return heard
