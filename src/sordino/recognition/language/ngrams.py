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
    levels: list[_Level] = []
    for table in ngrams.tables:
        _add_level(levels, table._replace(ids=folded[table.ids]), len(ids))

    # First every n-gram is a state, numbered one above its arc.
    parent, word = np.divmod(np.concatenate([level.keys for level in levels]), len(ids))
    nodes = len(word) + 1
    tree = Automaton(
        first_arc=np.concatenate([[0], np.bincount(parent, minlength=nodes).cumsum()], dtype=np.int32),
        backoff=np.concatenate([[0], *(level.table.backoff for level in levels)], dtype=np.float32),
        shorter=np.full(nodes, -1, np.int32),
        word=word.astype(np.int32),
        log_probability=np.concatenate([level.table.log_probability for level in levels], dtype=np.float32),
        next_state=np.arange(1, nodes, dtype=np.int32),
    )
    tree.backoff[nodes - len(levels[-1].keys) :] = 0
    matters = (np.diff(tree.first_arc) > 0) | (tree.backoff != 0)
    _link_suffixes(tree, parent, matters)

    renumbered = np.append(matters.cumsum() - 1, -1).astype(np.int32)
    automaton = tree._replace(
        first_arc=tree.first_arc[np.append(matters, True)],
        backoff=tree.backoff[matters],
        shorter=renumbered[tree.shorter[matters]],
        next_state=renumbered[tree.next_state],
    )
    return LanguageModel(list(ids), automaton, int(automaton.next_state[ids[START]]))


class _Level(NamedTuple):
    keys: Ints
    """Sorted: the node of the history times the vocabulary's size, plus the word."""
    table: Table


def _add_level(levels: list[_Level], table: Table, vocabulary: int) -> None:
    parent, first_node = np.zeros(len(table.ids), np.int64), 1
    found = np.ones(len(table.ids), np.bool_)
    for column, level in enumerate(levels):
        keys = parent * vocabulary + table.ids[:, column]
        place = np.searchsorted(level.keys, keys)
        found &= np.append(level.keys, -1)[place] == keys
        parent = first_node + place
        first_node += len(level.keys)
    if not found.all():
        # Pruning can drop the history of an n-gram that it keeps. NaN marks the probability as to be backed off.
        histories = table.ids[~found, :-1]
        missing = Table(histories, np.full(len(histories), np.nan), np.zeros(len(histories)))
        joined: list[Array] = list(map(np.concatenate, zip(levels.pop().table, missing, strict=True)))
        _add_level(levels, Table(*joined), vocabulary)
        _add_level(levels, table, vocabulary)
        return
    keys = parent * vocabulary + table.ids[:, -1]
    order = np.argsort(keys)
    if not np.diff(keys[order]).all():
        order = np.lexsort((-table.log_probability, keys))
        order = order[np.diff(keys[order], prepend=-1) > 0]
    levels.append(_Level(keys[order], table.rows(order)))


@kernel
def _link_suffixes(tree: Automaton, parent: Ints, matters: Bools) -> None:
    """Fill in `shorter` and missing probabilities, and lead arcs past the states that do not matter."""
    for arc in range(len(parent)):
        suffix = 0
        if parent[arc] > 0:
            score, suffix = advance(tree, tree.shorter[parent[arc]], tree.word[arc])
            if np.isnan(tree.log_probability[arc]):
                tree.log_probability[arc] = tree.backoff[parent[arc]] + score
        tree.shorter[arc + 1] = suffix
        if not matters[arc + 1]:
            tree.next_state[arc] = suffix
