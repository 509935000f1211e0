"""The training loops and what they are made of. test_command.py has whole runs."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch
from support import noise, recording, snr_db

from streamcodec.errors import InputError
from streamcodec.measure.roundtrip import round_trip
from streamcodec.models.catalogue import SHIPPED, load_model
from streamcodec.models.standard import context, synthesis
from streamcodec.models.standard.analysis import Analysed
from streamcodec.models.standard.bitstream import Bitstream
from streamcodec.models.standard.fields import QUIET
from streamcodec.models.standard.geometry import Plane, geometry_of
from streamcodec.models.standard.header import HEADER, USUAL_HEADER_BITS
from streamcodec.models.standard.syntax import no_history
from streamcodec.models.standard.tensors import TensorNetworks
from streamcodec.models.store import read_model
from streamcodec.training import run
from streamcodec.training.checkpoint import Checkpoint
from streamcodec.training.data import Excerpts, find_recordings
from streamcodec.training.standard import recipes as standard_recipes
from streamcodec.training.standard.batch import Batches
from streamcodec.training.standard.coding import code, planes_of
from streamcodec.training.standard.export import exported, imported
from streamcodec.training.standard.gates import Probe, gated_cost
from streamcodec.training.standard.hearing import Hearing
from streamcodec.training.standard.noise import smooth_noise
from streamcodec.training.standard.parameters import parameters_of, weights_of
from streamcodec.training.standard.playback import Playback
from streamcodec.training.standard.train import train_standard
from streamcodec.training.thesis.recipes import RECIPES
from streamcodec.training.thesis.train import train_thesis

CPU = torch.device("cpu")
LOWDELAY = replace(standard_recipes.RECIPES["lowdelay"].on(CPU), mono_clips=2, stereo_clips=2)
GEOMETRY = geometry_of(256)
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
    return Excerpts(find_recordings(tmp_path))


@pytest.fixture
def weights():
    return imported(read_model(SHIPPED["lowdelay"])[1], GEOMETRY)


@pytest.fixture
def batch(excerpts, weights):
    batches = Batches(excerpts, LOWDELAY.lasting(4), weights | {"daring": torch.tensor(99.0)}, [0])
    return next(b for b in batches if b.chained.any()).to(CPU)


def stop_after(monkeypatch, saves):
    save, left = Checkpoint.save, itertools.count(saves - 1, -1)

    def save_then_stop(self, **state):
        save(self, **state)
        if not next(left):
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_then_stop)
    monkeypatch.setattr(run, "CHECKPOINT_EVERY_S", 0)


def test_thesis_training_learns_and_resumes_to_the_same_weights(tmp_path, excerpts, monkeypatch):
    history = train_thesis(excerpts, THESIS, tmp_path / "straight", CPU)
    assert history[1]["loss"] < history[0]["loss"]
    stop_after(monkeypatch, 5)
    with pytest.raises(KeyboardInterrupt):
        train_thesis(excerpts, THESIS, tmp_path / "resumed", CPU)
    with pytest.raises(InputError, match="other settings"):
        train_thesis(excerpts, replace(THESIS, seed=1), tmp_path / "resumed", CPU)
    assert train_thesis(excerpts, THESIS, tmp_path / "resumed", CPU) == history
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "straight").read_bytes()
    assert round_trip(recording(0.1), 48_000, tmp_path / "resumed").audio.shape == (4800, 1)


def test_standard_training_resumes_and_leaves_torch_as_it_was(tmp_path, excerpts, monkeypatch):
    start, out = read_model(SHIPPED["lowdelay"])[1], tmp_path / "model"
    recipe = LOWDELAY.for_fine_tuning(1).lasting(4)
    stop_after(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        train_standard(excerpts, recipe, out, CPU, start)
    assert [point["step"] for point in train_standard(excerpts, recipe, out, CPU, start)] == [
        1,
        2,
        3,
        4,
    ]
    assert torch.get_float32_matmul_precision() == "highest"
    audio = recording(0.5)
    decoded = (round_trip(audio, 48_000, model).audio for model in ("lowdelay", out))
    before, after = (snr_db(audio[4096:], each[4096:]) for each in decoded)  # past the first attack
    assert after > before - 1


def test_a_damaged_checkpoint_is_named(tmp_path):
    checkpoint = Checkpoint(tmp_path / "run.checkpoint", "settings")
    checkpoint.save(step=3)
    checkpoint.path.write_bytes(checkpoint.path.read_bytes()[:-40])
    with pytest.raises(InputError, match="is damaged"):
        checkpoint.load()


def test_a_model_file_goes_to_parameters_and_back_unchanged(weights, batch):
    before = read_model(SHIPPED["lowdelay"])[1]
    after = exported(weights_of(parameters_of(weights)), GEOMETRY, [batch])
    for name in weights:
        if name.endswith((".w", ".b")):
            assert torch.equal(before[name], after[name]), name
        else:
            torch.testing.assert_close(
                before[name].float(), after[name].float(), rtol=0.01, atol=0.05
            )


def test_training_hears_what_the_real_synthesis_would_play(batch):
    hops, rows = batch.segments.picks.shape[1], len(batch.fill)
    errors = torch.from_numpy(noise(2, 1, 1)[: rows * 256]).view(1, rows, 256)
    played = (
        Playback(GEOMETRY, CPU).audio(batch, batch.analysed.coefficients + errors) - batch.audio
    )

    last_pair = [slice(batch.firsts - hops, batch.firsts), slice(rows - hops, rows)]
    headers = np.zeros(hops, HEADER)
    headers["left"], headers["right"], headers["split"] = batch.segments.picks[-1].T
    headers["angles"] = (batch.segments.turns[-1] * 32 / np.pi).round()
    spectra = torch.stack([errors[0, own] * batch.scales[own, None] for own in last_pair], dim=1)
    frames = synthesis.to_frames(spectra.numpy(), headers, GEOMETRY.transform, GEOMETRY.band_edges)
    expected = np.zeros((2, batch.audio.shape[1]), np.float32)
    for number, frame in enumerate(frames):
        expected[:, 896 + 256 * number :][:, :512] += frame
    assert snr_db(expected, played[0, [len(batch.segments.picks) - 1, -1]].numpy()) > 80


def test_training_shows_the_networks_the_planes_that_a_stream_does(weights, batch):
    compiled, rows = load_model("lowdelay", "cpu").networks, batch.rows
    own_rows = type(rows)(*(field.numpy() for field in rows))
    cells = compiled.envelope(
        np.rint(compiled.encode(*(x.numpy() for x in batch.analysed[1:]), own_rows)), own_rows
    )
    bands, tables = (
        compiled.opened(compiled.gates(cells), own_rows),
        (GEOMETRY.cell, GEOMETRY.band, GEOMETRY.place),
    )
    streamed = np.zeros((len(cells), len(Plane), 256), np.int16)
    fines, opened = [], []
    for row in range(len(cells)):
        one, partner = slice(row, row + 1), own_rows.partner[row]
        previous = streamed[row - 1, None, :4] * batch.chained[row].item()
        first = streamed[partner : partner + (row >= batch.firsts)]
        fine, is_open, streamed[one] = context.spread(
            cells[one], bands[one], own_rows.split[one], own_rows.gain[one], previous, first, tables
        )
        streamed[one, Plane.OWN] = (streamed[one, Plane.STEP] + context.LOGS[3]) * is_open
        fines.append(fine)
        opened.append(is_open)
    fine = context.Fine(*torch.from_numpy(np.concatenate(fines, axis=1)))
    networks, opened = (
        TensorNetworks(weights, GEOMETRY, False),
        torch.from_numpy(np.concatenate(opened)),
    )
    trained = planes_of(networks, batch, fine, opened, torch.full(opened.shape, -3.0))
    assert np.array_equal(trained[rows.gain > 0], streamed[rows.gain > 0])


def test_training_counts_the_bits_that_a_stream_spends(excerpts, weights):
    recipe = replace(LOWDELAY.lasting(4), mono_clips=8, stereo_clips=1, twin_share=0)
    batches = Batches(excerpts, recipe, weights | {"daring": torch.tensor(0.0)}, [0])
    batch = next(iter(batches)).to(CPU)
    with torch.no_grad():
        outcome = code(TensorNetworks(weights, GEOMETRY, False), batch, 1e6)
    live = np.flatnonzero(~batch.chained[: batch.segments.picks[:8, :, 0].numel()])
    headers = np.zeros(len(live), HEADER)
    headers["left"], headers["right"], headers["split"] = batch.segments.picks.flatten(0, 1)[live].T
    headers["gains"][:, 0] = batch.rows.gain[live]
    headers["quiet"] = batch.segments.fields.flatten(0, 1)[live, QUIET]

    model = load_model("lowdelay", "cpu")
    bits = Bitstream.writer(model.tables, np.full(len(live), 4000))
    analysed = Analysed(*(x[live].numpy() for x in batch.analysed))
    model.frame_encoder(48_000, 1)._write(
        bits,
        headers,
        analysed,
        batch.rows.quality[live].numpy(),
        no_history(len(live), 1, GEOMETRY),
    )
    counted = outcome.envelope_bits + outcome.residual_bits[0].sum(1) + USUAL_HEADER_BITS
    assert 8 * bits.finish()[0].mean() == pytest.approx(counted[live].mean().item(), rel=0.05)


def test_only_the_hop_whose_opening_pays_is_pushed_open():
    logits = torch.full((3, 6, 32), -0.5, requires_grad=True)  # a single channel and a pair
    forced, (bits, heard) = torch.zeros(3, 6, 32, dtype=torch.bool), torch.zeros(2, 2, 2, 6, 32)
    moved = torch.zeros(2, 6, 32)
    forced[2, :, 9], bits[1, 1, :, 9], moved[1, :, 9] = True, 20, torch.tensor([1, 1, 900, 1, 1, 1])
    heard[0, 1, 1:4, 10] = 30  # the click is heard a little earlier, later and higher too
    gated_cost(bits, heard, moved, Probe(logits, forced), 1024)[1].sum().backward()
    assert (-logits.grad[2, :, 9].sign()).tolist() == [-1, -1, 1, -1, -1, -1]
    assert not logits.grad[~forced].any()


def test_the_hearing_model_minds_noise_before_an_attack_more_than_after_it():
    attack = np.zeros(16_384, np.float32)
    attack[8000:12_800] = noise(0.1, 1, 3)[:, 0] * np.exp(-np.arange(4800) / 1500)
    burst = np.pad(noise(0.02, 1, 0.1, seed=1)[:, 0], (0, 16_384 - 960))
    heard = torch.tensor(
        np.array([attack, attack + np.roll(burst, 8100), attack + np.roll(burst, 6500)])
    )
    same, masked, early = Hearing(0.1, 0.015, np.array([0, 24_000]))(heard[:1], heard).sum((1, 2))
    assert same < 1e-9
    assert 0 < 10 * masked < early


def test_trained_noise_flickers_less_than_random_noise():
    def flicker(rows):
        spectra = torch.stft(rows, 1024, window=torch.hann_window(1024), return_complex=True)
        return (spectra.abs() ** 2)[:, 100:120].mean(1).log().std()

    assert flicker(smooth_noise(60, 0, CPU)) < 0.6 * flicker(smooth_noise(0, 0, CPU))
