"""The settings of the Wiener methods: as the paper has them, or as they measure best."""

from dataclasses import dataclass, replace
from typing import Any

from sordino.errors import UsageError

LOOPS = ("literal", "power", "em")


@dataclass(frozen=True)
class Variant:
    loop: str
    """The spectrum that each iteration re-analyses: H^2 Py (literal), H Py (power) or H^2 Py + H Pd (em)."""
    noise_margin: float
    """What the noise power is multiplied by, so that its peaks are not taken for speech."""
    refined: bool
    """Whether the final filter is made anew from the filtered frame, which restores the harmonics."""
    smoothing_reach: int
    """Frames to each side over which the final filter is averaged, against musical noise."""
    level_steps: int
    """Steps that fit each frame's speech power to its envelope. With 0 it is the noisy power less the noise's."""
    acoustic_weight: float
    """SQWF: the weight of each frame's log likelihood beside the segment model's log probability."""
    candidates: int = 16
    """SQWF: the K nearest codewords from which each frame's iterations start."""
    iterations: int = 3
    """IWF only; the others run until they repeat themselves."""
    constraints: bool = False
    """IWF: Hansen and Clements's constraints within and across frames."""

    def __post_init__(self) -> None:
        if self.loop not in LOOPS:
            raise UsageError(f"there is no loop {self.loop!r}; choose one of {', '.join(LOOPS)}")
        if self.candidates < 1 or not 1 <= self.iterations <= 50 or not 0 <= self.acoustic_weight <= 1000:
            raise UsageError("give 1 or more candidates, 1 to 50 iterations, and an acoustic weight of 0 to 1000")


VARIANTS = {
    "tuned": Variant("power", noise_margin=1.5, refined=True, smoothing_reach=5, level_steps=2, acoustic_weight=0.25),
    "paper": Variant("literal", noise_margin=1, refined=False, smoothing_reach=0, level_steps=0, acoustic_weight=0),
}
_SETTINGS = {
    "iwf": ("variant", "loop", "iterations", "constraints"),
    "ccwf": ("variant", "loop"),
    "mqwf": ("variant", "loop"),
    "sqwf": ("variant", "loop", "candidates", "acoustic_weight"),
}


def choose_variant(method: str, **settings: Any) -> Variant:
    """The variant named by the setting `variant`, with any other settings that are not None put in."""
    given = {name: value for name, value in settings.items() if value is not None}
    for name in given.keys() - set(_SETTINGS.get(method, ())):
        owners = [owner for owner, names in _SETTINGS.items() if name in names]
        remedy = f"it belongs to {', '.join(owners)}" if owners else "check its spelling"
        raise UsageError(f"the method {method} has no setting {name.replace('_', '-')}; {remedy}")
    name = given.pop("variant", "tuned")
    if name not in VARIANTS:
        raise UsageError(f"there is no variant {name!r}; choose one of {', '.join(VARIANTS)}")
    return replace(VARIANTS[name], **given)
