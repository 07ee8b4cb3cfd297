"""The Markov model of speech segments, a prefix tree with a loop on each node, and the exact search through it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sordino.arrays import Array, Floats, Ints
from sordino.compiled import kernel

_LEAST_SEGMENT_FRAMES = 4


def segment_starts(transition: Floats) -> list[int]:
    """The first frame of each segment: 0, and the peaks above the median that no taller peak is too near to."""
    inner = transition[1:-1]
    peaks = 1 + np.flatnonzero((inner > transition[:-2]) & (inner >= transition[2:]) & (inner > np.median(transition)))
    taken = np.zeros(len(transition), np.bool_)
    for peak in peaks[np.argsort(-transition[peaks], kind="stable")]:
        taken[peak] = not taken[max(peak - _LEAST_SEGMENT_FRAMES + 1, 0) : peak + _LEAST_SEGMENT_FRAMES].any()
    return [0, *np.flatnonzero(taken).tolist()]


@dataclass(frozen=True)
class SegmentTree:
    """Counts for each node, in breadth-first order, so that a node's children are neighbours. Node 0 is the root."""

    symbols: Ints
    children: Ints
    loops: Ints
    ends: Ints

    @classmethod
    def count(cls, segments: Iterable[Sequence[int]]) -> "SegmentTree":
        """From strings of codeword indices, one for each frame."""
        loops: Counter[tuple[int, ...]] = Counter()
        ends: Counter[tuple[int, ...]] = Counter()
        prefixes: set[tuple[int, ...]] = {()}
        for segment in segments:
            prefix: tuple[int, ...] = ()
            for symbol in segment:
                if prefix and symbol == prefix[-1]:
                    loops[prefix] += 1
                else:
                    prefix = (*prefix, symbol)
                    prefixes.add(prefix)
            ends[prefix] += 1
        nodes = sorted(prefixes, key=lambda prefix: (len(prefix), prefix))
        children = Counter(prefix[:-1] for prefix in nodes[1:])
        symbols = np.array([prefix[-1] if prefix else 0 for prefix in nodes])
        return cls(symbols, *(np.array([counts[prefix] for prefix in nodes]) for counts in (children, loops, ends)))

    @cached_property
    def first_child(self) -> Ints:
        """(nodes + 1,): the children of v are first_child[v] up to first_child[v + 1]."""
        return np.cumsum(np.r_[1, self.children.astype(np.int64)])

    @cached_property
    def log_probabilities(self) -> Floats:
        """(nodes, 3): of entering each node from its parent, of looping on it, and of ending there."""
        entries = self.ends.astype(np.float64)
        parents = np.r_[0, np.repeat(np.arange(len(entries)), self.children)]
        _add_to_parents(entries, parents)
        totals = entries + self.loops
        with np.errstate(divide="ignore"):
            return np.log(np.stack([entries / totals[parents], self.loops / totals, self.ends / totals], axis=1))

    def is_sound(self, codewords: int) -> bool:
        """Whether these arrays are a tree that the search can walk."""
        arrays = (self.symbols, self.children, self.loops, self.ends)
        nodes = self.symbols.size
        return bool(
            nodes > 1
            and all(a.shape == (nodes,) and a.dtype.kind in "iu" and 0 <= a.min() <= a.max() < 2**31 for a in arrays)
            and self.symbols.max() < codewords
            and self.children.max() <= codewords
            and self.first_child[-1] == nodes
            and (self.first_child[:-1] > np.arange(nodes)).all()
            and (self.ends[self.children == 0] > 0).all()
        )


@kernel
def _add_to_parents(counts: Floats, parents: Ints) -> None:
    for node in range(len(counts) - 1, 0, -1):
        counts[parents[node]] += counts[node]


class SegmentSearch:
    """Cuts a run of frames greedily into the segments that are most probable for each of their transitions."""

    def __init__(self, tree: SegmentTree, longest: int) -> None:
        self._tree = (tree.symbols.astype(np.int64), tree.first_child, tree.log_probabilities)
        self._longest = longest
        self._slots = np.zeros(len(tree.symbols), np.int64)

    def decode(self, scores: Floats, fallback: Ints, *, final: bool) -> Ints:
        """The codewords of the leading frames that no later frame could change; of all frames if `final`.

        `scores` is (frames, codewords): what a codeword adds to the log probability; -inf if it is no candidate.
        A frame at which no segment can start takes its `fallback`.
        """
        path = fallback.astype(np.int64)
        starts = len(scores) if final else len(scores) - self._longest + 1
        return path[: _decode(*self._tree, np.ascontiguousarray(scores), starts, self._longest, self._slots, path)]


@kernel
def _decode(
    symbols: Ints, first_child: Ints, logs: Floats, scores: Floats, starts: int, longest: int, slots: Ints, path: Ints
) -> int:
    """Viterbi over tree nodes finds the best string of each length; the lengths are then compared by their means.

    The trellis is one list of entries, frame after frame. `slots` says where a node's entry for this frame may be.
    """
    enter, loop, end = 0, 1, 2
    nodes, sources, totals = np.zeros(1024, np.int64), np.zeros(1024, np.int64), np.zeros(1024)
    start = 0
    while start < starts:
        live, used = 0, 1  # Entry 0 is the root.
        best_mean, best_entry, best_length = -np.inf, 0, 0
        for length in range(1, min(longest, len(scores) - start) + 1):
            frame, fresh = scores[start + length - 1], used
            most = fresh + min((fresh - live) * (len(frame) + 1), len(symbols))
            if most > len(nodes):
                nodes, sources, totals = _grown(nodes, most), _grown(sources, most), _grown(totals, most)
            for entry in range(live, fresh):
                node = nodes[entry]
                for option in range(first_child[node] - (node > 0), first_child[node + 1]):
                    target, move = (node, loop) if option < first_child[node] else (option, enter)
                    if frame[symbols[target]] == -np.inf or logs[target, move] == -np.inf:
                        continue
                    total = totals[entry] + logs[target, move] + frame[symbols[target]]
                    slot = slots[target]
                    if not (fresh <= slot < used and nodes[slot] == target):
                        slot = slots[target] = used
                        used += 1
                    elif total <= totals[slot]:
                        continue
                    nodes[slot], sources[slot], totals[slot] = target, entry, total
            if used == fresh:
                break
            for entry in range(fresh, used):
                mean = (totals[entry] + logs[nodes[entry], end]) / (length + 1)
                if mean > best_mean:
                    best_mean, best_entry, best_length = mean, entry, length
            live = fresh
        for offset in range(best_length - 1, -1, -1):
            path[start + offset], best_entry = symbols[nodes[best_entry]], sources[best_entry]
        start += max(best_length, 1)
    return start


@kernel
def _grown(values: Array, least: int) -> Array:
    return np.concatenate((values, np.empty(least, values.dtype)))
