import io
import os
import select
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile as sf

import sordino
from sordino.audio import wav
from sordino.audio.pcm import PcmFormat
from sordino.audio.writer import write_audio
from sordino.cli.app import main

SAMPLES = (3000 * np.random.default_rng(0).standard_normal(16000)).astype(np.int16)
OPEN_HEADER = wav.build_header(PcmFormat(16000), None, 0, b"", may_grow=False)


class Trickle(io.RawIOBase):
    """A pipe that gives an odd number of bytes at a time."""

    def __init__(self, data):
        self._data = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self._data.readinto(memoryview(buffer)[:333])


@pytest.fixture
def pipe(monkeypatch, capsysbinary):
    def pipe(data, *options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Trickle(data))))
        with pytest.raises(SystemExit) as stop:
            main(["enhance", "-", *options])
        return stop.value.code, *capsysbinary.readouterr()

    return pipe


def test_live_output_keeps_up_with_an_open_pipe():
    command = [sys.executable, "-m", "sordino", "enhance", "-", "-o", "-", "--live"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(OPEN_HEADER)
        received = b""
        for sent in range(320, len(SAMPLES) + 1, 320):
            process.stdin.write(SAMPLES[sent - 320 : sent].tobytes())
            while len(received.partition(b"data")[2]) < 4 + 2 * (sent - 512):
                assert select.select([process.stdout], [], [], 30)[0], "the output fell more than 32 ms behind"
                received += (data := os.read(process.stdout.fileno(), 65536))
                assert data
        received += process.communicate()[0]
    assert process.returncode == 0
    np.testing.assert_allclose(
        sf.read(io.BytesIO(received), dtype="int16")[0], sordino.enhance(SAMPLES, 16000, live=True), atol=1
    )


def test_ctrl_c_keeps_a_live_recording(tmp_path):
    command = [sys.executable, "-m", "sordino", "enhance", "-", "-o", tmp_path / "out.wav", "--live"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(OPEN_HEADER + SAMPLES.tobytes())
        while process.poll() is None and not any(path.stat().st_size > 30000 for path in tmp_path.iterdir()):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert sf.info(tmp_path / "out.wav").frames == len(SAMPLES)


@pytest.mark.parametrize(
    ("encoding", "subtype", "endian"),
    [("s16le", "PCM_16", "LITTLE"), ("s24be", "PCM_24", "BIG"), ("mulaw", "ULAW", "FILE")],
)
def test_raw_samples_come_out_as_they_went_in(pipe, encoding, subtype, endian):
    raw = {"samplerate": 8000, "format": "RAW", "subtype": subtype, "endian": endian}
    sf.write(data := io.BytesIO(), SAMPLES.reshape(-1, 2), **raw)
    status, output, _ = pipe(data.getvalue(), "--raw", f"8000,2,{encoding}", "--method", "lsa")
    before, after = (sf.read(io.BytesIO(stream), channels=2, **raw)[0] for stream in (data.getvalue(), output))
    assert status == 0
    np.testing.assert_allclose(after, sordino.enhance(before, 8000, "lsa"), atol=1e-4 if subtype != "ULAW" else 4e-3)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".ogg"])
def test_any_streamable_format_comes_out_as_wav(pipe, tmp_path, suffix):
    write_audio(tmp_path / f"in{suffix}", SAMPLES / np.float32(32768), 16000)
    status, output, _ = pipe((tmp_path / f"in{suffix}").read_bytes())
    assert status == 0
    assert len(sf.read(io.BytesIO(output))[0]) == pytest.approx(len(SAMPLES), abs=0 if suffix != ".mp3" else 1152)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", b"empty"),
        (bytes(9000), b"--raw"),
        (wav.build_header(PcmFormat(8000), 9000, 0, b"", may_grow=False), b"truncated"),
    ],
    ids=["empty", "headerless", "truncated"],
)
def test_a_bad_stream_is_refused(pipe, tmp_path, data, cause):
    status, _, message = pipe(data, "-o", str(tmp_path / "out.wav"))
    assert status == 1
    assert message.startswith(b"sordino: standard input: ")
    assert cause in message
    assert not list(tmp_path.iterdir())
