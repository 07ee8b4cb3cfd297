import numpy as np
import pytest

from sordino.dsp.stft import Analyzer, Framing, Synthesizer, power_spectra

FRAMINGS = [Framing(16000, 512, 256, 512, "root-hann"), Framing(8000, 160, 40, 256, "hamming")]
NOISE = np.random.default_rng(0).standard_normal((20000, 2)).astype(np.float32)


@pytest.mark.parametrize("framing", FRAMINGS)
def test_a_frame_is_the_transform_of_its_windowed_samples(framing):
    end = 8 * framing.hop
    expected = np.fft.rfft(NOISE[end - framing.length : end].T.astype(float) * framing.window, framing.fft_size)
    np.testing.assert_allclose(Analyzer(framing, 2).push(NOISE)[:, 7], expected, atol=1e-5)
    assert power_spectra(NOISE, framing)[5:-5].mean() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("framing", [f.at_rate(rate) for f in FRAMINGS for rate in (8000, 11025, 44100)])
@pytest.mark.parametrize("length", [1, 39, 257, 5000])
def test_synthesis_undoes_analysis(framing, length):
    analyzer, synthesizer = Analyzer(framing, 2), Synthesizer(framing, 2)
    spectra = [*map(analyzer.push, np.array_split(NOISE[:length], 7)), analyzer.flush()]
    samples = np.concatenate([synthesizer.push(block) for block in spectra])
    np.testing.assert_allclose(samples[:length], NOISE[:length], atol=3e-6)


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 24000, 44100, 48000, 88200, 192000])
def test_bins_keep_their_frequencies_at_other_rates(rate):
    for framing in FRAMINGS:
        assert 1 <= (rate / framing.at_rate(rate).fft_size) / (framing.rate_hz / framing.fft_size) < 1.02
