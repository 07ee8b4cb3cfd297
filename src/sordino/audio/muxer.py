"""Writing through FFmpeg: compressed sound, beside the source's picture, cover, chapters and other tracks."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from av.container import InputContainer, OutputContainer

from sordino.arrays import Floats
from sordino.audio.demuxer import main_track, reopened, tags_of
from sordino.audio.formats import SOUND_SUFFIXES
from sordino.audio.samples import quantize
from sordino.audio.source import AudioSource
from sordino.errors import SordinoError

_ENCODERS = {"mp3": "libmp3lame", "opus": "libopus"}
_LOSSLESS = ("flac", "alac", "wavpack", "pcm")
_COVER_MUXERS = ("mp3", "flac", "mp4")
_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "4.0", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}


def write_container(
    path: Path, partial: Path, blocks: Iterable[Floats], like: AudioSource, muxer: str, codec: str
) -> None:
    """Write to `partial` what is to become `path`."""
    try:
        with ExitStack() as stack:
            # Bit-exact leaves out random identifiers, so that the same input gives the same bytes.
            # An MP4 clock that ticks in samples states the exact length.
            options = {"fflags": "+bitexact", "movie_timescale": str(like.rate_hz)}
            output = stack.enter_context(av.open(str(partial.absolute()), "w", muxer, container_options=options))
            original = stack.enter_context(reopened(like))
            keeps_picture = path.suffix.lower() not in SOUND_SUFFIXES
            track, copies = _add_streams(output, original, like, codec, keeps_picture=keeps_picture)
            start_seconds = like.start_seconds if keeps_picture and copies else 0.0
            packets = _copied_packets(original, copies)
            waiting = next(packets, None)
            position = round(start_seconds * like.rate_hz)
            output.start_encoding()
            # Bare AAC cannot say that its first packet is only the encoder's delay, and the source has had one already.
            drops_delay = muxer == "adts" and like.container == "aac"
            for block in _never_empty(blocks, like.channels):
                encoded = track.encode(_frame(block, position, like, track, lossless=codec in _LOSSLESS))
                output.mux([packet for packet in encoded if not (drops_delay and (packet.pts or 0) < 0)])
                position += len(block)
                while waiting is not None and _seconds(waiting) <= position / like.rate_hz:
                    output.mux(waiting)
                    waiting = next(packets, None)
            # A last MP3 packet that is all padding would hide the padding of the one before it.
            drops_padding = codec == "mp3" and position > track.frame_size
            output.mux([packet for packet in track.encode(None) if packet.duration or not drops_padding])
            while waiting is not None:
                output.mux(waiting)
                waiting = next(packets, None)
    except (av.FFmpegError, ValueError) as error:
        if isinstance(error, OSError | SordinoError):
            raise
        raise SordinoError(
            f"{path}: this format cannot hold {like.channels} channels at {like.rate_hz} Hz"
            f" with the source's other tracks ({getattr(error, 'strerror', error)}); write .wav or .mkv"
        ) from error


def _never_empty(blocks: Iterable[Floats], channels: int) -> Iterator[Floats]:
    """The blocks that have samples, or else one silent sample: a file with no packets cannot be opened."""
    filled = (block for block in blocks if len(block))
    yield next(filled, np.zeros((1, channels), np.float32))
    yield from filled


def _add_streams(
    output: OutputContainer, original: InputContainer | None, like: AudioSource, codec: str, *, keeps_picture: bool
) -> tuple[av.AudioStream, dict[int, Any]]:
    """The cleaned track, and the copies of other streams by their index in the original, in the original's order."""
    if original is None:
        return _add_track(output, like, codec, None), {}
    output.metadata.update(tags_of(original))
    output.set_chapters(original.chapters())
    cleaned = main_track(original)
    same_container = output.format.name in original.format.name.split(",")
    copies: dict[int, Any] = {}
    added: av.stream.Stream
    for stream in original.streams:
        is_cover = stream.disposition & av.stream.Disposition.attached_pic
        if stream is cleaned:
            added = track = _add_track(output, like, codec, cleaned)
        elif (
            output.format.name in _COVER_MUXERS
            if is_cover
            else (stream.type == "video" and keeps_picture)
            or (stream.type in ("audio", "subtitle") and same_container and stream.codec_context is not None)
        ):
            added = copies[stream.index] = output.add_stream_from_template(stream, opaque=True)
            if output.format.name in ("mp4", "mov") and stream.codec_context.codec_tag == "hvc1":
                added.codec_context.codec_tag = "hvc1"  # Apple's players refuse FFmpeg's default.
        else:
            continue
        added.disposition = stream.disposition
        if same_container:
            added.metadata.update(
                {k: v for k, v in stream.metadata.items() if k.lower() not in ("encoder", "duration")}
            )
    return track, copies


def _add_track(output: OutputContainer, like: AudioSource, codec: str, source: av.AudioStream | None) -> av.AudioStream:
    deep = like.pcm.encoding in ("s24", "s32", "f32", "f64")
    encoder = av.Codec(("pcm_s24le" if deep else "pcm_s16le") if codec == "pcm" else _ENCODERS.get(codec, codec), "w")
    rates_hz = encoder.audio_rates or [like.rate_hz]
    rate_hz = min((rate for rate in rates_hz if rate >= like.rate_hz), default=max(rates_hz))
    layout = _LAYOUTS.get(like.channels, f"{like.channels} channels")
    if source is not None and like.codec == codec != "opus" and "channels" not in source.layout.name:
        layout = source.layout.name if source.channels == like.channels else layout
    track = cast(av.AudioStream, output.add_stream(encoder.name, rate_hz, layout=layout))
    track.codec_context.thread_count = 1
    track.codec_context.time_base = Fraction(1, rate_hz)
    formats = list(encoder.audio_formats or ())
    wanted = ("s32" if deep else "s16") if codec in _LOSSLESS else "flt"
    track.format = next((form for form in formats if form.packed.name == wanted), formats[0])
    if codec not in _LOSSLESS:
        # Enough for speech to be transparent; a source in the same codec keeps its own rate, unless that
        # is so low that a second encoding would be heard.
        generous = like.channels * (32_000 if rate_hz < 16_000 else 64_000 if rate_hz < 32_000 else 96_000)
        stated = source.bit_rate if source is not None and like.codec == codec else None
        track.bit_rate = max(stated, generous // 2) if stated else generous * 2 // 3 if codec == "opus" else generous
    return track


def _frame(block: Floats, position: int, like: AudioSource, track: av.AudioStream, *, lossless: bool) -> av.AudioFrame:
    form = track.format.packed.name if lossless else "flt"
    if form == "s32":
        values = quantize(block, 24, np.dtype(np.int32)) << 8
    else:
        values = quantize(block, 16, np.dtype(np.int16)) if form == "s16" else np.ascontiguousarray(block, np.float32)
    frame = av.AudioFrame.from_ndarray(values.reshape(1, -1), form, track.layout.name)
    frame.rate, frame.time_base, frame.pts = like.rate_hz, Fraction(1, like.rate_hz), position
    return frame


def _copied_packets(original: InputContainer | None, copies: dict[int, Any]) -> Iterator[Any]:
    if original is not None and copies:
        for packet in original.demux(*(original.streams[index] for index in copies)):
            if packet.size:
                packet.stream = copies[packet.stream.index]
                yield packet


def _seconds(packet: Any) -> float:
    return float((packet.dts or packet.pts or 0) * packet.time_base)
