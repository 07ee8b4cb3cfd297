"""Reading users' text files, and writing outputs that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sordino.errors import SordinoError


def read_lines(path: Path) -> list[str]:
    """The lines of a UTF-8 file, without their line ends."""
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise SordinoError(f"{path}: not UTF-8 text (byte {error.start}); save it as UTF-8") from error
    except OSError as error:
        raise SordinoError(f"{path}: {error.strerror}") from error


@contextmanager
def atomic_output(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path` to write to; it becomes `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
