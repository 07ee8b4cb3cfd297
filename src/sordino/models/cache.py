"""Models that are slow to derive from their source files, kept in the user's cache folder."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from sordino.arrays import Array
from sordino.errors import SordinoError
from sordino.models.store import load_model, save_model

Derived = tuple[dict[str, Array], dict[str, Any]]


def cache_folder() -> Path:
    return Path(os.environ.get("SORDINO_CACHE") or platformdirs.user_cache_path("sordino"))


def cached(kind: str, version: int, key: str, derive: Callable[[], Derived]) -> Derived:
    """The arrays and settings that `derive` makes. `key` must change whenever their source does.

    Entries appear atomically, so runs may share the cache. A damaged or unwritable one only costs time.
    """
    path = cache_folder() / f"{kind}-{version}-{key}.safetensors"
    with suppress(SordinoError):
        return load_model(path, kind, version)
    arrays, settings = derive()
    with suppress(OSError, SordinoError):
        save_model(path, kind, version, arrays, settings)
    return arrays, settings
