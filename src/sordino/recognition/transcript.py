"""Timed words, and their text formats."""

import html
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import pairwise

from sordino.errors import UsageError

FORMATS = ("txt", "json", "srt", "vtt", "ctm")
_LINE_CHARACTERS = 42
_CUE_SECONDS, _CUE_PAUSE_SECONDS = 6.0, 0.7
_LINGER_SECONDS = 0.3
_CLAUSE_END = re.compile(r"[,;:.!?][\"'\u201d\u2019)]*$")
_SENTENCE_END = re.compile(r"(?<!\b[MD]r)(?<!\bMrs)[.!?][\"'\u201d\u2019)]*$")


@dataclass(frozen=True, slots=True)
class Word:
    word: str
    start: float
    """Seconds from the start of the recording."""
    end: float
    confidence: float
    """The chance that the word is right."""
    channel: int = 0


@dataclass(frozen=True)
class Transcript:
    lines: list[list[Word]]
    """The words of each stretch of speech. A stretch that a grammar answered with "none of these" has none."""

    @property
    def words(self) -> list[Word]:
        return [word for line in self.lines for word in line]

    @property
    def text(self) -> str:
        return _text(self.words)

    def format(self, name: str, *, recording: str = "recording") -> str:
        """The transcript as txt, json, srt, vtt or ctm. Only ctm names the `recording`."""
        return "".join(render(self.lines, name, recording, labelled=any(word.channel for word in self.words)))


def check_format(name: str) -> None:
    if name not in FORMATS:
        raise UsageError(f"there is no format {name!r}; choose one of {', '.join(FORMATS)}")


def render(lines: Iterable[list[Word]], name: str, recording: str, *, labelled: bool) -> Iterator[str]:
    """The text in pieces, each as soon as its line is known. `labelled` puts the channel before lines and cues."""
    check_format(name)

    def label(words: list[Word]) -> str:
        return f"[{words[0].channel}] " if labelled else ""

    if name == "txt":
        yield from (f"{label(line)}{_text(line)}\n" for line in lines if line)
    elif name == "json":
        words = [word for line in lines for word in line]
        yield json.dumps({"text": _text(words), "words": [asdict(word) for word in words]}, ensure_ascii=False) + "\n"
    elif name == "ctm":
        # Fields are parted by spaces, and a leading ;; starts a comment.
        source = re.sub(r"\s|^;", "_", recording)
        for word in (word for line in lines for word in line):
            span, text = f"{word.start:.2f} {word.end - word.start:.2f}", word.word.replace(" ", "_")
            yield f"{source} {word.channel + 1} {span} {text} {word.confidence:.3f}\n"
    else:
        if name == "vtt":
            yield "WEBVTT\n\n"
        mark, escape = (".", _escape_vtt) if name == "vtt" else (",", _escape_srt)
        for number, (words, end) in enumerate((cue for line in lines for cue in _cues(line)), 1):
            span = f"{_clock(words[0].start, mark)} --> {_clock(end, mark)}"
            yield f"{number}\n{span}\n{label(words)}{escape(_wrapped(words))}\n\n"


def _text(words: list[Word]) -> str:
    return " ".join(word.word for word in words)


def _cues(line: list[Word]) -> Iterator[tuple[list[Word], float]]:
    """Each cue's words and end. It lingers for the reader, but never over the next."""
    groups = _split(line) if line else []
    for group, following in zip(groups, [*groups[1:], None], strict=False):
        end = group[-1].end
        yield group, end if following is None else max(end, min(end + _LINGER_SECONDS, following[0].start))


def _split(words: list[Word]) -> list[list[Word]]:
    """Cut at sentence ends and pauses, then at the most natural point near the middle until every piece fits."""
    cuts = range(1, len(words))
    sure = [
        i
        for i in cuts
        if words[i].start - words[i - 1].end > _CUE_PAUSE_SECONDS or _SENTENCE_END.search(words[i - 1].word)
    ]
    fits = words[-1].end - words[0].start <= _CUE_SECONDS and len(_text(words)) <= 2 * _LINE_CHARACTERS
    if not cuts or (not sure and fits and max(map(len, _wrapped(words).split("\n"))) <= _LINE_CHARACTERS):
        return [words]

    def naturalness(i: int) -> float:
        pause = words[i].start - words[i - 1].end
        return pause + 0.3 * bool(_CLAUSE_END.search(words[i - 1].word)) - abs(i / len(words) - 0.5)

    edges = [0, *(sure or [max(cuts, key=naturalness)]), len(words)]
    return [piece for low, high in pairwise(edges) for piece in _split(words[low:high])]


def _wrapped(words: list[Word]) -> str:
    if len(words) == 1 or len(_text(words)) <= _LINE_CHARACTERS:
        return _text(words)
    halves = ((_text(words[:cut]), _text(words[cut:])) for cut in range(1, len(words)))
    return "\n".join(min(halves, key=lambda pair: max(map(len, pair))))


def _clock(seconds: float, mark: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{mark}{milliseconds:03}"


def _escape_vtt(text: str) -> str:
    return html.escape(text, quote=False)


def _escape_srt(text: str) -> str:
    """SRT has no escapes, so an invisible word joiner breaks up what players would read as a tag or a time."""
    return re.sub(r"[<{\\]|--(?=>)", "\\g<0>\u2060", text)
