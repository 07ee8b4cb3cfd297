import numpy as np
import pytest
import soundfile as sf

import sordino
from sordino.enhancement.wiener.prior import load_prior
from sordino.evaluation.measures import si_sdr


@pytest.mark.parametrize(("options", "rate"), [((), 16000), (("--rate", 8000), 8000)])
def test_a_trained_prior_cleans(run, tmp_path, sentences, options, rate):
    model = tmp_path / "prior"
    assert (
        run("train", "prior", sentences[0].path.parent, "-o", model, "--codewords", 16, "--matrices", 8, *options)[0]
        == 0
    )
    prior = load_prior(model)
    assert (prior.rate_hz, len(prior.codebook), len(prior.matrices)) == (rate, 16, 8)
    clean = sentences[0].samples
    noisy = clean + clean.std() * np.random.default_rng(0).standard_normal(len(clean))
    for method in ("sqwf", "mqwf"):
        assert si_sdr(clean, sordino.enhance(noisy, 16000, method, model=model), 16000) > 6
    assert "already exists" in run("train", "prior", sentences[0].path.parent, "-o", model)[2]


def test_too_little_speech_is_refused(run, tmp_path):
    assert "no recordings" in run("train", "prior", tmp_path, "-o", tmp_path / "prior")[2]
    sf.write(tmp_path / "silence.wav", np.zeros(160000), 16000)
    status, _, message = run("train", "prior", tmp_path, "-o", tmp_path / "prior")
    assert status == 1
    assert "only 0.0 s of sound" in message
