from pathlib import Path
from typing import Annotated

from typer import Option

from sordino.batch.mix import MixJob
from sordino.cli.batch import plan_audio, run_plan
from sordino.cli.options import Inputs, Jobs, Overwrite


def command(
    inputs: Inputs,
    output: Annotated[str, Option("--output", "-o", metavar="OUTPUT", help="A file, a folder, or -.")],
    snr: Annotated[float, Option(metavar="DB", help="The signal-to-noise ratio.")],
    noise: Annotated[str, Option(metavar="FILE|FOLDER|white|pink|brown", help="What to add.")] = "white",
    segmental: Annotated[bool, Option("--segmental", help="The SNR is the mean over 30 ms frames.")] = False,
    seed: Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same mixtures.")] = 0,
    jobs: Jobs = None,
    overwrite: Overwrite = False,
) -> None:
    """Add noise to recordings at a chosen signal-to-noise ratio."""
    plan = plan_audio(inputs, output, [Path(noise)], overwrite=overwrite)
    run_plan(MixJob(noise, snr, segmental, seed), plan, jobs=jobs, cluster=None)
