"""Yan's experiments and Kaardal's autoencoder, at sizes that prove only their workings."""

import runpy
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch
from support import ROOT, noise, recording, snr_db, tone

from streamcodec.errors import InputError
from streamcodec.measure.roundtrip import RoundTrip, round_trip
from streamcodec.training.experiments.codec import VariantCodec
from streamcodec.training.experiments.figures import measure
from streamcodec.training.experiments.report import variant_table
from streamcodec.training.experiments.variants import NO_RESIDUAL, VARIANTS, Size, Variant
from streamcodec.training.spectrogram.features import RATE, Analysis, Scaling, join_recordings
from streamcodec.training.spectrogram.network import Autoencoder, cut_samples
from streamcodec.training.spectrogram.train import Recipe, split, train_autoencoder


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Runs an example in a folder that has `audio/`, and returns its variables."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "audio").mkdir()
    soundfile.write("audio/tabla.wav", recording(6), 48_000)

    def run(name, *args):
        monkeypatch.setattr(sys, "argv", [name, *args])
        return runpy.run_path(f"{ROOT}/examples/{name}.py")

    return run


def test_one_command_tries_every_variation_and_each_changes_the_result(example, tmp_path, capsys):
    outcomes = example("thesis_experiments", "audio", "audio", "plot.png", "--quick")["outcomes"]
    assert set(outcomes) == {*VARIANTS, NO_RESIDUAL}
    assert len({outcome.example.tobytes() for outcome in outcomes.values()}) == len(outcomes)
    assert all(np.isfinite(outcome.figures).all() for outcome in outcomes.values())
    printed = capsys.readouterr().out
    assert "width 4 (thesis: 128)" in printed
    assert all(f"| {name} |" in printed for name in (*outcomes, "sparse, MP3", "dense, thesis-low"))
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_variant_learns_and_its_audio_comes_back_lined_up():
    audio = recording(2048 * 20 / 48_000)
    size = Size(width=16, primer_steps=100, steps=2)
    codec = VariantCodec(Variant(frame=512, window="hamming", subtract_mean=True), size, seed=0)
    history = codec.train_stage(audio.reshape(-1, 2048))
    assert np.mean(history[80:100]) < np.mean(history[:20]) / 2
    assert snr_db(audio[:9999], codec.round_trip(audio[:9999]).audio) > 2


def test_with_shipped_weights_the_offline_codec_comes_close_to_the_streaming_path():
    audio = recording(0.2)
    codec = VariantCodec(Variant(dither=0), Size(), seed=0)
    for _ in range(2):
        codec.borrow_stage("thesis-high")
    drawn, streamed = codec.round_trip(audio), round_trip(audio, 48_000, "thesis-high")
    assert drawn.kbps == pytest.approx(streamed.kbps, rel=0.15)
    assert snr_db(audio, drawn.audio) == pytest.approx(snr_db(audio, streamed.audio), abs=2)


def test_the_figures_find_the_faults_that_they_are_named_for():
    audio = np.concatenate((np.zeros((12_288, 1), "f"), tone(1000, 0.25))) + 1e-4 * noise(0.506)
    hiss = noise(0.506, level=1e-4, seed=1)
    clicks, echo = np.zeros_like(audio), np.zeros_like(audio)
    clicks[::1024] = 0.01
    echo[12_032:12_288] = 0.05

    def figures(error):
        return measure(audio, RoundTrip(audio + hiss + error, 0), 1024)

    clean = figures(0)
    assert abs(clean.edge_db) < 3
    assert figures(clicks).edge_db > 20
    assert figures(echo).attack_snr_db < clean.attack_snr_db - 20
    assert figures(100 * hiss).lift_db > clean.lift_db + 20
    assert figures(tone(22_000, 0.506, 0.01)).top_noise_db > clean.top_noise_db + 20
    assert figures(tone(9000, 0.506, 0.01)).top_noise_db == pytest.approx(clean.top_noise_db, abs=1)


def test_only_a_change_that_the_seeds_cannot_explain_is_bold():
    base = np.float64([[10], [20], [30]]).repeat(8, axis=1)
    runs = {"baseline": base, "a": base + np.c_[[2, 2.1, 1.9]], "b": base + np.c_[[9, -4, 1]]}
    steady, scattered = variant_table(runs).splitlines()[-2:]
    assert "**+2.0 ±0.1**" in steady
    assert "| +2.0 ±6.6 |" in scattered
    assert "*" not in scattered


