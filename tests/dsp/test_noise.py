import numpy as np
import pytest

from sordino.dsp.noise import NoiseTracker

HOP_SECONDS = 0.016


def track_noise(power, hop_seconds):
    tracker = NoiseTracker(power.shape[1], hop_seconds)
    return np.concatenate([tracker.push(power), tracker.flush()])


def noise_power(frames):
    return np.random.default_rng(0).exponential(1, (frames, 129)).astype(np.float32)


def decibels(power):
    return 10 * np.log10(power.mean())


def test_a_recording_may_begin_with_speech():
    power = noise_power(300)
    power[:60] *= 100
    assert abs(decibels(track_noise(power, HOP_SECONDS)[:30])) < 3


@pytest.mark.parametrize("step_db", [-20, 20])
def test_follows_a_change_of_level(step_db):
    power = noise_power(600)
    power[200:] *= 10 ** (step_db / 10)
    noise = track_noise(power, HOP_SECONDS)
    assert abs(decibels(noise[100:200])) < 2
    assert abs(decibels(noise[450:]) - step_db) < 2


@pytest.mark.parametrize("live", [False, True])
def test_digital_silence_is_not_taken_for_the_noise(live):
    power = noise_power(700)
    power[:200] = power[300:500] = 0
    noise = NoiseTracker(129, HOP_SECONDS, live=live).push(power)
    assert (noise > 0).all()
    assert abs(decibels(noise[210:220])) < 3
    assert abs(decibels(noise[500:505])) < 3
