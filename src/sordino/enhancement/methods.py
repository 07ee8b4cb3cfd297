"""The estimators by name."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sordino.errors import UsageError

if TYPE_CHECKING:
    from sordino.arrays import Floats
    from sordino.enhancement.estimator import Estimator

DEFAULT_REDUCTION_DB = {
    "neural": 40.0,
    "sqwf": 20.0,
    "ccwf": 20.0,
    "mqwf": 20.0,
    "iwf": 20.0,
    "lsa": 20.0,
    "subtraction": 15.0,
}
METHODS = tuple(DEFAULT_REDUCTION_DB)


def check_method(method: str) -> None:
    if method not in METHODS:
        raise UsageError(f"there is no method {method!r}; choose one of {', '.join(METHODS)}")


def load_estimator(
    method: str,
    rate_hz: int,
    *,
    model: Path | None = None,
    noise: "Floats | None" = None,
    live: bool = False,
    threads: int = 1,
) -> "Estimator":
    """The estimator for audio at `rate_hz`. Its framing may be at another rate: resample to that, or use a `Bridge`.

    `noise` is a (samples, channels) sample at `rate_hz`, for a classical method to use in place of tracking.
    """
    # Imported here: the network needs no numba, and the classical methods no ONNX Runtime.
    check_method(method)
    if method == "neural":
        from sordino.enhancement.neural import NeuralEstimator

        return NeuralEstimator(model, live=live, threads=threads)
    from sordino.dsp.stft import power_spectra
    from sordino.enhancement import baselines
    from sordino.enhancement.classical import ClassicalEstimator

    framing = baselines.FRAMING.at_rate(rate_hz)
    new_rule = (
        baselines.Subtraction if method == "subtraction" else partial(baselines.LogSpectralAmplitude, framing.bins)
    )
    return ClassicalEstimator(
        framing, new_rule, None if noise is None else power_spectra(noise, framing).mean(axis=0), live
    )
