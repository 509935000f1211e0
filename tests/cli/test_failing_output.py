"""A full disk, a closed pipe and signals: one line that names the cause, and nothing lost."""

import os
import resource
import shutil
import signal
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from threading import Event

import numpy as np
import pytest
import soundfile
from support import recording

import streamcodec as sc
from streamcodec.cli import main
from streamcodec.cli.controls import stop_on_signal
from streamcodec.cli.view import live_view


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    soundfile.write(folder / "in.wav", recording(0.6), 48_000)
    sc.encode_file(folder / "in.wav", folder / "a.stc")
    sc.decode_file(folder / "a.stc", folder / "whole.wav")
    return folder


@pytest.fixture(autouse=True)
def folder(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "own"))
    handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


@contextmanager
def room_for(size):
    """Writes fail as on a full disk, which a test cannot mount without privileges."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return open(writer, "w")


@pytest.mark.parametrize("share", [0, 0.5, 0.999])
@pytest.mark.parametrize("name", ["old.stc", "old.wav", "old.flac", "old.ogg", "old.mp3"])
def test_a_full_disk_is_named_and_replaces_nothing(capsys, name, share):
    args = ["encode", "in.wav", name] if name == "old.stc" else ["decode", "a.stc", name]
    assert main(args) == 0
    whole = Path(name).read_bytes()
    with room_for(int(share * len(whole))):
        status = main(args)
    [line] = capsys.readouterr().err.splitlines()
    assert status == 1
    assert f"{name}: File too large" in line
    assert Path(name).read_bytes() == whole
    assert not list(Path().glob(".*"))


def test_the_audio_before_a_full_disk_is_kept(capsys):
    with room_for(100_000):
        status = main(["decode", "a.stc", "out.wav"])
    assert status == 1
    assert "the intact audio is in out.wav" in capsys.readouterr().err
    kept = soundfile.read("out.wav")[0]
    assert len(kept) > 24_000
    assert np.array_equal(kept, soundfile.read("whole.wav", len(kept))[0])


@pytest.mark.parametrize("args", ["encode in.wav -", "decode a.stc -", "info a.stc"])
@pytest.mark.parametrize(
    ("opened", "cause"),
    [(closed_pipe, "pipe was closed"), (lambda: Path("/dev/full").open("w"), "No space left")],  # noqa: SIM115
)
def test_a_failing_stdout_is_named(capsys, args, opened, cause):
    with opened() as out, redirect_stdout(out):  # closing flushes, as the exit does
        assert main(args.split()) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_live_command_whose_reports_lose_their_reader_ends_cleanly(monkeypatch):
    monkeypatch.setattr("streamcodec.cli.view._EVERY_S", 0.01)
    stop, stopped = Event(), False
    with (
        sc.Receiver("udp://127.0.0.1:0") as receiver,
        pytest.raises(BrokenPipeError),
        closed_pipe() as out,
        redirect_stdout(out),
        live_view(None, receiver, stop, as_json=True),
    ):
        stopped = stop.wait(30)
    assert stopped


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_that_comes_twice_still_asks_for_a_clean_end(number, monkeypatch):
    now = 0.0
    monkeypatch.setattr("time.monotonic", lambda: now)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    stop = stop_on_signal()
    signal.raise_signal(number)
    signal.raise_signal(number)
    assert stop.is_set()
    now += 2
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(number)


def test_a_terminated_encode_leaves_no_draft(monkeypatch):
    monkeypatch.setattr(sc.Encoder, "flush", lambda _: signal.raise_signal(signal.SIGTERM))
    before = set(os.listdir())
    assert main(["encode", "in.wav", "b.stc"]) == 130
    assert set(os.listdir()) == before
