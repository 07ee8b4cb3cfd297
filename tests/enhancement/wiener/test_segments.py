from itertools import groupby, product

import numpy as np
import pytest

from sordino.enhancement.wiener.segments import SegmentSearch, SegmentTree, segment_starts


def symbols(text):
    return ["abcd".index(letter) for letter in text]


def probability_by_counting(training, string):
    """Each step's probability is the share of the training steps, after the same minimal prefix, that equal it."""

    def steps(segment):
        padded = [*segment, "end"]
        return [(tuple(key for key, _ in groupby(padded[:i])), padded[i]) for i in range(len(padded))]

    seen = [step for segment in training for step in steps(segment)]
    prefixes = [prefix for prefix, _ in seen]
    return np.prod([seen.count(step) / max(prefixes.count(step[0]), 1) for step in steps(string)])


def test_the_worked_example():
    training = [symbols(text) for text in ("acbbbadd", "aacbbad", "accbad", "ab")]
    tree = SegmentTree.count(training)
    expected = {  # Of entering, looping and ending, in breadth-first order.
        "a": (1, 1 / 5, 0),
        "ab": (1 / 5, 0, 1),
        "ac": (3 / 5, 1 / 4, 0),
        "acb": (3 / 4, 1 / 2, 0),
        "acba": (1 / 2, 0, 0),
        "acbad": (1, 1 / 4, 3 / 4),
    }
    assert tree.symbols[1:].tolist() == [symbols(name)[-1] for name in expected]
    np.testing.assert_allclose(np.exp(tree.log_probabilities[1:]), list(expected.values()))
    assert probability_by_counting(training, symbols("acbad")) == pytest.approx(0.16875)
    # acbad scores 0.743 and ab 0.585, though ab is the more probable.
    scores = np.where(
        [[letter in options for letter in "abcd"] for options in ("a", "bc", "b", "a", "d")], 0.0, -np.inf
    )
    assert SegmentSearch(tree, 200).decode(scores, np.zeros(5, int), final=True).tolist() == symbols("acbad")


@pytest.mark.parametrize("seed", range(40))
def test_the_search_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    training = [random.integers(3, size=random.integers(1, 6)).tolist() for _ in range(random.integers(2, 25))]
    scores = np.where(random.random((9, 3)) < 0.65, -random.random((9, 3)), -np.inf)
    fallback, longest = random.integers(3, size=9), 5
    expected = []
    while (start := len(expected)) < len(scores):
        best_mean, best = -np.inf, [fallback[start]]
        for length in range(1, min(longest, len(scores) - start) + 1):
            for string in product(*(np.flatnonzero(row > -np.inf) for row in scores[start : start + length])):
                if probability := probability_by_counting(training, string):
                    mean = (np.log(probability) + scores[range(start, start + length), string].sum()) / (length + 1)
                    if mean > best_mean:
                        best_mean, best = mean, string
        expected += best
    search = SegmentSearch(SegmentTree.count(training), longest)
    assert search.decode(scores, fallback, final=True).tolist() == expected
    early = search.decode(scores[:7], fallback[:7], final=False).tolist()
    assert len(early) >= 3
    assert early == expected[: len(early)]


def test_segments_start_at_the_taller_of_near_peaks():
    transition = np.zeros(30)
    transition[[5, 8, 12, 20]] = 1, 3, 2, 1
    assert segment_starts(transition) == [0, 8, 12, 20]
