import json
import socket
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from support import ROOT, Process, assert_same_sound, free_url, recording, snr_db, through, wait_for

from streamcodec.cli import main

AUDIO = recording(1, 2, 44_100)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("in.wav", AUDIO, 44_100, "FLOAT")
    return tmp_path


def test_encode_info_decode(folder, capsys):
    assert main(["encode", "in.wav", "a.stc", "--bitrate", "64k"]) == 0
    assert main(["decode", "a.stc", "out.FLAC"]) == 0
    assert snr_db(AUDIO, soundfile.read("out.FLAC")[0]) > 15
    capsys.readouterr()
    assert main(["info", "a.stc", "--json"]) == 0
    info = json.loads(capsys.readouterr().out)
    assert (info["model"], info["frames"], info["channels"]) == ("standard", 44_100, 2)
    assert info["payload_kbps"] == pytest.approx(64, rel=0.2)


def test_pipes(folder):
    data = (folder / "in.wav").read_bytes()
    for command in ("encode", "decode"):
        args = [sys.executable, "-m", "streamcodec", command, "-", "-"]
        data = subprocess.run(args, input=data, capture_output=True, check=True).stdout
    (folder / "out.wav").write_bytes(data)
    assert np.array_equal(soundfile.read("out.wav")[0], through(AUDIO, 44_100, chained=True))


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("encode nan.wav old.stc", "NaN"),
        ("encode absent.wav old.stc", "absent.wav: No such file"),
        ("encode old.stc x.stc", "cannot read old.stc as audio"),
        ("encode in.wav old.stc --model nonesuch", "no model 'nonesuch'"),
        ("encode in.wav nowhere/x.stc", "nowhere/x.stc: No such file"),
        ("decode a.stc old.wav --model thesis-low", "wrong model"),
        ("decode in.wav old.wav", "not a .stc file"),
        ("decode cut.stc old.wav", "cut short"),
        ("info cut.stc", "cut short"),
        ("decode a.stc out.xyz", "audio format"),
        ("send 127.0.0.1:9 --input in.wav", "use udp://HOST:PORT"),
        ("send udp://127.0.0.1:9 --input in.wav --input-channels 3", "channels 1 to 2"),
        ("send udp://127.0.0.1:9 --key-file absent", "absent: No such file"),
        ("receive udp://127.0.0.1:0 --output old.wav --latency 9000", "up to 2000 ms"),
        ("bench quality nowhere", "not a folder"),
    ],
)
def test_a_failure_is_one_line_that_names_its_cause_and_destroys_nothing(
    folder, capsys, args, cause
):
    soundfile.write("nan.wav", np.full(10, np.nan), 48_000, "FLOAT")
    main(["encode", "in.wav", "a.stc"])
    (folder / "cut.stc").write_bytes((folder / "a.stc").read_bytes()[:5000])
    for name in ("old.stc", "old.wav"):
        (folder / name).write_text("precious")
    capsys.readouterr()
    assert main(args.split()) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert (folder / "old.stc").read_text() == (folder / "old.wav").read_text() == "precious"


@pytest.mark.parametrize(
    ("scheme", "kind"), [("udp", socket.SOCK_DGRAM), ("tcp", socket.SOCK_STREAM)]
)
def test_a_busy_port_is_named(folder, capsys, scheme, kind):
    with socket.socket(type=kind) as taken:
        taken.bind(("127.0.0.1", 0))
        url = f"{scheme}://127.0.0.1:{taken.getsockname()[1]}"
        assert main(["receive", url, "--output", "out.wav"]) == 1
    assert (
        capsys.readouterr().err
        == f"streamcodec: error: cannot listen on {url}: address already in use\n"
    )


def test_the_demo_needs_no_sound_card():
    no_portaudio = (
        "import ctypes.util as u, streamcodec.cli as c; "
        "u.find_library = lambda name: None; exit(c.main())"
    )
    with Process("-c", no_portaudio, "demo", "--json", script=True) as demo:
        demo.finish()
        [report] = demo.reports
        assert "libportaudio2" in demo.stderr
    assert report["payload_kbps"] == pytest.approx(48, rel=0.05)
    assert report["snr_db"] > 15


def test_portaudio_failing_to_start_is_named(folder, capsys, monkeypatch):
    (folder / "sounddevice.py").write_text("raise Exception('Error initializing PortAudio')")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    assert main(["devices"]) == 1
    assert "Error initializing PortAudio" in capsys.readouterr().err


def test_a_file_sent_is_the_file_received(folder):
    url = free_url("tcp")
    (folder / "key").write_text("open sesame\n")
    with (
        Process("send", url, "--input", "in.wav", "--key-file", "key") as sender,
        Process(
            "receive", url, "--output", "out.wav", env={"STREAMCODEC_KEY": "open sesame"}
        ) as receiver,
    ):
        sender.finish()
        receiver.finish()
    assert_same_sound(AUDIO, soundfile.read("out.wav")[0])


def test_ctrl_c_leaves_a_complete_file(folder):
    soundfile.write("long.wav", recording(60), 48_000)
    url = free_url()
    with (
        Process("receive", url, "--output", "out.flac", "--json") as receiver,
        Process("send", url, "--input", "long.wav"),
    ):
        wait_for(lambda: any(report["received"]["hops"] > 50 for report in receiver.reports))
        receiver.finish(interrupt=True)
        hops = receiver.reports[-1]["received"]["hops"]
    audio = soundfile.read("out.flac", always_2d=True)[0]
    assert len(audio) == (hops - 1) * 1024
    assert snr_db(recording(60)[: len(audio)], audio) > 15


def test_bench_quality_prints_ratios_and_draws_them(folder, capsys):
    soundfile.write("in.wav", recording(1.5), 48_000)
    (folder / "broken.flac").write_text("not audio")
    args = "bench quality . --json --plot curves.png --scores zimtohrli --beside mp3"
    assert main(args.split()) == 0
    ratios = {row["codec"]: row["ratio"] for row in json.loads(capsys.readouterr().out)["ratios"]}
    assert 0.1 < ratios["live"] < min(1, ratios["mp3"])
    assert (folder / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_the_examples_run(folder):
    def example(name, *args):
        return Process(ROOT / "examples" / f"{name}.py", *args, script=True)

    url = free_url()
    with (
        example("record_stream", url, "got.wav") as recorder,
        example("send_file", url, "in.wav") as sender,
    ):
        sender.finish()
        recorder.finish()
    with example("encode_decode", "in.wav", "out.wav") as codec:
        codec.finish()
    for name in ("got.wav", "out.wav"):
        assert snr_db(AUDIO, soundfile.read(name)[0]) > 10
