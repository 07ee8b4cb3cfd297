"""Small random language models, and a literal back-off scorer to check them with."""

import itertools
import math

import numpy as np

from sordino.recognition.language.ngrams import Ngrams, Table


def random_entries(random, words, order=3):
    """{n-gram: (log probability, back-off)}, with gaps: an n-gram may lack its history or its suffix."""
    entries = {(word,): (-random.uniform(0.5, 3), -random.uniform(0, 1)) for word in ["<s>", "</s>", *words]}
    for length in range(2, order + 1):
        for ngram in itertools.product(["<s>", *words], *[words] * (length - 2), [*words, "</s>"]):
            if random.random() < 0.3:
                entries[ngram] = (-random.uniform(0.1, 4), random.uniform(-1, 0.3) if length < order else 0)
    return entries


def as_ngrams(entries):
    words = [ngram[0] for ngram in entries if len(ngram) == 1]
    tables = []
    for length in range(1, max(map(len, entries)) + 1):
        rows = [ngram for ngram in entries if len(ngram) == length]
        ids = np.array([[words.index(word) for word in row] for row in rows], np.int32).reshape(-1, length)
        tables.append(Table(ids, *np.array([entries[row] for row in rows]).reshape(-1, 2).T))
    return Ngrams(words, tables)


def literal_score(entries, ngram):
    if ngram in entries or len(ngram) == 1:
        return entries.get(ngram, (-math.inf,))[0]
    return entries.get(ngram[:-1], (0, 0))[1] + literal_score(entries, ngram[1:])


def literal_sentence(entries, words):
    padded = ("<s>", *words, "</s>")
    return [literal_score(entries, padded[: end + 1]) for end in range(1, len(padded))]


def damaged(data, random):
    """A copy that is cut short, or has a few bytes changed, mostly where headers are."""
    if random.random() < 0.25:
        return data[: random.integers(len(data))]
    copy = bytearray(data)
    for _ in range(random.integers(1, 4)):
        copy[random.integers(min(len(data), random.choice([64, 1500, len(data)])))] = random.choice(
            [0, 255, 127, random.integers(256)]
        )
    return bytes(copy)
