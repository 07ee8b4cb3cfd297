"""Word errors by kind, from the cheapest alignment of what was heard with what was said."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sordino.arrays import Bools, Ints
from sordino.compiled import kernel


class WordErrors(NamedTuple):
    words: int
    """The number said."""
    substitutions: int
    deletions: int
    insertions: int
    correct: Bools
    """(words heard,)"""

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions


def word_errors(said: Sequence[str], heard: Sequence[str]) -> WordErrors:
    """Compare two lists of words exactly; `spoken_words` makes such lists from text."""
    ids = np.unique(np.array([*said, *heard], dtype=object), return_inverse=True)[1].astype(np.int64)
    correct = np.zeros(len(heard), np.bool_)
    substitutions = _align(ids[: len(said)], ids[len(said) :], correct)
    paired = int(correct.sum()) + substitutions
    return WordErrors(len(said), substitutions, len(said) - paired, len(heard) - paired, correct)


@kernel
def _align(said: Ints, heard: Ints, correct: Bools) -> int:
    """Levenshtein alignment: marks `correct` and returns the number of substitutions."""
    pair, delete, insert = 0, 1, 2
    moves = np.empty((len(said), len(heard)), np.uint8)
    costs = np.arange(len(heard) + 1)
    for i in range(len(said)):
        diagonal = costs[0]
        costs[0] = i + 1
        for j in range(len(heard)):
            best, moves[i, j] = diagonal + (said[i] != heard[j]), pair
            diagonal = costs[j + 1]
            if diagonal + 1 < best:
                best, moves[i, j] = diagonal + 1, delete
            if costs[j] + 1 < best:
                best, moves[i, j] = costs[j] + 1, insert
            costs[j + 1] = best
    i, j, substitutions = len(said) - 1, len(heard) - 1, 0
    while i >= 0 and j >= 0:
        move = moves[i, j]
        if move == pair:
            correct[j] = said[i] == heard[j]
            substitutions += said[i] != heard[j]
        i -= move != insert
        j -= move != delete
    return substitutions
