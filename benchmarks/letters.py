"""Training with no dictionary, on one Spanish speaker's telephone prompts.

    python -m benchmarks.letters SOUNDS TRANSCRIPTS

From Debian's asterisk-core-sounds-es-wav and asterisk-core-sounds-es: SOUNDS is the folder es_MX_f_Allison, and
TRANSCRIPTS is core-sounds-es.txt.gz. Every fifth prompt is held out from both the acoustic and the language model.
"""

import argparse
import gzip
import re
import subprocess
import tempfile
from pathlib import Path

from benchmarks.speech_sets import error_rate, load, seconds_of
from sordino import Recognizer
from sordino.evaluation.corpus import Utterance


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sounds", type=Path)
    parser.add_argument("transcripts", type=Path)
    arguments = parser.parse_args()
    # Digits, brackets and keypad symbols are not what was said.
    lines = re.findall(
        r"^([\w/-]+): *([^\d\[(<*#\n]+)$", gzip.decompress(arguments.transcripts.read_bytes()).decode(), re.MULTILINE
    )
    prompts = [
        Utterance(name, path.absolute(), text)
        for name, text in lines
        if (path := arguments.sounds / f"{name}.wav").exists()
    ]
    training, test = [prompt for number, prompt in enumerate(prompts) if number % 5], load(prompts[::5])
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "manifest.tsv").write_text("path\ttext\n" + "".join(f"{u.path}\t{u.text}\n" for u in training))
        (folder / "text.txt").write_text("\n\n".join(prompt.text for prompt in training))
        for command in ("acoustic . -o es.model --lexicon letters", "lm text.txt -o es.arpa"):
            subprocess.run(["sordino", "train", *command.split()], cwd=folder, check=True)
        recognizer = Recognizer(folder / "es.model", lm=folder / "es.arpa")
    texts = [recognizer.transcribe(said.samples, 16000).text for said in test]
    trained = load(training)
    known, words = {word for said in trained for word in said.words}, [word for said in test for word in said.words]
    print(f"Trained on {seconds_of(trained) / 60:.0f} minutes. Of {len(words)} held-out words,", end=" ")
    print(
        f"{sum(word not in known for word in words) / len(words):.1%} are new; errors: {error_rate(test, texts):.1f}%"
    )


if __name__ == "__main__":
    main()
