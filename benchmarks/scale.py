"""Long files, many files and interrupted runs, through the command.

    python -m benchmarks.scale DATA memory [--minutes 12 120]   peak memory and time against length
    python -m benchmarks.scale DATA cores [--files 1000] [--minutes 30]   --jobs 2 against --jobs 1
    python -m benchmarks.scale DATA recovery [--files 200]   a kill in mid-batch, and a lost local or Dask worker

Each takes --commands, such as "enhance --method sqwf" "transcribe --model sphinx". The audio is DATA/pairs/noisy,
repeated. `cores` measures wall-clock time and needs a quiet machine. Linux only.
"""

import argparse
import itertools
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import soundfile

from sordino.enhancement.methods import METHODS

RATE = 16000


def clips(data):
    return (soundfile.read(path, dtype="int16")[0] for path in itertools.cycle(sorted(data.glob("pairs/noisy/*"))))


def long_file(data, folder, minutes):
    path, length = folder / f"{minutes}.wav", round(minutes * 60 * RATE)
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for clip in itertools.takewhile(lambda _: file.frames < length, clips(data)):
            file.write(clip[: length - file.frames])
    return path


def short_files(data, folder, count):
    folder.mkdir()
    for number, clip in zip(range(count), clips(data), strict=False):
        soundfile.write(folder / f"{number}.wav", clip, RATE)
    return folder


@contextmanager
def started(module, *arguments, **options):
    """A Python module running in its own process group, which is killed on leaving."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def dask_cluster(folder):
    """A scheduler and two workers on the loopback interface: yields the address and the workers' processes."""
    contact = folder / "scheduler.json"
    contact.unlink(missing_ok=True)
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", contact)
    worker = ("worker", *local, "--nthreads", 1, "--no-nanny", "--local-directory", folder)
    with ExitStack() as stack:
        stack.enter_context(started("dask", "scheduler", *local, "--port", 0, stderr=subprocess.DEVNULL))
        workers = [stack.enter_context(started("dask", *worker, stderr=subprocess.PIPE, text=True)) for _ in range(2)]
        for process in workers:
            assert any("Registered to" in line for line in process.stderr), "a Dask worker did not start"
        yield json.loads(contact.read_text())["address"], workers


def kill_a_local_worker(batch):
    next(child for child in psutil.Process(batch.pid).children() if "spawn_main" in str(child.cmdline())).kill()


def wait_for_outputs(folder, count):
    deadline = time.monotonic() + 1800
    while len(list(folder.glob("[!.]*"))) < count:
        assert time.monotonic() < deadline, "the batch has stalled"
        time.sleep(0.005)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def sordino(command, source, output, *options):
    return started("sordino", *shlex.split(command), source, "-o", f"{output}/", *options)


def measure(command, source, output, *options):
    """Wall-clock seconds, processor seconds and peak megabytes of a run into an empty folder."""
    shutil.rmtree(output, ignore_errors=True)
    start = time.perf_counter()
    with sordino(command, source, output, *options) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed on {source}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def memory(arguments, folder):
    minutes = arguments.minutes or (12, 120)
    warm_up, *files = (long_file(arguments.data, folder, length) for length in (0.1, *minutes))
    yield "command", *(f"{title}, {length:g} min" for title in ("MB", "processor s") for length in minutes), "growth"
    for command in arguments.commands or [f"enhance --method {method}" for method in (*METHODS, "neural --live")]:
        _, *runs = (measure(command, path, folder / "out") for path in (warm_up, *files))
        _, seconds, megabytes = zip(*runs, strict=True)
        growth = f"{megabytes[-1] / megabytes[0] - 1:+.1%}"
        yield command, *(f"{size:.0f}" for size in megabytes), *(f"{spent:.1f}" for spent in seconds), growth


def cores(arguments, folder):
    count = 1000 if arguments.files is None else arguments.files
    sources = {f"{count} files": short_files(arguments.data, folder / "in", count)} if count else {}
    sources |= {f"{length:g} min": long_file(arguments.data, folder, length) for length in arguments.minutes or [30]}
    yield "command", "input", "s, 1 job", "s, 2 jobs", "ratio"
    for command in arguments.commands or ["enhance"]:
        measure(command, long_file(arguments.data, folder, 0.1), folder / "out")
        for name, source in sources.items():
            turns = [
                [measure(command, source, folder / "out", "-j", jobs)[0] for jobs in (1, 2)]
                for _ in range(arguments.repeats)
            ]
            one, two = map(min, zip(*turns, strict=True))
            yield command, name, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}"


def recovery(arguments, folder):
    count = arguments.files or 200
    source, output = short_files(arguments.data, folder / "in", count), folder / "out"

    def disturbed(command, options, disturb):
        shutil.rmtree(output)
        with sordino(command, source, output, *options) as batch:
            wait_for_outputs(output, count // 3)
            disturb(batch)
            done = len(list(output.glob("[!.]*")))
            if batch.wait() == -signal.SIGKILL:
                with sordino(command, source, output, *options) as second:
                    second.wait()
        return f"{done} of {count}", "yes" if contents(output) == expected else "NO"

    yield "command", "killed", "outputs by then", "equal to an undisturbed run"
    for command in arguments.commands or ["enhance"]:
        measure(command, source, output)
        expected = contents(output)
        yield command, "all, then run again", *disturbed(command, ("-j", 2), lambda b: os.killpg(b.pid, signal.SIGKILL))
        yield command, "a local worker", *disturbed(command, ("-j", 2), kill_a_local_worker)
        with dask_cluster(folder) as (address, workers):
            yield command, "a Dask worker", *disturbed(command, ("--cluster", address), lambda _: workers[0].kill())


def main():
    checks = {check.__name__: check for check in (memory, cores, recovery)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--commands", nargs="+")
    parser.add_argument("--minutes", nargs="+", type=float)
    parser.add_argument("--files", type=int)
    parser.add_argument("--repeats", type=int, default=2, help="cores: the best of this many runs counts")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for number, row in enumerate(checks[arguments.check](arguments, Path(folder))):
            print(f"| {' | '.join(row)} |" + ("" if number else "\n" + "|---" * len(row) + "|"), flush=True)


if __name__ == "__main__":
    main()
