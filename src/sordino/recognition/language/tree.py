"""The lexical tree, over phones or letters, and the language model's scores for unfinished words.

Spellings are sorted, so those below a node form a range, and so do each state's arcs to them. The best score in such
a range is the look-ahead. A state with no arc below a node backs off right there, which is exact, and lets
hypotheses with different histories merge in mid-word.
"""

from typing import NamedTuple

import numpy as np

from sordino.arrays import Array, Ints
from sordino.compiled import kernel, lean_kernel
from sordino.recognition.language.model import Automaton, lower_bound

# Look-ahead only steers pruning, so it is kept in 16 bits, where a minimum over thousands of arcs is quick.
_COST_STEPS_PER_NAT = 128
_NO_COST = 32767

# Nodes are in depth-first order: the first child of n is n + 1, and its next sibling is `after`.
_NODE = np.dtype(
    [("unit", "i4"), ("depth", "i4"), ("after", "i4"), ("low", "i4"), ("ends", "i4"), ("high", "i4"), ("cost", "i4")]
)
BRANCH = np.dtype([("node", "i4"), ("state", "i4"), ("charge", "f4"), ("look_ahead", "f4")])
"""A step to a child: the state after backing off, what that cost, and the best that any word below adds to it."""


class LexicalTree(NamedTuple):
    nodes: Array
    """Spellings low:high lie below a node, and low:ends finish at it. `cost` is their best in state 0."""
    word: Ints
    """(spellings,)"""
    first_entry: Ints
    """(states + 1,): each state's arcs again, one entry for each spelling of the word, sorted by spelling."""
    entry_spelling: Ints
    entry_cost: Ints


def build_tree(spellings: list[tuple[str, int]], automaton: Automaton) -> LexicalTree:
    """`spellings` pairs a non-empty string, whose code points are unit numbers, with a word number."""
    ordered = sorted(set(spellings))
    units = np.frombuffer("".join(spelling for spelling, _ in ordered).encode("utf-32-le"), "<i4")
    lengths = np.array([len(spelling) for spelling, _ in ordered], np.int64)
    word = np.array([word for _, word in ordered], np.int32)
    nodes = np.zeros(len(units) + 1, _NODE)
    nodes = nodes[: _grow_nodes(units, lengths, nodes)].copy()

    per_word = np.bincount(word, minlength=automaton.word.max() + 1).astype(np.int32)
    first_entry, arcs_per_word = np.zeros(len(automaton.first_arc), np.int32), np.zeros(len(per_word) + 1, np.int32)
    _count_entries(automaton, per_word, first_entry, arcs_per_word)
    entries = first_entry[-1]
    tree = LexicalTree(nodes, word, first_entry, np.empty(entries, np.int32), np.empty(entries, np.int16))
    _fill_entries(tree, automaton, arcs_per_word.cumsum())
    return tree


@kernel
def _grow_nodes(units: Array, lengths: Ints, nodes: Array) -> int:
    path = np.zeros(len(units) + 1, np.int32)
    count, depth, start = 1, 0, 0
    for spelling in range(len(lengths) + 1):
        length = lengths[spelling] if spelling < len(lengths) else 0
        shared = 0
        while shared < min(depth, length) and nodes[path[shared + 1]].unit == units[start + shared]:
            shared += 1
        for closed in range(shared + 1, depth + 1):
            nodes[path[closed]].after, nodes[path[closed]].high = count, spelling
        for depth in range(shared + 1, length + 1):
            node = nodes[count]
            node.unit, node.depth, node.low, node.ends = units[start + depth - 1], depth, spelling, spelling
            path[depth] = count
            count += 1
        if length:
            nodes[path[length]].ends = spelling + 1
        depth = length
        start += length
    nodes[0].after, nodes[0].high = count, len(lengths)
    return count


