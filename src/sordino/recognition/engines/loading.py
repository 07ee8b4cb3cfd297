"""From `--model` and its options to an engine."""

import os
from pathlib import Path

from sordino.enhancement.methods import METHODS
from sordino.errors import SordinoError, UsageError
from sordino.files import PathLike
from sordino.recognition.engines.engine import ENGLISH, Engine

GMM_METHODS = ("swv", "wv", "pmc", "afe")
FRONT_ENDS = (*METHODS, "none", *GMM_METHODS)


def load_engine(
    model: PathLike, method: str, enhancer: Path | None = None, almi: float | None = None, lexicon: Path | None = None
) -> Engine:
    if method not in FRONT_ENDS:
        raise UsageError(f"there is no method {method!r}; choose one of {', '.join(FRONT_ENDS)}")
    if almi is not None and (method in ("none", "pmc", "afe") or not 0 <= almi <= 1e4):
        raise UsageError("ALMI scales a method's variance: give 0 to 10000, and a method that has one")
    if enhancer and method not in METHODS:
        raise UsageError(f"the method {method} takes no enhancer model")
    if (gmm := _gmm_path(model)) is not None:
        from sordino.recognition.engines.gmm import GmmEngine

        return GmmEngine(gmm, method, enhancer, almi, lexicon)
    from sordino.recognition.engines.ctc import DEFAULT_CHECKPOINT, CtcEngine

    if method in GMM_METHODS or almi is not None or lexicon:
        raise UsageError(
            f"--almi, --lexicon and the methods {', '.join(GMM_METHODS)} are for GMM models; add --model sphinx"
        )
    return CtcEngine(DEFAULT_CHECKPOINT if model == "wav2vec2" else os.fspath(model), method, enhancer)


def _gmm_path(model: PathLike) -> Path | None:
    if model in ("sphinx", "wav2vec2"):
        return ENGLISH / "en-us" if model == "sphinx" else None
    path = Path(model)
    if path.is_file() or (path / "mdef").exists():
        return path
    if not path.is_dir():
        if path.is_absolute() or len(path.parts) != 2 or path.parent.is_dir():
            raise SordinoError(
                f"{model}: no such model; give wav2vec2, sphinx, a path, or a hub name such as owner/model"
            )
        return None
    if (path / "config.json").exists():
        return None
    inner = list(path.glob("*/mdef"))
    if len(inner) != 1:
        raise SordinoError(f"{model}: holds neither a wav2vec2 checkpoint (config.json) nor one Sphinx model (mdef)")
    return inner[0].parent
