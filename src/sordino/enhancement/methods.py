"""The estimators by name."""

from pathlib import Path
from typing import TYPE_CHECKING

from sordino.enhancement.wiener.variant import VARIANTS, Variant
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
    variant: Variant = VARIANTS["tuned"],
) -> "Estimator":
    """The estimator for audio at `rate_hz`. Its framing may be at another rate: resample to that, or use a `Bridge`.

    `noise` is a (samples, channels) sample at `rate_hz`, for a classical method to use in place of tracking.
    """
    check_method(method)
    if model is not None and method in ("iwf", "lsa", "subtraction"):
        raise UsageError(f"the method {method} takes no model; leave it out, or choose neural, sqwf, ccwf or mqwf")
    # Imported here: the network needs no numba, and the classical methods no ONNX Runtime.
    if method == "neural":
        from sordino.enhancement.neural import NeuralEstimator

        return NeuralEstimator(model, live=live, threads=threads)
    from sordino.enhancement.baselines import baseline_rule
    from sordino.enhancement.classical import ClassicalEstimator, noise_spectrum
    from sordino.enhancement.wiener.rules import wiener_rule

    if method in ("lsa", "subtraction"):
        framing, new_rule = baseline_rule(method, rate_hz)
    else:
        framing, new_rule = wiener_rule(method, rate_hz, model, variant, live=live, threads=threads)
    return ClassicalEstimator(
        framing, new_rule, None if noise is None else noise_spectrum(noise, rate_hz, framing), live
    )
