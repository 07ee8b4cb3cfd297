"""Word errors, one-thread speed and peak memory of our recognizers and the peers, side by side.

    python -m benchmarks.recognition DATA --systems sphinx sphinx:method=swv pocketsphinx wav2vec2 whisper=FOLDER

A system is a peer, or a --model with any of Recognizer's options after colons. Each runs in a process of its own.
Speed is seconds of audio for each second of processor time, after loading and a warm-up. The set `long` is dev-noisy
as one recording. Whisper needs `pip install faster-whisper` and a FOLDER from `ct2-transformers-converter`.
"""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.recognition_peers import pocketsphinx, whisper
from benchmarks.speech_sets import Said, data_parser, error_rate, read_set, seconds_of


def load_transcriber(name):
    """A function from 16 kHz samples to text."""
    if name == "pocketsphinx":
        return pocketsphinx()
    if name.startswith("whisper="):
        return whisper(name.removeprefix("whisper="))
    from sordino import Recognizer

    model, *settings = name.split(":")
    options = {
        key: float(value) if value.lstrip("-")[0].isdigit() else value
        for key, value in (s.split("=") for s in settings)
    }
    recognizer = Recognizer(model, jobs=1, **options)
    return lambda samples: recognizer.transcribe(samples, 16000).text


def measure(name, data, sets, every):
    transcribe, cells = load_transcriber(name), []
    for set_name in sets:
        utterances = read_set(data, "dev-noisy" if set_name == "long" else set_name, every)
        transcribe(utterances[0].samples)
        if set_name == "long":
            words = [word for said in utterances for word in said.words]
            utterances = [Said(np.concatenate([said.samples for said in utterances]), words, "")]
        start = time.process_time()
        texts = [transcribe(said.samples) for said in utterances]
        speed = seconds_of(utterances) / (time.process_time() - start)
        cells += [f"{error_rate(utterances, texts):.1f}", f"{speed:.1f}"]
    peak_kb = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return [*cells, f"{int(peak_kb) / 1024:.0f}"]


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--systems", nargs="+", default=["wav2vec2", "sphinx", "pocketsphinx"])
    parser.add_argument("--sets", nargs="+", default=["dev", "dev-noisy"])
    arguments = parser.parse_args()
    header = [
        "system",
        *(f"{name}: {what}" for name in arguments.sets for what in ("errors, %", "x real time")),
        "peak MB",
    ]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for name in arguments.systems:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            cells = pool.submit(measure, name, arguments.data, arguments.sets, arguments.every).result()
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
