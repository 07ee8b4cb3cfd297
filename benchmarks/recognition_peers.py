"""Other recognizers, as functions from 16 kHz float32 samples to text."""

import numpy as np


def pocketsphinx():
    from pocketsphinx import Decoder

    decoder = Decoder(loglevel="FATAL")

    def transcribe(samples):
        decoder.reinit_feat()
        decoder.start_utt()
        decoder.process_raw((samples * 32768).clip(-32768, 32767).astype(np.int16).tobytes(), full_utt=True)
        decoder.end_utt()
        return decoder.hyp().hypstr if decoder.hyp() else ""

    return transcribe


def whisper(folder):
    from faster_whisper import WhisperModel

    model = WhisperModel(folder, compute_type="int8", cpu_threads=1)
    return lambda samples: " ".join(
        s.text for s in model.transcribe(samples, language="en", beam_size=1, temperature=0)[0]
    )
