"""Interpolated modified Kneser-Ney estimation (Chen and Goodman)."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import count
from typing import NamedTuple

import numpy as np

from sordino.arrays import Floats, Ints
from sordino.errors import SordinoError, UsageError
from sordino.recognition.language.model import END, START
from sordino.recognition.language.ngrams import Ngrams, Table

UNKNOWN = "<unk>"
HIGHEST_ORDER = 4
_UNKNOWN_ID, _START_ID, _END_ID = range(3)
_SMALL_TEXT_DISCOUNTS = np.array([0, 0.5, 1, 1.5])


class _Counted(NamedTuple):
    """The distinct n-grams of one order. `history` and `suffix` are rows of the order below."""

    ids: Ints
    history: Ints
    suffix: Ints
    counts: Ints


def train_ngrams(
    sentences: Iterable[list[str]], order: int = 3, *, prune: int = 0, vocabulary: int | Collection[str] | None = None
) -> Ngrams:
    """`prune` drops n-grams of two words or more that occur so often or less.

    `vocabulary` is the words to know, or how many of the commonest; the rest count as <unk>.
    """
    if not 1 <= order <= HIGHEST_ORDER or prune < 0 or (isinstance(vocabulary, int) and vocabulary < 1):
        raise UsageError(f"the order must be 1 to {HIGHEST_ORDER}, pruning 0 or more, and the vocabulary 1 or more")
    words, tokens = _tokens(sentences, vocabulary)
    levels = _count(tokens, len(words), order)
    tables: list[Table] = []
    lower = np.full(1, 1 / (len(words) - 1))
    for level, higher in zip(levels, [*levels[1:], None], strict=True):
        counts = level.counts
        if higher is not None:
            # What matters below the top order is how many different words come before; nothing comes before <s>.
            counts = np.where(level.ids[:, 0] == _START_ID, counts, np.bincount(higher.suffix, minlength=len(counts)))
        counts = np.where(level.ids[:, -1] == _START_ID, 0, counts)
        kept = level.counts > prune if tables else np.ones(len(counts), np.bool_)
        own = np.where(kept, counts - _discounts(counts)[np.minimum(counts, 3)], 0)
        totals = np.maximum(np.bincount(level.history, counts, len(lower)), 1)
        # All that discounting and pruning take goes to the order below.
        passed_down = 1 - np.bincount(level.history, own, len(lower)) / totals
        lower = own / totals[level.history] + passed_down[level.history] * lower[level.suffix]
        if tables:
            tables[-1] = tables[-1]._replace(backoff=np.log(passed_down))
        tables.append(Table(level.ids, np.log(lower), np.zeros(len(lower))))
    tables[0].log_probability[_START_ID] = -np.inf
    tables[1:] = [table.rows(level.counts > prune) for table, level in zip(tables[1:], levels[1:], strict=True)]
    return Ngrams(words, [table for table in tables if len(table.ids)])


def _tokens(sentences: Iterable[list[str]], vocabulary: int | Collection[str] | None) -> tuple[list[str], Ints]:
    numbers = defaultdict(count(3).__next__, {UNKNOWN: _UNKNOWN_ID, START: _START_ID, END: _END_ID})
    stream = array("i")
    for sentence in sentences:
        stream.extend([_START_ID, *map(numbers.__getitem__, sentence), _END_ID])
    if not stream:
        raise SordinoError("the text has no words")
    tokens = np.array(stream)
    if vocabulary is None:
        return list(numbers), tokens
    if isinstance(vocabulary, int):
        known = 3 + np.argsort(-np.bincount(tokens)[3:], kind="stable")[:vocabulary]
    else:
        known = np.array([numbers[word] for word in sorted(vocabulary)])
    kept = np.union1d(np.arange(3), known)
    renumbered = np.full(len(numbers), _UNKNOWN_ID, np.int32)
    renumbered[kept] = np.arange(len(kept))
    return np.array(list(numbers), object)[kept].tolist(), renumbered[tokens]


def _count(tokens: Ints, size: int, order: int) -> list[_Counted]:
    nothing = np.zeros(size, np.int64)
    levels = [_Counted(np.arange(size, dtype=np.int32)[:, None], nothing, nothing, np.bincount(tokens, minlength=size))]
    row_ending_at = tokens.astype(np.int64)
    for _ in range(1, order):
        ends = 1 + np.flatnonzero((row_ending_at[:-1] >= 0) & (tokens[1:] != _START_ID))
        keys, rows, counts = np.unique(
            row_ending_at[ends - 1] * size + tokens[ends], return_inverse=True, return_counts=True
        )
        history, word = np.divmod(keys, size)
        suffix = np.empty(len(keys), np.int64)
        suffix[rows] = row_ending_at[ends]
        levels.append(
            _Counted(np.column_stack([levels[-1].ids[history], word.astype(np.int32)]), history, suffix, counts)
        )
        row_ending_at = np.full(len(tokens), -1)
        row_ending_at[ends] = rows
    return levels


def _discounts(counts: Ints) -> Floats:
    """For counts of 0, 1, 2, and 3 or more, from how many n-grams have each count."""
    times = np.arange(1, 4)
    how_many = np.bincount(np.minimum(counts, 5), minlength=6)
    if not how_many[1:4].all():
        return _SMALL_TEXT_DISCOUNTS
    discounts = times - (times + 1) * how_many[1] / (how_many[1] + 2 * how_many[2]) * how_many[2:5] / how_many[1:4]
    return np.append(0, discounts) if ((discounts > 0) & (discounts < times)).all() else _SMALL_TEXT_DISCOUNTS
