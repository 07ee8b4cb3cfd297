"""Uncompressed samples as bytes: the body of a WAV file, or a raw stream."""

import io
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import soundfile

from sordino.arrays import Array, Floats
from sordino.audio.samples import MOST_CHANNELS, check_rate, from_float32, quantize
from sordino.errors import UsageError

SAMPLE_BYTES = {"u8": 1, "s16": 2, "s24": 3, "s32": 4, "f32": 4, "f64": 8, "mulaw": 1, "alaw": 1}
SNDFILE_SUBTYPES = {
    "u8": "PCM_U8",
    "s16": "PCM_16",
    "s24": "PCM_24",
    "s32": "PCM_32",
    "f32": "FLOAT",
    "f64": "DOUBLE",
    "mulaw": "ULAW",
    "alaw": "ALAW",
}


@dataclass(frozen=True)
class PcmFormat:
    rate_hz: int
    channels: int = 1
    encoding: str = "s16"
    """A key of SAMPLE_BYTES. For compressed audio, the encoding that holds it once decoded."""
    big_endian: bool = False

    def __post_init__(self) -> None:
        check_rate(self.rate_hz)
        if not 1 <= self.channels <= MOST_CHANNELS:
            raise UsageError(f"{self.channels} channels are not supported; use 1 to {MOST_CHANNELS}")

    @classmethod
    def parse(cls, text: str) -> "PcmFormat":
        """From RATE[,CHANNELS[,ENCODING]], with the encoding named as FFmpeg names it: `8000,1,mulaw`."""
        pattern = rf"(\d+)(?:,(\d+)(?:,({'|'.join(SAMPLE_BYTES)})(le|be)?)?)?"
        if not (match := re.fullmatch(pattern, text.lower().replace(" ", ""))):
            raise UsageError(f"--raw {text}: give RATE[,CHANNELS[,ENCODING]] with one of {', '.join(SAMPLE_BYTES)}")
        return cls(int(match[1]), int(match[2] or 1), match[3] or "s16", match[4] == "be")

    @property
    def frame_bytes(self) -> int:
        return self.channels * SAMPLE_BYTES[self.encoding]

    @property
    def _dtype(self) -> np.dtype[Any]:
        kind = self.encoding[0].replace("s", "i")
        return np.dtype(f"{'>' if self.big_endian else '<'}{kind}{SAMPLE_BYTES[self.encoding]}")

    def decode(self, data: bytes) -> Array:
        """Whole frames to (samples, channels), in the narrowest NumPy type that holds them."""
        if self.encoding.endswith("law"):
            values = _companding_tables(self.encoding)[0][np.frombuffer(data, np.uint8)]
        elif self.encoding == "s24":
            triples = np.frombuffer(data, np.uint8).reshape(-1, 3)
            widened = np.zeros((len(triples), 4), np.uint8)
            widened[:, 1:] = triples[:, ::-1] if self.big_endian else triples
            values = widened.view("<i4")
        else:
            values = np.frombuffer(data, self._dtype)
        return values.reshape(-1, self.channels)

    def encode(self, samples: Floats) -> bytes:
        if self.encoding.endswith("law"):
            linear = from_float32(samples, np.dtype(np.int16))
            return _companding_tables(self.encoding)[1][linear.view(np.uint16)].tobytes()
        if self.encoding == "s24":
            triples = quantize(samples, 24, np.dtype("<i4")).view(np.uint8).reshape(-1, 4)[:, :3]
            return (triples[:, ::-1] if self.big_endian else triples).tobytes()
        return from_float32(samples, self._dtype).tobytes()


@cache
def _companding_tables(encoding: str) -> tuple[Array, Array]:
    """G.711 code to int16, and int16 (viewed as unsigned) to code, both as libsndfile has them."""
    raw = {"samplerate": 8000, "format": "RAW", "subtype": SNDFILE_SUBTYPES[encoding]}
    linear, _ = soundfile.read(io.BytesIO(bytes(range(256))), dtype="int16", channels=1, **raw)
    codes = io.BytesIO()
    soundfile.write(codes, np.arange(65536, dtype=np.uint16).view(np.int16).clip(-32767), **raw)
    return linear, np.frombuffer(codes.getvalue(), np.uint8)
