"""The experiments of the segment-quantized Wiener filter paper (Interspeech 2005), on read English at 8 kHz.

    python -m benchmarks.paper_1 DATA [--out results/paper-1] [--seconds 600]

Trains a prior on 3,000 s of DATA/speech/train, adds white noise of known variance to other speakers, from
DATA/speech/dev, and writes tables.md and three figures. Intervals are 95% bootstrap intervals over speakers.
"""

import argparse
import sys
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from sordino.audio.folders import find_audio
from sordino.audio.reader import read_mono
from sordino.cores import confine_libraries
from sordino.dsp.lpc import autocorrelation, levinson, lpc_to_lsf, spectral_transition
from sordino.dsp.quantizer import nearest
from sordino.dsp.stft import power_spectra
from sordino.enhancement.classical import ClassicalEstimator
from sordino.enhancement.enhancer import Enhancer
from sordino.enhancement.stream import Pipeline
from sordino.enhancement.wiener.frames import NoisyFrames
from sordino.enhancement.wiener.prior import FRAMINGS, ORDERS, load_prior
from sordino.enhancement.wiener.rules import wiener_rule
from sordino.enhancement.wiener.variant import VARIANTS, choose_variant
from sordino.evaluation.corpus import read_corpus
from sordino.evaluation.measures import log_likelihood_ratio, segmental_snr
from sordino.evaluation.mixing import noise_scale
from sordino.training.prior import train_prior

RATE = 8000
FRAMING, ORDER = FRAMINGS[RATE], ORDERS[RATE]
SNRS = (-5, 0, 5)
SWEEP = (1, 2, 4, 8, 16, 32, 64)
LOOPS = ("literal", "power", "em")
METHODS = ("ccwf", "mqwf", "sqwf")
MEASURES = ("Segmental SNR, dB", "LLR", "Correlation of the STM with the clean speech's")


class System(NamedTuple):
    method: str
    form: str = ""
    """A loop, with all else as in the paper; or `tuned`."""
    candidates: int = 16

    def __str__(self):
        return f"{self.method.upper()}, {self.form}" if self.form else self.method


NOISY, ORACLE, NEURAL = System("noisy"), System("oracle"), System("neural")
ROWS = [NOISY, *(System(method, loop) for loop in LOOPS for method in METHODS), ORACLE, System("sqwf", "tuned"), NEURAL]


def predictors(samples):
    return levinson(autocorrelation(power_spectra(samples[:, None], FRAMING), ORDER))


def transition(samples):
    return spectral_transition(predictors(samples))


class OracleRule:
    """Filters each frame with the codeword nearest to the clean frame."""

    lookahead_frames = 0

    def __init__(self, prior, clean):
        self._prior = prior
        self._choices = nearest(lpc_to_lsf(predictors(clean)), prior.codebook)[:, 0]

    def gains(self, power, noise, *, final):
        choices, self._choices = np.split(self._choices, [len(power)])
        return NoisyFrames(power, noise, ORDER, VARIANTS["paper"]).gains(self._prior.shapes, choices)


class Experiment:
    def __init__(self, data, prior_path, seconds):
        self._prior_path, self._prior = prior_path, load_prior(prior_path)
        self._neural = Enhancer(jobs=1)
        by_speaker = {}
        for utterance in read_corpus(data / "speech" / "dev"):
            by_speaker.setdefault(utterance.speaker, []).append(utterance)
        self.clean, speakers = [], []
        for utterance in (u for turn in zip_longest(*by_speaker.values()) for u in turn if u):
            if sum(map(len, self.clean)) < seconds * RATE:
                self.clean.append(read_mono(utterance.path, RATE))
                speakers.append(utterance.speaker)
        self._speakers = np.unique(speakers, return_inverse=True)[1]
        self.speaker_count = count = self._speakers.max() + 1
        self._draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), 10_000)
        self._transitions = [transition(clean) for clean in self.clean]
        self.scores, self._rule = cache(self._scores), cache(self._load_rule)

    def _load_rule(self, system):
        settings = {"variant": "tuned"} if system.form == "tuned" else {"variant": "paper", "loop": system.form}
        variant = choose_variant("sqwf", candidates=system.candidates, **settings)
        return wiener_rule(system.method, RATE, self._prior_path, variant, live=False, threads=1)[1]

    def output(self, system, snr, index):
        clean = self.clean[index]
        noise = np.random.default_rng(index).standard_normal(len(clean), np.float32)
        deviation = noise_scale(clean[:, None], noise[:, None], RATE, snr, segmental=True)
        noisy = clean + deviation * noise
        if system in (NOISY, NEURAL):
            return noisy if system == NOISY else self._neural.enhance(noisy, RATE)
        new_rule = (lambda: OracleRule(self._prior, clean)) if system == ORACLE else self._rule(system)
        estimator = ClassicalEstimator(FRAMING, new_rule, np.full(FRAMING.bins, deviation**2, np.float32))
        pipeline = Pipeline(estimator, RATE, 1, floor=0)
        return np.concatenate([pipeline.push(noisy[:, None]), pipeline.flush()])[:, 0]

    def _scores(self, system, snr):
        """(utterances, measures)"""
        print(f"{system} (K = {system.candidates}) at {snr} dB", file=sys.stderr)
        rows = []
        for index, clean in enumerate(self.clean):
            output = self.output(system, snr, index)
            likeness = np.corrcoef(self._transitions[index], transition(output))[0, 1]
            rows.append((segmental_snr(clean, output, RATE), log_likelihood_ratio(clean, output, RATE), likeness))
        return np.array(rows)

    def interval(self, values):
        means = self._draws @ np.bincount(self._speakers, values) / (self._draws @ np.bincount(self._speakers))
        return values.mean(), *np.quantile(means, [0.025, 0.975])


