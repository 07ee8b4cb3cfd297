import json

import numpy as np
import pytest
import soundfile as sf

from sordino.evaluation.scoring import pair_up


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("true", "made"):
        (tmp_path / name).mkdir()


def test_audio_folders(run, sentences):
    clean = sentences[6].samples / 2
    noise = np.random.default_rng(0).standard_normal(len(clean)) * clean.std()
    for name, snr in {"a": 10, "b": 20}.items():
        sf.write(f"true/{name}.flac", clean, 16000)
        sf.write(f"made/{name}.clean.wav", clean + noise * 10 ** (-snr / 20), 16000)
    pytest.importorskip("pesq")
    status, text, _ = run("score", "true", "made", "--format", "json", "-j", 1)
    report = json.loads(text)
    assert status == 0
    assert [row["si_sdr"] for row in report["files"]] == pytest.approx([10, 20], abs=0.2)
    assert list(report["overall"]) == ["segmental_snr", "llr", "pesq", "stoi", "si_sdr"]
    assert report["overall"]["si_sdr"] == pytest.approx(15, abs=0.2)


def test_a_measure_that_needs_more_sound_is_left_blank(run):
    for name in ("a.wav", "b.wav"):
        sf.write(name, np.sin(np.arange(2000)), 16000)
    assert run("score", "a.wav", "b.wav", "--measures", "stoi,segmental_snr")[1].split()[-3:] == [
        "overall",
        "-",
        "35.000",
    ]


def test_recordings_of_different_lengths_are_refused(run, sentences):
    status, _, message = run("score", sentences[0].path, sentences[7].path, "--measures", "si_sdr")
    assert status == 1
    assert "line up" in message


def test_word_errors_by_kind_and_a_missing_output(run, tmp_path):
    (tmp_path / "true/manifest.tsv").write_text("path\ttext\na.wav\tOne, two three.\nb.wav\tfour five\nc.wav\tsix\n")
    (tmp_path / "made/a.txt").write_text("\ufeffone too three\r\nmore\r\n")
    (tmp_path / "made/b.json").write_text('{"text": "five"}')
    for reference in ("true", "true/manifest.tsv"):
        status, text, message = run("score", reference, "made", "--format", "json")
        assert json.loads(text)["overall"] == {
            "words": 5,
            "substitutions": 1,
            "deletions": 1,
            "insertions": 1,
            "wer": 60,
        }
        assert status == 1
        assert message.endswith("left out: c\n")


def test_two_text_files_pair_whatever_their_names(run, tmp_path):
    (tmp_path / "said.txt").write_text("a b c d")
    (tmp_path / "heard.txt").write_text("")
    assert run("score", "said.txt", "heard.txt")[1].split()[-6:] == ["overall", "4", "0", "4", "0", "100.000"]


def test_audio_is_not_compared_with_text(run, tmp_path, sentences):
    (tmp_path / "heard.txt").write_text("")
    assert run("score", sentences[0].path, "heard.txt")[0] == 2


def test_names_pair_only_where_there_is_no_doubt():
    references = {name: name for name in ("a/x", "b/x", "y", "z", "deep/w", "a/v", "b/v")}
    outputs = {name: name for name in ("a/x", "c/y", "c/z", "d/z", "w", "v")}
    pairs, missing = pair_up(references, outputs)
    assert list(pairs.values()) == [("a/x", "a/x"), ("y", "c/y"), ("deep/w", "w")]
    assert missing == ["b/x", "z", "a/v", "b/v"]
