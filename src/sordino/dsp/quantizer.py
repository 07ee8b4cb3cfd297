"""Vector quantization by squared Euclidean distance, and Linde, Buzo and Gray's training of codebooks."""

import numpy as np

from sordino.arrays import Floats, Ints
from sordino.compiled import kernel

_SPLIT_DEVIATIONS = 0.01
_LEAST_IMPROVEMENT = 1e-4
_MOST_ROUNDS = 50


def nearest(vectors: Floats, codebook: Floats, count: int = 1) -> Ints:
    """(n, size) vectors to the (n, count) indices of their nearest codewords, nearest first; ties go to the lower."""
    if vectors.shape[1] != codebook.shape[1] or not 1 <= count <= len(codebook):
        raise ValueError(f"cannot find {count} of the codewords {codebook.shape} for vectors {vectors.shape}")
    indices = np.empty((len(vectors), count), np.int64)
    _nearest(np.ascontiguousarray(vectors, np.float32), np.ascontiguousarray(codebook.T, np.float32), indices)
    return indices


@kernel
def _nearest(vectors: Floats, columns: Floats, indices: Ints) -> None:
    size, codewords = columns.shape
    distances = np.empty(codewords, np.float32)
    # Floats that are not negative are ordered as their bits are, and a minimum of integers vectorises.
    bits = distances.view(np.uint32)
    for n in range(len(vectors)):
        distances[:] = 0
        for j in range(size):
            value = vectors[n, j]
            for i in range(codewords):
                distances[i] += (value - columns[j, i]) * (value - columns[j, i])
        for rank in range(indices.shape[1]):
            best = np.int64(1 << 62)
            for i in range(codewords):
                best = np.minimum(best, (np.int64(bits[i]) << 24) | i)
            indices[n, rank] = best & 0xFFFFFF
            bits[indices[n, rank]] = 0xFFFFFFFF


def train_codebook(vectors: Floats, size: int) -> Floats:
    """A float32 (size, dimensions) codebook, grown by splitting. `size` is a power of two."""
    nudge = _SPLIT_DEVIATIONS * vectors.std(axis=0)
    columns = np.ascontiguousarray(vectors.T, np.float64)
    codebook = columns.mean(axis=1)[None]
    while len(codebook) < size:
        codebook = np.concatenate([codebook + nudge, codebook - nudge])
        previous = np.inf
        for _ in range(_MOST_ROUNDS):
            cells = nearest(vectors, codebook)[:, 0]
            counts = np.bincount(cells, minlength=len(codebook))
            sums = np.stack([np.bincount(cells, column, len(codebook)) for column in columns], axis=1)
            codebook = sums / np.maximum(counts, 1)[:, None]
            errors = vectors - codebook.astype(np.float32)[cells]
            distortions = np.bincount(cells, np.einsum("ij,ij->i", errors, errors), len(codebook))
            total = distortions.sum()
            for empty in np.flatnonzero(counts == 0):
                worst = int(distortions.argmax())
                codebook[empty], codebook[worst] = codebook[worst] + nudge, codebook[worst] - nudge
                distortions[empty] = distortions[worst] = distortions[worst] / 2
            if counts.all() and previous - total <= _LEAST_IMPROVEMENT * total:
                break
            previous = total
    return np.asarray(codebook, np.float32)