def test_the_spectrogram_has_kaardals_rows_and_goes_back_to_sound():
    analysis = Analysis()
    audio = np.sin(2 * np.pi * 1000 * np.arange(RATE) / RATE, dtype=np.float32)
    spectrum = analysis.spectrum(audio)
    levels = analysis.levels(spectrum)
    assert levels.shape == (72, 100)
    assert analysis.band_hz == pytest.approx((120, 1700), rel=0.02)
    peak_hz = np.interp(levels[:, 50].argmax() + 0.5, (0, 72), analysis.band_hz)
    assert peak_hz == pytest.approx(1000, abs=22)
    sound = analysis.sound(analysis.with_levels(spectrum, levels))
    assert snr_db(audio[1000:40_000], sound[1000:40_000]) > 18
    halved = replace(analysis, frames_per_column=2).levels(spectrum[:, :99])
    assert halved == pytest.approx((levels[:, :98:2] + levels[:, 1:98:2]) / 2, abs=1e-3)


def test_scaling_is_fitted_to_the_first_nine_tenths_and_can_be_undone():
    levels = np.random.default_rng(0).normal(-30, 8, (4, 1000))
    training, held_out = split(levels)
    assert np.array_equal(held_out, levels[:, 900:])
    scaling = Scaling.fitted(training)
    assert scaling.apply(training).mean(axis=1) == pytest.approx(0, abs=1e-9)
    assert scaling.apply(training).std(axis=1) == pytest.approx(1)
    assert scaling.undo(scaling.apply(held_out)) == pytest.approx(held_out)


@pytest.mark.parametrize(("hidden", "size"), [((), 50 * 34), ((30, 10, 30), 10)])
def test_the_code_is_the_smallest_layer(hidden, size):
    network = Autoencoder(6, hidden=hidden)
    codes = network.encode(torch.ones(3, 6, 50))
    assert codes.shape == (3, size)
    assert ((codes > 0) & (codes < 1)).all()
    assert network.decode(codes).shape == (3, 6, 50)


def test_sgd_learns_what_carries_over_to_held_out_audio():
    analysis = Analysis(rows=12)
    levels = analysis.levels(analysis.spectrum(recording(6, rate=RATE)[:, 0]))
    training, held_out = split(Scaling.fitted(levels).apply(levels))
    recipe = Recipe(units=10, steps=200, batch=20)
    assert [recipe.rate_at(step) for step in (0, 100, 200)] == pytest.approx([0.005, 0.0025, 0])
    network, _ = train_autoencoder(training, recipe)
    samples = cut_samples(held_out)
    error = network.decode(network.encode(samples)) - samples
    assert error.square().mean() < 0.5 * samples.square().mean()


def test_l2_shrinks_only_the_convolutions_weights():
    columns = noise(0.01)[:, 0].reshape(4, -1)
    free, held = (
        train_autoencoder(columns, Recipe(units=2, steps=1, l2=l2))[0].state_dict()
        for l2 in (0, 10)
    )
    assert [name for name in free if not free[name].equal(held[name])] == ["convolution.weight"]
    assert held["convolution.weight"].norm() < free["convolution.weight"].norm()


def test_divergence_is_an_error():
    with pytest.raises(InputError, match="diverged"):
        train_autoencoder(noise(0.01)[:, 0].reshape(4, -1), Recipe(units=2, learning_rate=1e6))


def test_one_long_recording_is_used_whole(tmp_path):
    soundfile.write(tmp_path / "speech.wav", recording(15, rate=8000), 8000)
    assert len(join_recordings(tmp_path, 14)) == 14 * RATE


def test_the_autoencoders_example_plots_and_makes_sound(example, tmp_path, capsys):
    example("spectrogram_autoencoder", "audio", "audio", "out", "--steps", "2", "--hidden", "20")
    printed = capsys.readouterr().out
    assert "3600 numbers a sample, coded as 20" in printed
    assert all(
        f"{name}: MSE" in printed for name in ("training speech", "held-out speech", "music")
    )
    assert (tmp_path / "out/reconstructions.png").read_bytes().startswith(b"\x89PNG")
    original, downsampled, decoded = (
        soundfile.read(f"out/{name}.wav")[0][:20_000]
        for name in ("original", "downsampled", "decoded")
    )
    assert snr_db(original, downsampled) > max(snr_db(original, decoded), 15)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("spectrogram_autoencoder audio short out", "too little audio"),
        ("spectrogram_autoencoder short audio out", "too little audio"),
        ("spectrogram_autoencoder missing audio out", "missing"),
        ("spectrogram_autoencoder audio audio audio", "not empty"),
        ("thesis_experiments missing audio plot.png", "missing"),
        ("thesis_experiments audio short plot.png", "1 s or more"),
    ],
)
def test_the_examples_refuse_bad_folders_before_training(example, tmp_path, capsys, args, cause):
    (tmp_path / "short").mkdir()
    soundfile.write("short/click.wav", recording(0.2), 48_000)
    with pytest.raises(SystemExit):
        example(*args.split())
    assert cause in capsys.readouterr().err
    assert {path.name for path in tmp_path.iterdir()} == {"audio", "short"}
