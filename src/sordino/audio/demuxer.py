"""Reading through FFmpeg: MP3, M4A, WebM, the sound of a video, and the rest that libsndfile lacks."""

import io
import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from sordino.arrays import Array
from sordino.audio.pcm import PcmFormat
from sordino.audio.source import BLOCK_VALUES, AudioFault, AudioSource, cut_short

# Playlists and scripts are left out: a recording must not make FFmpeg open other files or addresses.
_DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,gsm,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,"
    "nistsphere,nut,ogg,rm,shn,tta,voc,w64,wav,wv"
)
_LOSSLESS_ENCODINGS = {"u8": "u8", "s32": "s24"}
_TAG_SIGNATURES = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")
_SLACK_SECONDS = 0.15
"""How far timestamps and stated durations may be from the samples: codecs add and drop a few frames."""
_LONGEST_GAP_SECONDS = 600


class _Rejoined(io.RawIOBase):
    """A pipe with the bytes that were read to identify it put back in front."""

    def __init__(self, start: bytes, rest: io.BufferedReader) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return self._start.read(size) or self._rest.read1(size)


def open_input(file: Path | io.RawIOBase) -> InputContainer:
    name = str(file.absolute()) if isinstance(file, Path) else file
    return av.open(name, "r", options={"format_whitelist": _DEMUXERS}, metadata_errors="replace")


def main_track(container: InputContainer) -> av.AudioStream:
    """The track that a player would choose."""
    tracks = [track for track in container.streams.audio if track.codec_context] or list(container.streams.audio)
    return next((track for track in tracks if track.disposition & av.stream.Disposition.default), tracks[0])


@contextmanager
def reopened(source: AudioSource) -> Iterator[InputContainer | None]:
    """The source's file, to copy from. None for a pipe, and for the few layouts that only the other readers know."""
    with ExitStack() as stack:
        container = None
        if not source.is_pipe and source.container != "raw":
            with suppress(av.FFmpegError):
                container = stack.enter_context(open_input(source.path))
        yield container if container and container.streams.audio else None


def tags_of(container: InputContainer) -> dict[str, str]:
    """Under FFmpeg's names, in lower case."""
    # Ogg keeps its tags with the stream.
    tags = container.metadata | (main_track(container).metadata if container.format.name == "ogg" else {})
    about_the_encoding = ("encoder", "major_brand", "minor_version", "compatible_brands", "itunsmpb")
    return {name.lower(): value for name, value in tags.items() if name.lower() not in about_the_encoding}


def open_container(path: Path, stack: ExitStack, pipe: tuple[bytes, io.BufferedReader] | None) -> AudioSource:
    try:
        container = stack.enter_context(open_input(_Rejoined(*pipe) if pipe else path))
    except av.FFmpegError as error:
        remedy = "send WAV, or describe raw samples with --raw" if pipe else "check that it plays, or convert it to WAV"
        raise AudioFault(f"not audio in a known format, or truncated or damaged; {remedy}") from error
    if not container.streams.audio:
        raise AudioFault("it has no sound track; choose a file with sound")
    track = main_track(container)
    if track.codec_context is None:
        raise AudioFault("its sound is in an unknown codec; convert it to WAV")
    frames = _decode(container, track)
    first = next(frames, None)
    rate_hz, channels = (first.rate, first.layout.nb_channels) if first else (track.rate, track.channels)
    codec = track.codec_context.codec.canonical_name
    encoding = _LOSSLESS_ENCODINGS.get(first.format.packed.name, "s16") if first else "s16"
    pcm = PcmFormat(rate_hz, channels, encoding)
    seconds, reliable = _stated_seconds(container, track)
    length = None if seconds is None else round(seconds * rate_hz)
    blocks = _gather(itertools.chain([first] if first else [], frames), pcm, 0 if pipe else BLOCK_VALUES)
    if length is not None and reliable:
        blocks = _hold_to_length(blocks, length, rate_hz, trim=codec == "aac" and "mov" in container.format.name)
    source = AudioSource(path, pcm, container.format.name, blocks, length, codec=codec, is_pipe=pipe is not None)
    source.start_seconds = (first and first.time) or 0.0
    return source


