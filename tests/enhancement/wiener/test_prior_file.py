import numpy as np
import pytest

import sordino
from sordino.enhancement.wiener.prior import Prior, load_prior, shipped_prior
from sordino.enhancement.wiener.segments import SegmentTree
from sordino.errors import SordinoError
from sordino.models.store import SHIPPED, load_model, save_model


@pytest.fixture
def path(tmp_path):
    shipped = shipped_prior(8000)
    tree = SegmentTree.count(np.random.default_rng(0).integers(4, size=(40, 5)).tolist())
    Prior(8000, shipped.codebook[:4], shipped.matrices[:2], tree).save(tmp_path / "prior")
    return tmp_path / "prior"


def test_mutated_files_are_refused_or_usable(path):
    random, whole = np.random.default_rng(0), path.read_bytes()
    noise = random.standard_normal(800)
    refused = 0
    for trial in range(300):
        mutant = np.frombuffer(whole, np.uint8).copy()
        mutant[random.integers(len(whole))] = random.choice([0, 1, 2, 3, 49, 57, 255])
        path.write_bytes(mutant[: random.integers(len(whole)) if trial % 10 == 0 else None].tobytes())
        try:
            assert np.isfinite(sordino.enhance(noise, 8000, ("sqwf", "mqwf")[trial % 2], model=path)).all()
        except SordinoError:
            refused += 1
    assert 0 < refused < 300


@pytest.mark.parametrize("name", ["symbols", "children", "loops", "ends", "codebook", "matrices"])
@pytest.mark.parametrize(
    "spoil", [lambda a: a[..., :-1], lambda a: a[:0], lambda a: -a.astype(int), np.atleast_3d, np.max]
)
def test_an_array_of_the_wrong_shape_or_range_is_refused(path, name, spoil):
    arrays, settings = load_model(path, "prior", 1)
    spoiled = spoil(arrays[name])
    save_model(path, "prior", 1, arrays | {name: spoiled[0] if spoiled is arrays[name] else spoiled}, settings)
    with pytest.raises(SordinoError, match="damaged"):
        load_prior(path)


def test_another_kind_of_model_is_refused():
    with pytest.raises(SordinoError, match="not a Sordino prior"):
        sordino.Enhancer("sqwf", model=SHIPPED / "enhancer.onnx")
