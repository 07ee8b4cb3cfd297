import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sordino.audio.folders import recordings_at
from sordino.cli.options import Overwrite
from sordino.cli.progress import progress_bar
from sordino.files import check_output


def command(
    data: Annotated[Path, Argument(help="A folder of clean speech, or one recording.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    rate: Annotated[int | None, Option(metavar="8000|16000", help="The band.  [default: as the first file]")] = None,
    codewords: Annotated[int, Option(help="Size of the codebook of CCWF and SQWF.")] = 64,
    matrices: Annotated[int, Option(help="Size of the codebook of MQWF.")] = 256,
    minutes: Annotated[float, Option(help="The most speech to learn from.")] = 60,
    overwrite: Overwrite = False,
) -> None:
    """Learn the codebooks and the segment model of ccwf, mqwf and sqwf."""
    paths = recordings_at(data, "clean speech")
    check_output(output, paths, overwrite=overwrite)
    from sordino.audio.reader import open_audio
    from sordino.enhancement.wiener.prior import band_for
    from sordino.training.prior import train_prior

    if rate is None:
        with open_audio(paths[0]) as first:
            rate = band_for(first.rate_hz)
    with progress_bar(1) as draw:
        prior, used = train_prior(paths, rate, codewords=codewords, matrices=matrices, minutes=minutes, progress=draw)
    prior.save(output)
    nodes = len(prior.tree.symbols)
    print(f"sordino: {output}: {rate} Hz, {nodes} segment nodes, from {used:.1f} minutes of speech", file=sys.stderr)
