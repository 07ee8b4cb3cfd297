"""Spectral subtraction in filter-bank energies, and the uncertainty that it leaves (Yoma et al.).

Arguments are linear powers of any shapes that broadcast; `noise` must be positive.
"""

import numpy as np

from sordino.arrays import Floats

# Shrinks the speech-noise cross term, since a filter averages bins of different phase.
_PHASE_CORRECTION = 0.15
_OVERSUBTRACTION = 4.0
_FLOOR = 0.5


def subtract_noise(noisy: Floats, noise: Floats) -> Floats:
    """The clean energy: the noise is taken off 4 times at 0 dB SNR and once from 18 dB, but half always remains."""
    snr_db = 10 * np.log10(np.maximum(noisy / noise - 1, 1e-10))
    factor = _OVERSUBTRACTION - (_OVERSUBTRACTION - 1) * np.clip(snr_db / 18, 0, 1)
    return np.asarray(np.maximum(noisy - factor * noise, _FLOOR * noisy))


def uncertainty_variance(noisy: Floats, noise: Floats) -> Floats:
    """The variance of the clean natural-log energy. At low SNR it follows its tangent, so as not to diverge."""
    ratio = (noisy - noise) / (_PHASE_CORRECTION * noise)
    return np.where(ratio >= 10, 2 / np.maximum(ratio, 10), 0.4 - ratio / 50)
