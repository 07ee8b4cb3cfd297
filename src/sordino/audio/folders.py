"""Finding the recordings in a folder."""

import os
from pathlib import Path

from sordino.errors import SordinoError

_SOUND = "aac ac3 aif aifc aiff amr ape au bwf caf flac m4a m4b mka mp2 mp3 oga ogg opus rf64 sph w64 wav wave wma wv"
_VIDEO = "3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts ogv webm wmv"
AUDIO_SUFFIXES = frozenset(f".{name}" for name in f"{_SOUND} {_VIDEO}".split())


def find_audio(folder: Path, suffixes: frozenset[str] = AUDIO_SUFFIXES) -> list[Path]:
    """The recordings at any depth, sorted. Hidden names are passed over; links are followed, but not in circles."""

    def refuse(error: OSError) -> None:
        raise SordinoError(f"{error.filename}: cannot be searched ({error.strerror})") from error

    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        above = {path.resolve() for path in (here, *here.parents) if path.is_relative_to(folder)}
        folders[:] = [name for name in folders if name[0] != "." and (here / name).resolve() not in above]
        found += [here / name for name in names if name[0] != "." and Path(name).suffix.lower() in suffixes]
    return sorted(found)
