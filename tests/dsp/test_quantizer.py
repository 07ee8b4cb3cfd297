import numpy as np

from sordino.dsp.quantizer import nearest, train_codebook


def test_nearest_equals_sorting_the_distances():
    vectors, codebook = np.random.default_rng(0).integers(4, size=(2, 70, 5))  # Whole numbers, so that ties occur.
    distances = np.square(vectors[:, None] - codebook).sum(axis=2)
    np.testing.assert_array_equal(nearest(vectors, codebook, 16), distances.argsort(kind="stable")[:, :16])


def test_training_finds_separate_clusters():
    centres = np.array([[0, 0], [3, 4], [20, 20], [24, 23]])
    vectors = centres.repeat(200, axis=0) + 0.1 * np.random.default_rng(0).standard_normal((800, 2))
    np.testing.assert_allclose(np.sort(train_codebook(vectors, 4), axis=0), centres, atol=0.03)


def test_empty_cells_are_refilled():
    vectors = np.r_[np.zeros(100), np.arange(100, 120)][:, None]
    assert len(np.unique(nearest(vectors, train_codebook(vectors, 8)))) == 8
