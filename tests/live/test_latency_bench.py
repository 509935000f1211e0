"""The latency benchmark through a real JACK server. Budgets are wide, for a busy machine's sake."""

import json

import pytest
from support import Process, needs

from streamcodec.cli import main
from streamcodec.measure.latency.chains import PARTS, Opus
from streamcodec.measure.latency.network import Network
from streamcodec.measure.latency.trial import measure
from streamcodec.measure.latency.virtual import VirtualPair

BRIEFLY = "bench", "latency", "--latency", "200", "--seconds", "2"


def test_the_delay_through_the_virtual_pair_and_a_slow_network_is_the_budget(
    tmp_path, capsys, monkeypatch
):
    needs("jackd", "jackd2 libportaudio2")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    options = "--period", "1024", "--network", "delay=30", "--json"
    assert main([*BRIEFLY, *options, "--plot", str(tmp_path / "plot.png")]) == 0
    trial = json.loads(capsys.readouterr().out)
    parts = trial["parts_ms"]
    assert trial["p50_ms"] == pytest.approx(200, abs=15)
    assert list(parts) == [*PARTS, "other"]
    assert parts["other"] == pytest.approx(0, abs=15)
    assert parts["network"] >= 29.9
    assert "cores" in trial["hardware"]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_delay_through_devices_and_a_cable_is_the_budget(jack_server):
    cable = jack_server.client("cable")
    out, into = cable.outports.register("mic"), cable.inports.register("speaker")
    cable.set_process_callback(lambda _: out.get_array().__setitem__(..., into.get_array()))
    cable.activate()
    with Process(*BRIEFLY, "--mic", "cable", "--speaker", "cable", env=jack_server.env) as bench:
        bench.finish()
        lines = bench.stdout.splitlines()
    assert "a cable from 'cable' to 'cable'" in lines[1]
    assert lines[4].startswith("standard, 200")
    assert float(lines[4].split()[3]) == pytest.approx(200, abs=10)


def test_opus_in_gstreamer_is_heard_by_the_same_probe():
    needs("jackd", "jackd2")
    needs("gst-launch-1.0", "gstreamer1.0-tools gstreamer1.0-plugins-good")
    with VirtualPair(1024) as pair:
        trial = measure(pair, Opus(pair, 20), Network(), 150, 1)
    assert 150 < trial.p50_ms < 300
    assert trial.parts_ms == {"framing": 22.5, "buffer": 150, "other": trial.p50_ms - 172.5}
