"""What an acoustic model hears of noisy samples: cleaned audio, or log energies with their variance."""

from functools import cache

import numpy as np

from sordino.arrays import Complexes, Floats
from sordino.audio.samples import resample
from sordino.dsp.stft import Synthesizer, mean_power, whole_spectra
from sordino.dsp.subtraction import subtract_noise, uncertainty_variance
from sordino.enhancement.estimator import Estimate, Estimator
from sordino.recognition.acoustic.features import ENERGY_FLOOR, FeatureSpec, Uncertain

_NOMINAL_RMS, _DITHER_RMS = 0.05, 5e-5
_NOISE_FRAMES = 10
_NOISY_TO_CLEAN_DB = (18.0, 26.0)
_GAIN_EXPONENT = 0.65
_SHARPENING = 0.35


def at_nominal_level(samples: Floats) -> Floats:
    """Floors in the features are absolute, so a result would otherwise depend on the recording's level."""
    return np.asarray(samples * (_NOMINAL_RMS / (float(samples.std(dtype=np.float64)) + 1e-20)), np.float32)


def dithered_features(spec: FeatureSpec, log_energies: Uncertain, sharpening: float = 1.0) -> Uncertain:
    """Features over a floor of faint noise. No model has heard digital silence, and it would be taken for words."""
    floor = np.resize(_dither(spec), log_energies.mean.shape)
    return spec.features(log_energies._replace(mean=np.log(np.exp(log_energies.mean) + floor)), sharpening)


@cache
def _dither(spec: FeatureSpec) -> Floats:
    white = np.random.default_rng(0).standard_normal(2 * spec.rate_hz, np.float32)
    return spec.energies(white * np.float32(_DITHER_RMS))[:-1]


def estimate_whole(estimator: Estimator, samples: Floats, rate_hz: int) -> tuple[Complexes, list[Estimate]]:
    """The (1, frames, bins) spectra of a whole stretch, and their estimates."""
    heard = resample(samples, rate_hz, estimator.framing.rate_hz)[:, None]
    spectra, stream = whole_spectra(heard, estimator.framing), estimator.stream()
    return spectra, stream.push(spectra) + stream.flush()


def lightly_cleaned(estimator: Estimator, samples: Floats, rate_hz: int) -> tuple[Floats, float]:
    """Samples for a neural model, and how noisy they were, from 0 to 1. Clean speech is returned as it is."""
    spectra, estimates = estimate_whole(estimator, samples, rate_hz)
    gain, power = np.concatenate([estimate.gain for estimate in estimates]), mean_power(spectra)
    kept, removed = (float((share**2 * power).sum()) + 1e-20 for share in (gain, 1 - gain))
    noisiness = float(np.interp(10 * np.log10(kept / removed), _NOISY_TO_CLEAN_DB, [1, 0]))
    if noisiness == 0:
        return samples, 0.0
    # Speech that is cut away costs a recognizer more than noise that is left, so the gain is softened.
    cleaned = Synthesizer(estimator.framing, 1).push(spectra * gain ** (_GAIN_EXPONENT * noisiness))[:, 0]
    return resample(cleaned, estimator.framing.rate_hz, rate_hz)[: len(samples)], noisiness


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


def estimated_features(spec: FeatureSpec, samples: Floats, estimator: Estimator) -> Uncertain:
    """Features from an estimator's means and variances, moved to the model's filters and frames."""
    framing, (spectra, estimates) = estimator.framing, estimate_whole(estimator, samples, spec.rate_hz)
    filters = spec.matching_filters(framing)
    means, variances = zip(*(estimate.log_energies(filters) for estimate in estimates), strict=True)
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
    energies = Uncertain(mean + speech_share * (own - noisy), variance)
    # An estimate hedges, so it changes more slowly than speech does: the more so, the more noise there was.
    return dithered_features(spec, energies, 1 + _SHARPENING * (1 - float(speech_share.mean())))