def table(experiment, title, rows, measure):
    """`rows` maps a label to a system, and to another to subtract from it or None."""
    lines = [f"| {title} | {' | '.join(f'{snr} dB' for snr in SNRS)} |", "|---" * (len(SNRS) + 1) + "|"]
    number = f"{{:{'+' if next(iter(rows.values()))[1] else ''}.{3 if measure else 2}f}}"
    for label, (system, other) in rows.items():
        columns = (experiment.scores(system, snr) - (experiment.scores(other, snr) if other else 0) for snr in SNRS)
        cells = (f"{number} ({number}, {number})".format(*experiment.interval(c[:, measure])) for c in columns)
        lines.append(f"| {label} | {' | '.join(cells)} |")
    return "\n".join(lines)


def tables(experiment):
    seconds = sum(map(len, experiment.clean)) / RATE
    yield f"{len(experiment.clean)} utterances, {seconds:.0f} s, {experiment.speaker_count} speakers."
    leads = {
        f"{loop}: SQWF less {other.upper()}": (System("sqwf", loop), System(other, loop))
        for loop in LOOPS
        for other in METHODS[:2]
    }
    for measure, title in enumerate(MEASURES):
        yield table(experiment, title, {str(system): (system, None) for system in ROWS}, measure)
        yield table(experiment, title, leads, measure)
    for measure, title in enumerate(MEASURES[:2]):
        steps = {
            f"{loop}: K = {k} less K = 1": (System("sqwf", loop, k), System("ccwf", loop))
            for loop in LOOPS
            for k in SWEEP[1:]
        }
        yield table(experiment, title, steps, measure)


def draw_tables(experiment):
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    for measure, axes in enumerate(figure.subplots(1, 2, sharey=True)):
        for snr in SNRS:
            mean, low, high = np.transpose([experiment.interval(experiment.scores(s, snr)[:, measure]) for s in ROWS])
            axes.errorbar(mean, list(map(str, ROWS)), xerr=[mean - low, high - mean], fmt="o", label=f"{snr} dB in")
        axes.set(xlabel=MEASURES[measure], ylim=(len(ROWS) - 0.5, -0.5))
        axes.grid(alpha=0.3)
    axes.legend()
    return figure


def draw_sweep(experiment):
    figure = Figure(figsize=(10, 5), layout="constrained")
    for measure, row in enumerate(figure.subplots(2, len(SNRS), sharex=True)):
        for snr, axes in zip(SNRS, row, strict=True):
            for loop in LOOPS:
                systems = (System("sqwf", loop, k) if k > 1 else System("ccwf", loop) for k in SWEEP)
                axes.plot(SWEEP, [experiment.scores(s, snr)[:, measure].mean() for s in systems], "o-", label=loop)
            axes.set_xscale("log", base=2)
            axes.set_xticks(SWEEP, map(str, SWEEP))
            axes.set(**({"xlabel": "K (1 is CCWF)"} if measure else {"title": f"{snr} dB in"}))
        row[0].set_ylabel(MEASURES[measure])
    axes.legend()
    return figure


def draw_transitions(experiment):
    figure = Figure(figsize=(10, 7), layout="constrained")
    systems = [NOISY, *(System(method, "literal") for method in METHODS), System("sqwf", "em"), NEURAL]
    shown = slice(100, 500)
    seconds = FRAMING.centre_seconds(np.arange(shown.start, shown.stop))
    for system, axes in zip(systems, figure.subplots(len(systems), sharex=True, sharey=True), strict=True):
        axes.fill_between(seconds, transition(experiment.clean[0])[shown], color="0.8", label="clean")
        axes.plot(seconds, transition(experiment.output(system, 0, 0))[shown], label=str(system))
        axes.legend(loc="upper right", ncols=2)
    axes.set_xlabel("seconds")
    figure.supylabel("Spectral transition measure, 0 dB in")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("results/paper-1"))
    parser.add_argument("--seconds", type=float, default=600, help="of test speech")
    arguments = parser.parse_args()
    confine_libraries()
    prior_path = arguments.out / "prior.safetensors"
    train_prior(find_audio(arguments.data / "speech" / "train"), RATE, minutes=50)[0].save(prior_path)
    experiment = Experiment(arguments.data, prior_path, arguments.seconds)
    text = "\n\n".join(tables(experiment))
    (arguments.out / "tables.md").write_text(text + "\n")
    for name, draw in {"tables": draw_tables, "sweep": draw_sweep, "transitions": draw_transitions}.items():
        draw(experiment).savefig(arguments.out / f"{name}.png", dpi=80)
    print(text)


if __name__ == "__main__":
    main()
