"""The latency benchmark's parts. tests/live/test_latency_bench.py runs it through JACK."""

import socket
import time
from types import SimpleNamespace

import numpy as np
import pytest
from support import encode, noise

import streamcodec as sc
from streamcodec.cli import main
from streamcodec.measure.latency import sweep, table
from streamcodec.measure.latency.chains import Account
from streamcodec.measure.latency.child import STREAMCODEC, Child
from streamcodec.measure.latency.network import HOST, Network
from streamcodec.measure.latency.probe import Probe
from streamcodec.measure.latency.trial import summarise

NAN = float("nan")


def delays_ms(probe, heard, at=0):
    for start in range(0, len(heard), 256):
        probe.hear(at + start, heard[start : start + 256])
    return np.array(probe.delays_ms())


def result(delays, budget_ms=50, concealed=0.0):
    return summarise(("ours", "clear", budget_ms), delays, Account({"framing": 40}, concealed), 0)


@pytest.mark.parametrize(("rate", "lag"), [(48_000, 7), (44_100, 2500), (48_000, 96_000)])
def test_the_probe_reads_a_delay_to_the_frame_at_any_level_and_polarity(rate, lag):
    probe, at = Probe(rate), 1_000_000
    heard = -0.01 * probe.say(at - lag, rate) + noise(1, 1, 1e-4)[:rate, 0]
    assert delays_ms(probe, heard, at) == pytest.approx([1000 * lag / rate] * 50)


def test_the_probe_follows_a_jump_and_marks_what_is_not_itself():
    probe = Probe(48_000)
    parts = probe.say(-480, 9600), noise(0.2)[:, 0], np.zeros(9600), probe.say(24_000, 9600)
    before, foreign, silent, after = np.split(delays_ms(probe, np.concatenate(parts)), 4)
    assert (set(before), after[-1]) == ({10}, 100)
    assert np.isnan([foreign, silent]).all()


def test_a_block_that_the_listener_missed_spoils_one_window_and_shifts_none():
    probe = Probe(48_000)
    for at in (0, 960, 2880):
        probe.hear(at, probe.say(at - 480, 960))
    np.testing.assert_array_equal(probe.delays_ms(), [10, 10, NAN, 10])


@pytest.mark.parametrize("model", ["standard", "lowdelay"])
def test_the_probe_passes_the_codec_intact_and_shows_one_concealed_hop(model):
    def spoiled(lost):
        probe, decoder = Probe(48_000), sc.Decoder(info)
        hops = [decoder.decode(None if n == lost else p) for n, p in enumerate(packets)]
        delays = delays_ms(probe, np.concatenate(hops)[:, 0])[5:-2]
        assert np.nanmedian(delays) == pytest.approx(info.preskip / 48)
        return np.isnan(delays).sum()

    info, packets = encode(Probe(48_000).say(0, 24_000)[:, None], model=model)
    assert spoiled(None) == 0
    assert 1 <= spoiled(len(packets) // 2) <= 3


def test_a_summary_has_its_percentiles_and_parts_that_add_up():
    summary = result([50.0] * 970 + [NAN, NAN] + [60.0] * 26 + [NAN, 90.0])
    assert (summary.p50_ms, summary.p99_ms, summary.max_ms) == (50, 60, 90)
    assert (summary.spoiled_percent, summary.glitches) == (pytest.approx(0.3), 2)
    assert summary.parts_ms == {"framing": 40, "other": 10}
    assert not summary.clean
    assert result([50.0]).clean
    assert not result([50.0], concealed=0.1).clean


def test_the_table_names_the_quickest_clean_trial_and_shows_one_that_heard_nothing():
    results = [result([NAN], 45), result([49.0, NAN], 49), result([70.0], 70), result([55.0], None)]
    assert table.row(results[0]).split()[3:7] == ["-", "-", "-", "100.00"]
    assert table.summary(results).endswith("least clean delay: ours, auto on clear: 55.0 ms")


def test_a_climb_passes_over_refused_budgets_and_stops_at_the_first_clean_one(monkeypatch):
    def measure(rig, chain, network, budget_ms, seconds, give_up):
        if budget_ms < 52:
            raise sc.RealTimeError("refused")
        return SimpleNamespace(budget_ms=budget_ms, clean=budget_ms >= 60)

    monkeypatch.setattr(sweep, "measure", measure)
    assert [trial.budget_ms for trial in sweep.climb(None, None, None, 1, 50)] == [52, 55, 60]


def test_a_child_that_stops_is_quoted():
    command = *STREAMCODEC, "receive", "nowhere"
    with Child("the receiver", command, {}) as child:
        child.process.wait(60)
        with pytest.raises(sc.DeviceError, match="receiver stopped: 'nowhere' is not an address"):
            child.check()


def test_a_network_loses_and_delays_real_datagrams_and_carries_replies():
    network = Network.parse("delay=20,jitter=30,loss=20")
    path = network.forward()
    expected = {bytes([n]) for n in range(100) if path(0, b"")}
    assert 70 < len(expected) < 90
    with (
        socket.socket(type=socket.SOCK_DGRAM) as near,
        socket.socket(type=socket.SOCK_DGRAM) as far,
    ):
        for end in (near, far):
            end.bind((HOST, 0))
            end.settimeout(30)
        with network.before(far.getsockname()[1]) as port:
            sent_at = time.perf_counter()
            for number in range(100):
                near.sendto(bytes([number]), (HOST, port))
            came = [far.recv(9) for _ in expected]
            far.sendto(b"reply", (HOST, port))
            assert near.recv(9) == b"reply"
            assert time.perf_counter() - sent_at > 0.06
    assert set(came) == expected
    assert came != sorted(came)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--network fog", "is not a network"),
        ("--network loss=nan", "loss must be 0 to 50"),
        ("--latency 20", "cannot be met"),
        ("--bitrate 1k", "bits a second"),
        ("--mic USB --opus", "virtual pair only"),
        ("--opus", "gst-launch-1.0 is not installed"),
        ("", "jackd is not installed"),
    ],
)
def test_what_cannot_be_measured_is_refused_at_once(arguments, cause, capsys, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(["bench", "latency", *arguments.split()]) == 1
    assert cause in capsys.readouterr().err
