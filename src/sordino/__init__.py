"""Clean and transcribe noisy speech on an ordinary CPU, offline."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `sordino --help` does not wait for NumPy.
_HOMES = {
    "Enhancer": "enhancement.enhancer",
    "enhance": "enhancement.enhancer",
    "Recognizer": "recognition.recognizer",
    "transcribe": "recognition.recognizer",
    "SordinoError": "errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sordino' has no attribute {name!r}")
    return getattr(import_module(f"sordino.{_HOMES[name]}"), name)
