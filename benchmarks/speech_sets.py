"""What the recognition benchmarks share: transcribed audio, error counts and a small parameter search."""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sordino.audio.reader import read_mono
from sordino.cores import confine_libraries
from sordino.evaluation.corpus import read_corpus
from sordino.evaluation.word_errors import word_errors
from sordino.recognition.language.text import spoken_words


class Said(NamedTuple):
    samples: np.ndarray
    words: list[str]
    speaker: str


def data_parser(description):
    confine_libraries()
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--every", type=int, default=1, help="use every Nth utterance")
    return parser


def load(utterances, rate=16000):
    return [Said(read_mono(u.path, rate), spoken_words(u.text), u.speaker or u.name.split("-")[0]) for u in utterances]


def read_set(data, name, every=1, rate=16000):
    return load(read_corpus(data / "speech" / name)[::every], rate)


def seconds_of(utterances, rate=16000):
    return sum(len(said.samples) for said in utterances) / rate


def error_counts(utterances, texts):
    return [word_errors(said.words, spoken_words(text)).errors for said, text in zip(utterances, texts, strict=True)]


def error_rate(utterances, texts):
    """In per cent."""
    return 100 * sum(error_counts(utterances, texts)) / sum(len(said.words) for said in utterances)


def descend(cost, ladders, start):
    """Walk each parameter in turn along its ladder of values while `cost` falls. Gives the best and its cost."""
    known = {}

    def cost_at(point):
        key = tuple(point.values())
        if key not in known:
            known[key] = cost(**point)
        return known[key]

    best = dict(start)
    for name, ladder in ladders.items():
        for direction in (1, -1):
            while 0 <= (rung := ladder.index(best[name]) + direction) < len(ladder):
                if cost_at(best | {name: ladder[rung]}) >= cost_at(best):
                    break
                best[name] = ladder[rung]
    return best, cost_at(best)
