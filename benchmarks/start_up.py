"""What a new process waits for, beside `import noisereduce`.

    python -m benchmarks.start_up

Use an environment without torch, installed by pip so that its bytecode is compiled. Each figure is the least
processor time of five runs, after a first that fills the caches.
"""

import resource
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import soundfile


def processor_seconds(*arguments):
    marks = []
    for _ in range(6):
        subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
        marks.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
    return min(later - earlier for earlier, later in pairwise(marks))


def main():
    if find_spec("torch"):
        raise SystemExit("noisereduce imports torch if it can; use an environment without it")
    samples, rate = soundfile.read(Path(__file__).parents[1] / "examples" / "noisy.wav")
    peer = processor_seconds("-c", "import noisereduce")
    print(f"| | seconds | of noisereduce's import |\n|---|---|---|\n| import noisereduce | {peer:.2f} | |")
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(clip := Path(folder, "clip.wav"), samples[: 3 * rate], rate)
        calls = {"sordino --help": ["--help"]}
        for method in ("neural", "lsa", "sqwf"):
            calls[f"a 3 s clip, {method}"] = ["enhance", clip, "--overwrite", "--method", method]
        for name, arguments in calls.items():
            seconds = processor_seconds("-m", "sordino", *arguments)
            print(f"| {name} | {seconds:.2f} | {seconds / peer:.2f} |")


if __name__ == "__main__":
    main()
