"""What an acoustic model hears of noisy samples: cleaned audio, or log energies with their variance."""

from functools import cache

import numpy as np

from sordino.arrays import Floats
from sordino.audio.samples import resample
from sordino.dsp.stft import Analyzer, mean_power
from sordino.dsp.subtraction import subtract_noise, uncertainty_variance
from sordino.enhancement.estimator import Estimator
from sordino.enhancement.stream import Pipeline
from sordino.recognition.acoustic.features import ENERGY_FLOOR, FeatureSpec, Uncertain

_NOMINAL_RMS, _DITHER_RMS = 0.05, 5e-5
_NOISE_FRAMES = 10


def at_nominal_level(samples: Floats) -> Floats:
    """Floors in the features are absolute, so a result would otherwise depend on the recording's level."""
    return np.asarray(samples * (_NOMINAL_RMS / (float(samples.std(dtype=np.float64)) + 1e-20)), np.float32)


def dithered_features(spec: FeatureSpec, log_energies: Uncertain) -> Uncertain:
    """Features over a floor of faint noise. No model has heard digital silence, and it would be taken for words."""
    floor = np.resize(_dither(spec), log_energies.mean.shape)
    return spec.features(log_energies._replace(mean=np.log(np.exp(log_energies.mean) + floor)))


@cache
def _dither(spec: FeatureSpec) -> Floats:
    white = np.random.default_rng(0).standard_normal(2 * spec.rate_hz, np.float32)
    return spec.energies(white * np.float32(_DITHER_RMS))[:-1]


def cleaned(estimator: Estimator, samples: Floats, rate_hz: int) -> Floats:
    """(samples,) in and out, with no floor under the gain."""
    pipeline = Pipeline(estimator, rate_hz, 1, floor=0.0)
    return np.concatenate([pipeline.push(samples[:, None]), pipeline.flush()])[:, 0]


def plain_energies(spec: FeatureSpec, samples: Floats) -> Uncertain:
    return Uncertain(np.log(spec.energies(samples)))


def noise_energies(noisy: Floats) -> Floats:
    """(frames, filters) to the noise in each filter.

    The paper takes it from the ten frames before the speech. A real recording may begin with speech, so these are
    the quietest ten in a row that are not digital silence.
    """
    sounding = noisy[noisy.max(1) > 100 * ENERGY_FLOOR]
    if len(sounding) < _NOISE_FRAMES:
        return np.full(noisy.shape[1], ENERGY_FLOOR, np.float32)
    runs = np.lib.stride_tricks.sliding_window_view(sounding, _NOISE_FRAMES, axis=0).mean(2)
    return np.asarray(runs[np.log(runs).sum(1).argmin()])


def subtracted_energies(spec: FeatureSpec, samples: Floats) -> Uncertain:
    """The front end of stochastic weighted Viterbi."""
    noisy = spec.energies(samples)
    noise = noise_energies(noisy)
    return Uncertain(np.log(subtract_noise(noisy, noise)), uncertainty_variance(noisy, noise))


def estimated_energies(spec: FeatureSpec, samples: Floats, estimator: Estimator) -> Uncertain:
    """An estimator's means and variances, moved to the model's filters and frames."""
    framing = estimator.framing
    analyzer, stream = Analyzer(framing, 1), estimator.stream()
    heard = resample(samples, spec.rate_hz, framing.rate_hz)[:, None]
    spectra = np.concatenate([analyzer.push(heard), analyzer.flush()], axis=1)
    filters = spec.matching_filters(framing)
    means, variances = zip(*(part.log_energies(filters) for part in stream.push(spectra) + stream.flush()), strict=True)
    coarse = np.stack(
        [np.concatenate(means), np.concatenate(variances), np.log(mean_power(spectra) @ filters + ENERGY_FLOOR)]
    )

    own = np.log(spec.energies(samples))
    frames = np.arange(coarse.shape[1], dtype=np.float64)
    position = np.interp(spec.centre_seconds(len(own)), framing.centre_seconds(frames), frames)
    before, share = position.astype(int), (position % 1).astype(np.float32)[:, None]
    mean, variance, noisy = coarse[:, before] * (1 - share) + coarse[:, np.ceil(position).astype(int)] * share
    # The model's own frames are sharper. Their detail is kept as far as it is speech, so clean speech is unchanged.
    speech_share = np.exp(np.minimum(mean - noisy, 0))
    return Uncertain(np.maximum(mean + speech_share * (own - noisy), np.log(np.float32(ENERGY_FLOOR))), variance)
