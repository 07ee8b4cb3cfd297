import numpy as np
import pytest
from scipy.linalg import solve_toeplitz, toeplitz

from sordino.evaluation.measures import MEASURES, Unmeasurable, log_likelihood_ratio, pesq, segmental_snr, si_sdr


@pytest.fixture(scope="module")
def pair(sentences):
    random = np.random.default_rng(0)
    clean = sentences[0].samples + 1e-3 * random.standard_normal(len(sentences[0].samples))
    return clean, clean + 0.01 * random.standard_normal(len(clean))


@pytest.mark.parametrize(("rate", "order"), [(8000, 10), (16000, 16)])
def test_frame_measures_equal_their_definitions(pair, rate, order):
    length = rate * 3 // 100
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(1, length + 1) / (length + 1))
    snrs, llrs = [], []
    for start in range(0, len(pair[0]) - length + 1, length // 4)[:-1]:
        x, y = (window * signal[start : start + length] for signal in pair)
        snrs.append(np.clip(10 * np.log10(x @ x / ((x - y) @ (x - y))), -10, 35))
        lags = [np.correlate(z, z, "full")[length - 1 :][: order + 1] for z in (x, y)]
        a, b = (np.r_[1, solve_toeplitz(r[:-1], -r[1:])] for r in lags)
        llrs.append(min(np.log(b @ toeplitz(lags[0]) @ b / (a @ toeplitz(lags[0]) @ a)), 2))
    assert segmental_snr(*pair, rate) == pytest.approx(np.mean(snrs))
    assert log_likelihood_ratio(*pair, rate) == pytest.approx(np.mean(sorted(llrs)[: round(0.95 * len(llrs))]))


def test_si_sdr_ignores_scale():
    time = np.arange(8000) * 2 * np.pi / 80
    assert si_sdr(np.sin(time), 7 * (np.sin(time) + 0.1 * np.cos(time)), 8000) == pytest.approx(20)


def test_pesq_is_the_reference_codes(pair):
    reference = pytest.importorskip("pesq")
    assert pesq(*pair, 16000) == reference.pesq(16000, *pair, "wb")


@pytest.mark.parametrize("name", MEASURES)
def test_a_perfect_output_is_finite_and_best(sentences, pair, name):
    if name == "pesq":
        pytest.importorskip("pesq")
    clean = sentences[0].samples
    perfect, noisy = (MEASURES[name](clean, output, 16000) for output in (clean, pair[1]))
    assert np.isfinite(perfect)
    assert perfect < noisy if name == "llr" else perfect > noisy
    with pytest.raises(Unmeasurable):
        MEASURES[name](np.zeros(100), np.zeros(100), 16000)
