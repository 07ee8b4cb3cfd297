"""Carrying out a plan from the command line: progress, results in input order, the summary and the exit status."""

import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import typer

from sordino.audio.folders import AUDIO_SUFFIXES
from sordino.audio.formats import RAW_SUFFIXES, check_writable, writable_suffix
from sordino.batch.job import Job, Outcome, Task
from sordino.batch.plan import Plan, plan_tasks
from sordino.cli.progress import progress_bar
from sordino.cores import confine_libraries, thread_count
from sordino.errors import SordinoError, UsageError
from sordino.files import STANDARD_STREAM, check_output, remove_partials

_MOST_NAMED = 20


def plan_audio(
    inputs: list[Path],
    output: str | None,
    also_read: list[Path | None],
    *,
    overwrite: bool,
    raw: bool = False,
    on_cluster: bool = False,
) -> Plan:
    """The plan of a command that writes recordings. Each keeps its format if that can be written, or becomes WAV."""
    plan = plan_tasks(
        inputs,
        output,
        writable_suffix,
        overwrite=overwrite,
        searched_suffixes=RAW_SUFFIXES if raw else AUDIO_SUFFIXES,
    )
    for task in plan.tasks:
        check_writable(task.output)
        if task.output != STANDARD_STREAM:
            check_output(task.output, filter(None, also_read), overwrite=True)
        elif plan.is_batch or on_cluster:
            raise UsageError("standard output takes one recording, made on this machine; name a folder with -o")
        elif sys.stdout.isatty():
            raise UsageError("audio is not written to a terminal; name a file with -o, or pipe it to a program")
    return plan


def run_plan(job: Job, plan: Plan, *, jobs: int | None, cluster: str | None) -> None:
    """Call this before importing NumPy, so that BLAS starts no threads of its own."""
    confine_libraries()
    threads = thread_count(jobs)
    if cluster and any(task.source == STANDARD_STREAM for task in plan.tasks):
        raise UsageError("workers on a cluster cannot read standard input; name a file")
    if plan.refused and not plan.is_batch:
        raise SordinoError(plan.refused[0].failure)
    prints_to_terminal = any(task.output == STANDARD_STREAM for task in plan.tasks) and sys.stdout.isatty()
    from_pipe = any(task.source == STANDARD_STREAM for task in plan.tasks)
    total_bytes = sum(task.size_bytes for task in plan.tasks)
    with (
        _handling(signal.SIGTERM, _unwind),
        _handling(signal.SIGINT, _end_input) if from_pipe else nullcontext(),
        progress_bar(total_bytes, shown=not (prints_to_terminal or from_pipe)) as draw,
    ):
        tally = _Tally(plan, draw)
        if plan.is_batch or cluster:
            _run_many(job, plan.tasks, threads, cluster, tally)
        else:
            (task,) = plan.tasks
            text = job.load(threads)(task.source, task.output, lambda fraction: tally.advance(task, fraction))
            tally.finish(Outcome(task, text))
    remove_partials(task.output for task in plan.tasks + plan.skipped)
    if plan.is_batch:
        print(f"sordino: {tally.summary()}", file=sys.stderr)
    if tally.failed:
        raise typer.Exit(1)


def _run_many(job: Job, tasks: list[Task], threads: int, cluster: str | None, tally: "_Tally") -> None:
    from sordino.batch.cluster import run_on_cluster
    from sordino.batch.local import run_locally

    if not tasks:
        return
    if tasks[0].output != STANDARD_STREAM:
        # Largest first, so that no core is left with a long file when the others have finished.
        tasks = sorted(tasks, key=lambda task: -task.size_bytes)
    outcomes = run_on_cluster(job, tasks, cluster) if cluster else run_locally(job, tasks, threads, tally.advance)
    with closing(outcomes):
        for outcome in outcomes:
            tally.finish(outcome)


@contextmanager
def _handling(number: signal.Signals, handler: Callable[[int, object], None]) -> Iterator[None]:
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


def _unwind(number: int, frame: object) -> None:
    """Let `kill` unwind as Ctrl-C does, which stops the workers and removes partial outputs."""
    sys.exit(128 + number)


def _end_input(number: int, frame: object) -> None:
    """Ctrl-C is how a live recording is stopped, so it ends the input and the result is kept. A second one aborts."""
    signal.signal(number, signal.default_int_handler)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    print("sordino: interrupted; the result ends with what has arrived", file=sys.stderr)


class _Tally:
    def __init__(self, plan: Plan, draw: Callable[[float, str], None]) -> None:
        self._plan, self._draw = plan, draw
        self._finished = self._finished_bytes = 0
        self._running_bytes: dict[Task, float] = {}
        self._unprinted = deque(plan.tasks)
        self._texts: dict[Task, str] = {}
        self.failed: list[Task] = []
        for outcome in plan.refused:
            self._fail(outcome)

    def advance(self, task: Task, fraction: float) -> None:
        self._running_bytes[task] = fraction * task.size_bytes
        label = f"{self._finished}/{len(self._plan.tasks)} files" if self._plan.is_batch else task.source.name
        self._draw(self._finished_bytes + sum(self._running_bytes.values()), label)

    def finish(self, outcome: Outcome) -> None:
        self._finished += 1
        self.advance(outcome.task, 1)
        self._finished_bytes += int(self._running_bytes.pop(outcome.task))
        if outcome.failure:
            self._fail(outcome)
        self._texts[outcome.task] = outcome.text or ""
        while self._unprinted and self._unprinted[0] in self._texts:
            if text := self._texts.pop(self._unprinted.popleft()):
                print(text, end="", flush=True)

    def _fail(self, outcome: Outcome) -> None:
        self.failed.append(outcome.task)
        print(f"sordino: {outcome.failure}", file=sys.stderr)

    def summary(self) -> str:
        parts = [f"{self._finished + len(self._plan.refused) - len(self.failed)} done"]
        if self._plan.skipped:
            parts.append(f"{len(self._plan.skipped)} skipped (the output exists; --overwrite replaces it)")
        if self.failed:
            names = ", ".join(str(task.source) for task in self.failed[:_MOST_NAMED])
            parts.append(f"{len(self.failed)} failed: {names}{', ...' if len(self.failed) > _MOST_NAMED else ''}")
        return ", ".join(parts)
