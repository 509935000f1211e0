"""`streamcodec train` from end to end."""

import json
import logging
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch
from support import Process, assert_same_sound, free_url, noise, recording, wait_for

import streamcodec as sc
from streamcodec.cli import main
from streamcodec.measure.verdict import Clip, compare_models
from streamcodec.models.catalogue import SHIPPED
from streamcodec.models.store import read_model, save_model
from streamcodec.training.data import Excerpts, find_recordings
from streamcodec.training.validation import held_out

SHORT = ["train", "takes", "--out", "my.safetensors", "--model", "lowdelay", "--json"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """As people have them: nested, in mixed formats, with strays."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "takes/día 2").mkdir(parents=True)
    soundfile.write("takes/one.WAV", recording(1.1, 2, 44_100), 44_100)
    soundfile.write("takes/día 2/two.flac", recording(1.1, 1, 96_000), 96_000)
    soundfile.write("takes/día 2/three.ogg", recording(1.1, 6, 22_050), 22_050)
    soundfile.write("takes/four.mp3", recording(1.1), 48_000)
    soundfile.write("takes/empty.wav", np.zeros(0), 48_000)
    for stray in ("notes.txt", "take.raw", "broken.wav"):
        (tmp_path / "takes" / stray).write_bytes(b"RIFF not audio")
    return tmp_path


def test_a_tiny_model_from_nothing_learns_and_streams(folder, capsys, caplog):
    assert main([*SHORT, "--from-nothing", "--steps", "40"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["last_loss"] < report["first_loss"]
    assert (report["trained_files"], report["held_out_files"]) == (3, 1)
    assert report["verdict"]["outcome"] == "worse"
    assert all(name in caplog.text for name in ("notes.txt", "take.raw", "broken.wav", "empty.wav"))
    assert (folder / report["curves"]).read_bytes().startswith(b"\x89PNG")

    url, audio = free_url("tcp"), recording(0.5)
    soundfile.write("in.wav", audio, 48_000, "FLOAT")
    with Process("receive", url, "--output", "got.wav", "--model", "my.safetensors") as receiver:
        sending = ["send", url, "--input", "in.wav", "--bitrate", "160k"]
        assert main([*sending, "--model", "my.safetensors"]) == 0
        receiver.finish()
    assert_same_sound(audio, soundfile.read("got.wav", always_2d=True)[0])


def test_a_killed_run_resumes_under_torchrun_within_its_time_limit(folder):
    command = [*SHORT, "--minutes", "0.06"]
    eager = (
        "import sys, streamcodec.cli as c, streamcodec.training.run as r; r.CHECKPOINT_EVERY_S = 0"
    )
    with Process("-c", f"{eager}; c.main(sys.argv[1:])", *command, script=True) as first:
        wait_for(lambda: (folder / "my.safetensors.checkpoint").exists(), 120)
        first.process.kill()
    stopped = torch.load("my.safetensors.checkpoint")["step"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    port = free_url("tcp").rpartition(":")[2]
    launch = [*torchrun, "--master-addr", "127.0.0.1", "--master-port", port, "-m", "streamcodec"]
    done = subprocess.run(
        [*launch, *command, "--device", "cpu"], capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr
    [report] = map(json.loads, done.stdout.splitlines())
    assert f"at step {stopped}" in done.stderr
    assert report["steps"] >= stopped
    assert not (folder / "my.safetensors.checkpoint").exists()
    assert sc.Encoder(model="my.safetensors").info.model != sc.Encoder(model="lowdelay").info.model


def test_a_thesis_model_is_fine_tuned_too(folder, capsys):
    assert main([*SHORT[:4], "--model", "thesis-low", "--steps", "1"]) == 0
    assert "the new model is " in capsys.readouterr().out
    tuned, shipped = (
        read_model(path)[1] for path in (folder / "my.safetensors", SHIPPED["thesis-low"])
    )
    moved = [(tuned[name] - shipped[name]).abs().max() for name in tuned if name.endswith("weight")]
    assert 0 < max(moved) < 0.05


def test_the_verdict_follows_real_bytes_both_ways(tmp_path):
    design, tensors = read_model(SHIPPED["standard"])
    save_model(
        tmp_path / "dull", design, {**tensors, "residual.1.2.b": tensors["residual.1.2.b"] + 16_384}
    )
    clips = [Clip(recording(1), 48_000)]
    worse = compare_models(clips, tmp_path / "dull", "standard", "cpu")
    better = compare_models(clips, "standard", tmp_path / "dull", "cpu")
    assert (worse.outcome, better.outcome) == ("worse", "better")
    assert worse.bit_ratio == pytest.approx(1 / better.bit_ratio)
    assert "more bits" in str(worse)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere", "--out", "m"], "not a folder"),
        (["takes", "--out", "takes/one.WAV"], "exists"),
        (["takes", "--out", "no/m"], "no folder"),
        (["takes", "--out", "m", "--model", "takes/one.WAV"], "not a model"),
        (["takes", "--out", "m", "--model", "old", "--from-nothing"], "recipes only"),
        (["lone", "--out", "m"], "a second is needed"),
        (["quiet", "--out", "m"], "silent"),
    ],
)
def test_what_cannot_work_is_refused_before_training(folder, capsys, arguments, cause):
    for name in ("lone/a.wav", "lone/a.flac", "quiet/a.wav", "quiet/b.wav"):
        (folder / name).parent.mkdir(exist_ok=True)
        soundfile.write(name, np.zeros(999), 8000)
    assert main(["train", *arguments]) == 1
    assert cause in capsys.readouterr().err
    assert not [*folder.glob("m*")]


def test_a_tenth_of_the_files_is_held_out_with_their_other_formats(tmp_path):
    for number, kind in np.ndindex(30, 2):
        soundfile.write(tmp_path / f"{number}.{('wav', 'flac')[kind]}", noise(0.01), 48_000)
    training, validation = held_out(find_recordings(tmp_path), tmp_path)
    assert (len(training), len(validation)) == (54, 6)
    assert not {r.path.stem for r in training} & {r.path.stem for r in validation}


def test_a_file_that_breaks_off_is_named_once_and_left_out(tmp_path, caplog):
    for name in ("whole.flac", "cut.flac"):
        soundfile.write(tmp_path / name, noise(3), 48_000)
    (tmp_path / "cut.flac").write_bytes((tmp_path / "cut.flac").read_bytes()[:30_000])
    excerpts, rng = Excerpts(find_recordings(tmp_path)), np.random.default_rng(0)
    with caplog.at_level(logging.WARNING):
        assert all(excerpts.draw(rng, 9000).std() > 0.05 for _ in range(20))
    assert caplog.text.count("cut.flac") == 1


def test_streaming_loads_nothing_of_training_or_its_extras():
    script = (
        "import sys, streamcodec as sc, streamcodec.cli, streamcodec.host; sc.Sender, sc.Receiver;"
        "e = sc.Encoder(); sc.Decoder(e.info).decode(*e.encode([0.1] * 1024)); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "streamcodec.models.standard.decoder" in loaded
    unwanted = ("streamcodec.training", "matplotlib", "soxr", "zimtohrli")
    assert not [name for name in loaded if name.startswith(unwanted)]
