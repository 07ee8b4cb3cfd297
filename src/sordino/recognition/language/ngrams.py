"""Tables of back-off n-grams, as files and trainers hold them, and their conversion to a `LanguageModel`."""

from typing import NamedTuple

import numpy as np

from sordino.arrays import Array, Bools, Floats, Ints
from sordino.compiled import kernel
from sordino.recognition.language.model import START, Automaton, LanguageModel, advance
from sordino.recognition.language.text import fold

MAX_ORDER = 8


class Table(NamedTuple):
    """The n-grams of one order, in any sequence. Logs are natural."""

    ids: Ints
    """(count, order), the oldest word first."""
    log_probability: Floats
    backoff: Floats

    def rows(self, chosen: Ints | Bools) -> "Table":
        return Table(self.ids[chosen], self.log_probability[chosen], self.backoff[chosen])


class Ngrams(NamedTuple):
    words: list[str]
    tables: list[Table]
    """From the unigrams, which cover every word, upward."""


def compile_ngrams(ngrams: Ngrams) -> LanguageModel:
    """Words are folded to lower case; of entries that then coincide, the likeliest stays."""
    ids: dict[str, int] = {}
    folded = np.array([ids.setdefault(fold(word), len(ids)) for word in ngrams.words], np.int32)
    tree = _every_ngram_a_state(ngrams.tables, folded, len(ids))
    del ngrams  # A large model's tables would otherwise stay beside both automata.
    matters = (np.diff(tree.first_arc) > 0) | (tree.backoff != 0)
    _link_suffixes(tree, matters)

    renumbered = np.append(matters.cumsum(dtype=np.int32) - 1, np.int32(-1))
    automaton = tree._replace(
        first_arc=tree.first_arc[np.append(matters, True)],
        backoff=tree.backoff[matters],
        shorter=renumbered[tree.shorter[matters]],
        next_state=renumbered[tree.next_state],
    )
    return LanguageModel(list(ids), automaton, int(automaton.next_state[ids[START]]))


class _Level(NamedTuple):
    keys: Ints
    """Sorted: the state of the history times the vocabulary's size, plus the word."""
    log_probability: Floats
    backoff: Floats


def _every_ngram_a_state(tables: list[Table], folded: Ints, vocabulary: int) -> Automaton:
    """Each state is numbered one above the arc that leads to it. `shorter` is left to fill in."""
    levels = _levels(tables, folded, vocabulary)
    keys = np.concatenate([level.keys for level in levels])
    first_arc = np.zeros(len(keys) + 2, np.int32)
    np.add.at(first_arc[1:], keys // vocabulary, np.int32(1))
    backoffs = [np.zeros(1), *(level.backoff for level in levels[:-1]), np.zeros_like(levels[-1].backoff)]
    return Automaton(
        first_arc=first_arc.cumsum(out=first_arc),
        backoff=np.concatenate(backoffs, dtype=np.float32),
        shorter=np.full(len(keys) + 1, -1, np.int32),
        word=np.remainder(keys, vocabulary, out=keys).astype(np.int32),
        log_probability=np.concatenate([level.log_probability for level in levels], dtype=np.float32),
        next_state=np.arange(1, len(keys) + 1, dtype=np.int32),
    )


def _levels(tables: list[Table], folded: Ints, vocabulary: int) -> list[_Level]:
    levels: list[_Level] = []
    for table in tables:
        keys, first_state = folded[table.ids[:, 0]].astype(np.int64), 1
        found = np.ones(len(keys), np.bool_)
        for column, level in enumerate(levels, 1):
            place = np.searchsorted(level.keys, keys)
            found &= np.append(level.keys, -1)[place] == keys
            keys = (place + first_state) * vocabulary + folded[table.ids[:, column]]
            first_state += len(level.keys)
        if not found.all():
            # Pruning can drop the history of an n-gram that it keeps. NaN marks a probability as to be backed off.
            histories, below = table.ids[~found, :-1], len(levels) - 1
            missing = Table(histories, np.full(len(histories), np.nan), np.zeros(len(histories)))
            joined: list[Array] = list(map(np.concatenate, zip(tables[below], missing, strict=True)))
            return _levels([*tables[:below], Table(*joined), *tables[below + 1 :]], folded, vocabulary)
        order = np.argsort(keys)
        if not np.diff(keys[order]).all():
            order = np.lexsort((-table.log_probability, keys))
            order = order[np.diff(keys[order], prepend=-1) > 0]
        levels.append(_Level(keys[order], table.log_probability[order], table.backoff[order]))
    return levels


@kernel
def _link_suffixes(tree: Automaton, matters: Bools) -> None:
    """Fill in `shorter` and missing probabilities, and lead arcs past the states that do not matter."""
    for state in range(len(matters)):
        for arc in range(tree.first_arc[state], tree.first_arc[state + 1]):
            suffix = 0
            if state > 0:
                score, suffix = advance(tree, tree.shorter[state], tree.word[arc])
                if np.isnan(tree.log_probability[arc]):
                    tree.log_probability[arc] = tree.backoff[state] + score
            tree.shorter[arc + 1] = suffix
            if not matters[arc + 1]:
                tree.next_state[arc] = suffix