def _stated_seconds(container: InputContainer, track: av.AudioStream) -> tuple[float | None, bool]:
    """The duration, and whether the file states it; otherwise FFmpeg has guessed it from the bit rate."""
    name = container.format.name
    start_seconds = float((track.start_time or 0) * (track.time_base or 0))
    if "matroska" in name and (clock := track.metadata.get("DURATION", "").split(":"))[1:]:
        try:
            return sum(float(part) * 60**power for power, part in enumerate(clock[::-1])) - start_seconds, True
        except ValueError:
            return None, False
    if track.duration and track.time_base:
        has_gapless_header = name == "mp3" and start_seconds > 0
        return float(track.duration * track.time_base), has_gapless_header or "mov" in name or name in ("flac", "wv")
    if container.duration:
        return container.duration / av.time_base - start_seconds, "matroska" in name and len(container.streams) == 1
    return None, False


def _decode(container: InputContainer, track: av.AudioStream) -> Iterator[av.AudioFrame]:
    track.codec_context.thread_count = 1
    seconds, bad_packets = 0.0, 0
    try:
        for packet in container.demux(track):
            try:
                frames = track.decode(packet)
            except av.InvalidDataError:
                bad_packets += not bytes(packet).lstrip(b"\0").startswith(_TAG_SIGNATURES)
                continue
            for frame in frames:
                # A stream cut from a broadcast begins and ends with part of a packet; one in the middle is damage.
                if bad_packets > (0 if seconds else 2):
                    raise _damaged(seconds)
                seconds, bad_packets = seconds + frame.samples / frame.rate, 0
                yield frame
    except av.FFmpegError as error:
        raise _damaged(seconds) from error
    if bad_packets > (1 if seconds else 0):
        raise _damaged(seconds)


def _damaged(seconds: float) -> AudioFault:
    return AudioFault(f"damaged: the sound cannot be decoded at {seconds:.1f} s; copy it again, or convert it to WAV")


def _gather(frames: Iterator[av.AudioFrame], pcm: PcmFormat, least_values: int) -> Iterator[Array]:
    pieces: list[Array] = []
    values = 0
    for piece in _on_the_clock(frames, pcm):
        pieces.append(piece)
        values += piece.size
        if values >= least_values:
            yield np.concatenate(pieces)
            pieces, values = [], 0
    if pieces:
        yield np.concatenate(pieces)


def _on_the_clock(frames: Iterator[av.AudioFrame], pcm: PcmFormat) -> Iterator[Array]:
    """Samples at the first frame's rate and layout, with silence where timestamps skip, so a picture stays in sync."""
    layout, due_seconds = None, None
    for _, run in itertools.groupby(frames, lambda frame: (frame.rate, frame.layout.name, frame.format.name)):
        resampler = None
        for frame in itertools.chain(run, [None]):
            if frame is not None:
                layout = layout or frame.layout
                resampler = resampler or av.AudioResampler("flt", layout, pcm.rate_hz)
                if frame.time is not None:
                    gap_seconds = 0.0 if due_seconds is None else frame.time - due_seconds
                    if _SLACK_SECONDS / 3 < gap_seconds < _LONGEST_GAP_SECONDS:
                        yield from _silence(round(gap_seconds * pcm.rate_hz), pcm.channels)
                    if due_seconds is None or abs(gap_seconds) > _SLACK_SECONDS / 3:
                        due_seconds = frame.time
                    due_seconds += frame.samples / frame.rate
            for converted in resampler.resample(frame) if resampler else ():
                yield converted.to_ndarray().reshape(-1, pcm.channels)


def _silence(length: int, channels: int) -> Iterator[Array]:
    step = BLOCK_VALUES // channels
    return (np.zeros((min(step, length - start), channels), np.float32) for start in range(0, length, step))


def _hold_to_length(blocks: Iterator[Array], length: int, rate_hz: int, *, trim: bool) -> Iterator[Array]:
    """Refuse a recording that ends early. With `trim`, drop the padding that fills the last packet."""
    done = 0
    surplus: list[Array] = []
    for block in blocks:
        wanted = max(length - done, 0) if trim else len(block)
        done += len(block)
        yield block[:wanted]
        surplus.append(block[wanted:].copy())
        if not 0 < done - length < 2048:  # more than a packet is sound, not padding
            yield from (piece for piece in surplus if len(piece))
            surplus = []
    if done < length - _SLACK_SECONDS * rate_hz - 2048:
        raise cut_short(done, length, rate_hz)
