"""From the inputs and output on a command line to one task for each file."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from sordino.audio.folders import AUDIO_SUFFIXES, find_audio
from sordino.batch.job import Outcome, Task
from sordino.errors import SordinoError, UsageError
from sordino.files import STANDARD_STREAM

CLEAN_MARK = ".clean"


@dataclass
class Plan:
    is_batch: bool
    tasks: list[Task] = field(default_factory=list)
    skipped: list[Task] = field(default_factory=list)
    """Their outputs exist."""
    refused: list[Outcome] = field(default_factory=list)


def plan_tasks(
    inputs: Sequence[Path],
    output: str | None,
    suffix_for: Callable[[Path], str],
    *,
    overwrite: bool,
    searched_suffixes: frozenset[str] = AUDIO_SUFFIXES,
) -> Plan:
    """`output` is as typed, since a final slash makes it a folder. None puts `<stem>.clean<suffix>` beside each input.

    `suffix_for` gives the suffix of a source's output wherever `output` does not name the file.
    """
    is_batch = len(inputs) > 1 or (inputs[0] != STANDARD_STREAM and inputs[0].is_dir())
    if is_batch and STANDARD_STREAM in inputs:
        raise UsageError("standard input (-) cannot be one of several inputs; give it alone")
    target = None if output is None else Path(output)
    to_folder = output not in (None, "-") and (
        is_batch or Path(str(output)).is_dir() or str(output).endswith(("/", os.sep))
    )
    if target and to_folder:
        _check_folder(target, inputs)

    def place(source: Path, relative: Path, *, keep_suffix: bool = False) -> Path:
        stem = source.name if keep_suffix else source.stem
        if target is None:
            return source if source == STANDARD_STREAM else source.with_name(stem + CLEAN_MARK + suffix_for(source))
        return target / relative.with_name(stem + suffix_for(source)) if to_folder else target

    found = dict(_expand(inputs, target if to_folder else None, searched_suffixes))
    outputs = {source: place(source, relative) for source, relative in found.items()}
    # x.wav and x.flac cannot both become x.txt, so they become x.wav.txt and x.flac.txt.
    claims = Counter(outputs.values())
    for source, relative in found.items():
        if claims[outputs[source]] > 1 and suffix_for(source) != source.suffix:
            outputs[source] = place(source, relative, keep_suffix=True)
    return _sort_out(outputs, is_batch=is_batch, overwrite=overwrite)


def _check_folder(folder: Path, inputs: Sequence[Path]) -> None:
    if STANDARD_STREAM in inputs:
        raise UsageError(f"{folder}: standard input has no name to use in a folder; name the output file")
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder}: a file, where several inputs need a folder; name a folder")


def _expand(inputs: Sequence[Path], output: Path | None, suffixes: frozenset[str]) -> Iterator[tuple[Path, Path]]:
    """Each source once, with its path in an output folder."""
    seen: set[str] = set()
    for given in inputs:
        if given == STANDARD_STREAM or not given.is_dir():
            sources = {given: Path(given.name)}
        else:
            sources = {path: path.relative_to(given) for path in find_audio(given, suffixes)}
            sources = {path: relative for path, relative in sources.items() if not path.stem.endswith(CLEAN_MARK)}
            if (
                output and given.resolve() in output.resolve().parents
            ):  # or a second run would clean the first's outputs
                inner = output.resolve().relative_to(given.resolve())
                sources = {path: relative for path, relative in sources.items() if not relative.is_relative_to(inner)}
        for source, relative in sources.items():
            if (name := os.path.abspath(source)) not in seen:  # noqa: PTH100
                seen.add(name)
                yield source, relative
    if not seen:
        raise SordinoError(
            f"{', '.join(map(str, inputs))}: no recordings found; name the files if their suffix is unusual"
        )


def _identities(paths: Iterable[Path]) -> dict[Path, str]:
    """For each path, a name that every other way to write it shares."""
    real_folder = cache(os.path.realpath)
    names = {}
    for path in paths:
        folder, name = os.path.split(path)
        name = os.path.realpath(path) if os.path.islink(path) else f"{real_folder(folder)}{os.sep}{name}"  # noqa: PTH114
        names[path] = name.casefold() if sys.platform in ("darwin", "win32") else name
    return names


def _sort_out(outputs: dict[Path, Path], *, is_batch: bool, overwrite: bool) -> Plan:
    plan = Plan(is_batch)
    sources = set(_identities(outputs.keys() - {STANDARD_STREAM}).values())
    names = _identities(outputs.values())
    claims = Counter(names[output] for output in outputs.values())
    for source, output in outputs.items():
        try:
            task = Task(source, output, 1 if source == STANDARD_STREAM else max(source.stat().st_size, 1))
        except OSError as error:
            plan.refused.append(Outcome(Task(source, output), failure=f"{source}: {error.strerror}; check the name"))
            continue
        if output == STANDARD_STREAM:
            plan.tasks.append(task)
        elif names[output] in sources:
            raise UsageError(f"{output}: this is an input, which is never overwritten; choose another output")
        elif claims[names[output]] > 1:
            failure = f"{source}: another input would also become {output}; rename one, or give their common folder"
            plan.refused.append(Outcome(task, failure=failure))
        elif overwrite or not os.path.isfile(output):  # noqa: PTH113
            plan.tasks.append(task)
        elif is_batch:
            plan.skipped.append(task)
        else:
            plan.refused.append(Outcome(task, failure=f"{output}: already exists; add --overwrite to replace it"))
    return plan
