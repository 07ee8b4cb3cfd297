"""Sentences from text files as people write them: prose, wrapped or not, or one sentence a line."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

from sordino.errors import SordinoError
from sordino.recognition.language.text import split_sentences, spoken_words

_OPENERS: dict[str, Callable[..., TextIO]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_SENTENCE_MARKS = re.compile(r"</?s>", re.IGNORECASE)
_PROSE = re.compile(r"[.!?][\"'\u201d\u2019)]*(\s|$)")


def text_files(source: Path) -> list[Path]:
    """The file itself, or a folder's *.txt files, compressed or not."""
    if not source.is_dir():
        return [source]
    suffixes = tuple(f".txt{suffix}" for suffix in ("", *_OPENERS))
    return sorted(path for path in source.rglob("*") if path.name.lower().endswith(suffixes))


def read_sentences(source: Path) -> Iterator[list[str]]:
    for path in text_files(source):
        try:
            with _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig") as file:
                for passage in _unwrapped(_SENTENCE_MARKS.sub(" ", line).strip() for line in file):
                    yield from filter(None, map(spoken_words, split_sentences(passage)))
        except UnicodeDecodeError as error:
            raise SordinoError(f"{path}: not UTF-8 text; save it as plain text in UTF-8") from error
        except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
            raise SordinoError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _unwrapped(lines: Iterator[str]) -> Iterator[str]:
    """Join the lines of a wrapped paragraph. It shows by its punctuation; other lines each stand alone."""
    paragraph: list[str] = []
    for line in chain(lines, [""]):
        if line:
            paragraph.append(line)
        if not line or len(paragraph) >= 1000:
            # A short line was ended on purpose: it is a title, or an item of a list.
            wrapped = sum(bool(_PROSE.search(text)) for text in paragraph) > len(paragraph) / 10
            yield from "".join(text + (" " if wrapped and len(text) > 45 else "\n") for text in paragraph).split("\n")
            paragraph = []
