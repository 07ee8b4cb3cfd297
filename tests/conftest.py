import signal
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import soundfile as sf

from sordino.cli.app import main

# A run in the background starts with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

DATA = Path(__file__).parent / "data"


class Sentence(NamedTuple):
    path: Path
    text: str
    samples: np.ndarray


@pytest.fixture(scope="session")
def sentences():
    """Eight clean synthetic sentences: 16 kHz, float32, with 0.25 s of digital silence at each end."""
    rows = [line.split("\t") for line in (DATA / "manifest.tsv").read_text().splitlines()[1:]]
    return [Sentence(DATA / name, text, sf.read(DATA / name, dtype="float32")[0]) for name, text, _ in rows]


@pytest.fixture
def run(capsys):
    """Run the command in this process; gives (exit status, standard output, standard error)."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run