@kernel
def _count_entries(automaton: Automaton, spellings_per_word: Ints, first_entry: Ints, arcs_per_word: Ints) -> None:
    """`arcs_per_word` is shifted up by one, ready to be summed into starts."""
    for state in range(len(automaton.backoff)):
        first_entry[state + 1] = first_entry[state]
        for arc in range(automaton.first_arc[state], automaton.first_arc[state + 1]):
            first_entry[state + 1] += spellings_per_word[automaton.word[arc]]
            arcs_per_word[automaton.word[arc] + 1] += 1


@kernel
def _fill_entries(tree: LexicalTree, automaton: Automaton, first_of_word: Ints) -> None:
    """Two counting sorts: arcs by word, then, taken in the order of the spellings, back into their states."""
    states = np.empty(len(automaton.word), np.int32)
    costs = np.empty(len(automaton.word), np.int16)
    cursor = first_of_word.copy()
    for state in range(len(automaton.backoff)):
        for arc in range(automaton.first_arc[state], automaton.first_arc[state + 1]):
            place = cursor[automaton.word[arc]]
            cursor[automaton.word[arc]] += 1
            states[place] = state
            costs[place] = max(0, min(-automaton.log_probability[arc] * _COST_STEPS_PER_NAT, _NO_COST - 1))
    free = tree.first_entry.copy()
    for spelling, word in enumerate(tree.word):
        for place in range(first_of_word[word], first_of_word[word + 1]):
            entry = free[states[place]]
            free[states[place]] += 1
            tree.entry_spelling[entry], tree.entry_cost[entry] = spelling, costs[place]
    for node in tree.nodes:
        low = lower_bound(tree.entry_spelling, 0, tree.first_entry[1], node.low)
        high = lower_bound(tree.entry_spelling, low, tree.first_entry[1], node.high)
        node.cost = _least(tree.entry_cost, low, high)


@lean_kernel
def _least(costs: Ints, low: int, high: int) -> int:
    least = np.int16(_NO_COST)
    # Unsigned indices spare numba's check for negative ones, which would stop the loop from vectorising.
    for entry in range(np.uint64(low), np.uint64(high)):
        least = min(least, costs[entry])
    return int(least)


@lean_kernel
def back_off_fully(automaton: Automaton, state: int) -> float:
    """What it costs to fall from this state to the empty history."""
    charge = 0.0
    while state > 0:
        charge += automaton.backoff[state]
        state = automaton.shorter[state]
    return charge


@lean_kernel
def branches(tree: LexicalTree, automaton: Automaton, state: int, node: int, found: Array) -> int:
    """Write to `found` a BRANCH for each child of `node` that can be reached from `state`; return their number."""
    nodes, spellings = tree.nodes, tree.entry_spelling
    count, child = 0, node + 1
    while child < nodes[node].after:
        found[count].node, found[count].state, found[count].look_ahead = child, -1, -np.inf
        count += 1
        child = nodes[child].after
    charge = 0.0
    while state >= 0:
        low, end = tree.first_entry[state], tree.first_entry[state + 1]
        if state > 0 and node > 0:
            low = lower_bound(spellings, low, end, nodes[node].ends)
            end = lower_bound(spellings, low, end, nodes[node].high)
        for index in range(count):
            branch = found[index]
            if state == 0:
                cost = nodes[branch.node].cost
            elif low == end:
                break
            elif spellings[low] >= nodes[branch.node].high:
                continue
            else:
                high = lower_bound(spellings, low, end, nodes[branch.node].high)
                cost, low = _least(tree.entry_cost, low, high), high
            if cost < _NO_COST:
                if branch.state < 0:
                    branch.state, branch.charge = state, charge
                branch.look_ahead = max(branch.look_ahead, charge - branch.charge - cost / _COST_STEPS_PER_NAT)
        charge += automaton.backoff[state]
        state = automaton.shorter[state]
    reachable = 0
    for index in range(count):
        if found[index].state >= 0:
            found[reachable] = found[index]
            reachable += 1
    return reachable
