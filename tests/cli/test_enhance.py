import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf

import sordino

NOISE = 0.1 * np.random.default_rng(0).standard_normal((9000, 2))


@pytest.fixture(autouse=True)
def recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sf.write("in.wav", NOISE, 22050, "PCM_24")


def names(folder="."):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ((), {}),
        (("--live", "--max-reduction", 9), {"live": True, "max_reduction": 9}),
        (
            ("--method", "sqwf", "--variant", "paper", "--candidates", 4),
            {"method": "sqwf", "variant": "paper", "candidates": 4},
        ),
        (
            ("--method", "iwf", "--constraints", "--noise", "in.wav"),
            {"method": "iwf", "constraints": True, "noise": "in.wav"},
        ),
    ],
)
def test_the_command_equals_the_library(run, arguments, options):
    assert run("enhance", "in.wav", *arguments) == (0, "", "")
    assert sf.info("in.clean.wav").subtype == "PCM_24"
    np.testing.assert_allclose(sf.read("in.clean.wav")[0], sordino.enhance(*sf.read("in.wav"), **options), atol=1e-6)


def test_nothing_is_overwritten_unasked_and_the_input_never(run):
    original = Path("in.wav").read_bytes()
    Path("out.wav").write_text("precious")
    Path("link.wav").symlink_to("in.wav")
    os.link("in.wav", "hard.wav")
    assert run("enhance", "in.wav", "-o", "out.wav")[0] == 1
    assert Path("out.wav").read_text() == "precious"
    for output in ("in.wav", "./", "link.wav", "hard.wav"):
        assert run("enhance", "in.wav", "-o", output, "--overwrite")[0] == 2
    assert Path("in.wav").read_bytes() == original
    assert run("enhance", "in.wav", "-o", "out.wav", "--overwrite")[0] == 0
    assert sf.info("out.wav").frames == len(NOISE)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (("missing.wav",), 1, "missing.wav: No such file"),
        (("cut.flac",), 1, "cut.flac: truncated"),
        (("in.wav", "--model", "cut.flac"), 1, "cut.flac"),
        (("in.wav", "--noise", "missing.wav"), 1, "missing.wav"),
        (("in.wav", "-o", "in.wav/out.wav"), 1, "cannot be written"),
        (("in.wav", "-o", "x" * 300 + ".wav"), 1, "too long"),
        (("in.wav", "-o", "out.xyz"), 2, "not a format"),
        (("in.wav", "--method", "magic"), 2, "no method"),
        (("in.wav", "--jobs", 0), 2, "1 or more"),
        (("in.wav", "--raw", "fast"), 2, "RATE"),
        (("in.wav", "cut.flac", "-o", "-"), 2, "one recording"),
        (("in.wav", "-"), 2, "alone"),
    ],
)
def test_a_failure_is_one_line_and_leaves_nothing(run, arguments, status, cause):
    sf.write("cut.flac", np.tile(NOISE, (20, 1)), 16000)
    os.truncate("cut.flac", Path("cut.flac").stat().st_size - 1000)
    result = run("enhance", *arguments)
    assert result[:2] == (status, "")
    assert cause in result[2]
    assert result[2].count("\n") == 1
    assert names() == ["cut.flac", "in.wav"]


def test_a_folder_is_mirrored_past_a_bad_file_and_resumed(run):
    Path("calls/día 1").mkdir(parents=True)
    for name in ("a.WAV", "día 1/b.c.flac", "old.clean.wav", "._a.wav"):
        sf.write(f"calls/{name}", NOISE, 8000)
    for name in ("notes.txt", "bad.mp3"):
        Path("calls", name).write_text("not audio")
    status, _, message = run("enhance", "calls", "-o", "calls/out", "-j", 2)
    assert status == 1
    assert message.endswith("2 done, 1 failed: calls/bad.mp3\n")
    Path("calls/bad.mp3").unlink()
    status, _, message = run("enhance", "calls", "-o", "calls/out")
    assert status == 0
    assert "0 done, 2 skipped" in message
    assert names("calls/out") == ["a.WAV", "día 1/b.c.flac"]


def test_a_name_that_is_not_utf_8(run):
    for suffix, output in ((".flac", ".mp3"), (".mp3", ".ogg")):
        sf.write(f"in{suffix}", NOISE, 16000)
        name = os.fsdecode(b"caf\xe9")
        Path(f"in{suffix}").rename(name + suffix)
        assert run("enhance", name + suffix, "-o", f"{name}/{name}{output}")[0] == 0


def test_a_read_only_installation_works(tmp_path):
    package = shutil.copytree(
        Path(sordino.__file__).parent, "site/sordino", ignore=shutil.ignore_patterns("__pycache__")
    )
    for module in Path(package).rglob("__init__.py"):
        module.with_name("__pycache__").touch()  # A file in the cache's place stops even the superuser.
    nowhere = str(tmp_path / "in.wav/home")
    environment = os.environ | {"PYTHONPATH": "site", "HOME": nowhere, "XDG_CACHE_HOME": nowhere, "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, "-m", "sordino", "enhance", "in.wav", "--method", "subtraction"]
    subprocess.run(command, env=environment, check=True)
    assert sf.info("in.clean.wav").frames == len(NOISE)
