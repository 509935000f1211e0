from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch
from support import noise, recording, snr_db

from streamcodec.errors import InputError
from streamcodec.measure.roundtrip import round_trip
from streamcodec.training.checkpoint import Checkpoint
from streamcodec.training.data import Excerpts, find_recordings
from streamcodec.training.standard import recipes as standard_recipes
from streamcodec.training.standard import train as standard_train
from streamcodec.training.standard.hearing import Hearing
from streamcodec.training.standard.noise import smooth_noise
from streamcodec.training.thesis.recipes import RECIPES
from streamcodec.training.thesis.train import train_thesis

THESIS = replace(
    RECIPES["thesis-low"],
    primer_epochs=2,
    crop_epochs=1,
    frame_epochs=1,
    frames_per_epoch=4,
    crop_steps_per_epoch=12,
)


@pytest.fixture
def excerpts(tmp_path):
    soundfile.write(tmp_path / "tabla.flac", recording(4, 2), 48_000)
    (tmp_path / "notes.txt").write_text("not audio")
    return Excerpts(find_recordings(tmp_path))


def stop_after(monkeypatch, saves):
    save, left = Checkpoint.save, iter(range(saves - 1, -99, -1))

    def save_then_stop(self, **state):
        save(self, **state)
        if not next(left):
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_then_stop)


def test_thesis_training_learns_and_resumes_to_the_same_weights(tmp_path, excerpts, monkeypatch):
    losses = train_thesis(excerpts, THESIS, tmp_path / "straight", "cpu")
    assert losses[1] < losses[0]
    stop_after(monkeypatch, 5)
    with pytest.raises(KeyboardInterrupt):
        train_thesis(excerpts, THESIS, tmp_path / "resumed", "cpu")
    with pytest.raises(InputError, match="other settings"):
        train_thesis(excerpts, replace(THESIS, seed=1), tmp_path / "resumed", "cpu")
    assert train_thesis(excerpts, THESIS, tmp_path / "resumed", "cpu") == losses
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "straight").read_bytes()
    assert round_trip(recording(0.1), 48_000, tmp_path / "resumed").audio.shape == (4800, 1)


@pytest.mark.parametrize("name", ["standard", "lowdelay"])
def test_standard_training_resumes_and_gives_a_model_that_codes(
    tmp_path, excerpts, monkeypatch, name
):
    recipe = replace(standard_recipes.RECIPES[name], steps=6, warm_excerpts=10, table_batches=2)
    monkeypatch.setattr(standard_train, "_STEPS_PER_CHECKPOINT", 3)
    stop_after(monkeypatch, 1)
    with pytest.raises(KeyboardInterrupt):
        standard_train.train_standard(excerpts, recipe, tmp_path / "model")
    assert len(standard_train.train_standard(excerpts, recipe, tmp_path / "model")) == 2
    audio = recording(0.5)
    assert snr_db(audio, round_trip(audio, 48_000, tmp_path / "model", 96_000).audio) > 10


def test_the_hearing_model_minds_noise_before_an_attack_more_than_after_it():
    attack = np.zeros(16_384, np.float32)
    attack[8000:12_800] = noise(0.1, 1, 3)[:, 0] * np.exp(-np.arange(4800) / 1500)
    burst = np.pad(noise(0.02, 1, 0.1, seed=1)[:, 0], (0, 16_384 - 960))
    heard = torch.tensor(
        np.array([attack, attack + np.roll(burst, 8100), attack + np.roll(burst, 6500)])
    )
    same, masked, early = Hearing(0.1, 0.015)(heard[:1].expand(3, -1), heard)
    assert same == 0 < 10 * masked < early


def test_trained_noise_flickers_less_than_random_noise():
    def flicker(rows):
        spectra = torch.stft(rows, 1024, window=torch.hann_window(1024), return_complex=True)
        return (spectra.abs() ** 2)[:, 100:120].mean(1).log().std()

    assert flicker(smooth_noise(60, 0)) < 0.6 * flicker(smooth_noise(0, 0))
