"""The real sender and receiver on bad networks, in seeded simulated time."""

import zlib

import msgpack
import numpy as np
import pytest
from stand_in import stand_in_codec
from support import MIC_AUDIO, lag_and_likeness, power_db, tone

import streamcodec as sc
from streamcodec.measure.simulation import Simulation, clear_path, losses, lossy_path
from streamcodec.net.keys import Secret

KEY = Secret("correct horse")
long_run = pytest.mark.usefixtures("stand_in")


@pytest.fixture
def stand_in():
    with stand_in_codec():
        yield


class Call(Simulation):
    """With a mic that loops `audio`, and a record of what it gave."""

    def __init__(
        self, path=None, latency_ms=None, drift_ppm=0, audio=MIC_AUDIO, receiver=(), **sender
    ):
        super().__init__(path or clear_path(), drift_ppm=drift_ppm)
        self.audio, self.frames = audio, 0
        self.start_receiver(latency_ms=latency_ms, key=KEY, **dict(receiver))
        self.start_sender(key=KEY, **sender)

    def mic(self, frames):
        self.frames += frames
        return self.audio.take(np.arange(self.frames - frames, self.frames), axis=0, mode="wrap")

    def hear(self, seconds):
        return np.concatenate(list(self.run(seconds, self.mic, 240)))

    def heard_delay_ms(self):
        """By correlation, so that it does not rest on the receiver's own figures."""
        heard = self.hear(0.25)
        end = self.frames + round((self._played_until - self._captured_until) * 48_000)
        said = self.audio.take(np.arange(end - len(heard) - 24_000, end), axis=0, mode="wrap")
        return (24_000 - lag_and_likeness(heard, said)[0]) / 48


def jittery(rng, most_s):
    return lambda now, datagram: [(0.002 + rng.uniform(0, most_s), datagram)]


@pytest.mark.parametrize("latency_ms", [65, 120, 400])
def test_a_fixed_budget_is_the_delay_heard(latency_ms):
    call = Call(clear_path(0.004), latency_ms)
    call.backward = clear_path(0.004)
    call.hear(4)
    assert call.heard_delay_ms() == pytest.approx(latency_ms, abs=4)
    stats = call.receiver.stats
    assert (stats.concealed, stats.latency_ms) == (0, pytest.approx(latency_ms, abs=1))
    assert stats.buffer_ms == pytest.approx(latency_ms - 42.7 - 4 - 5, abs=4)


def test_auto_finds_a_small_clean_latency():
    call = Call()
    call.hear(3)
    assert 48 < call.heard_delay_ms() < 62
    assert call.receiver.stats.concealed == 0


@long_run
@pytest.mark.parametrize("ppm", [200, -200])
def test_drift_is_absorbed_smoothly(ppm):
    call = Call(latency_ms=80, drift_ppm=ppm, audio=tone(500, 4))
    heard = call.hear(40)[48_000:, 0]
    stats = call.receiver.stats
    assert (stats.concealed, stats.latency_ms) == (0, pytest.approx(80, abs=1))
    assert stats.drift_ppm == pytest.approx(ppm, abs=70)
    assert np.abs(np.diff(heard, 2)).max() < 0.004  # one dropped sample would be 0.03
    cycles = np.sum((heard[:-1] < 0) & (heard[1:] >= 0))
    assert cycles - 500 * 39 == pytest.approx(500 * 39 * ppm * 1e-6, abs=1.5)


@pytest.mark.parametrize("latency_ms", [100, None])
def test_after_a_stall_and_a_burst_it_is_back_within_a_second(latency_ms):
    call = Call(lambda now, data: [(5 - now if 3 <= now < 5 else 0.002, data)], latency_ms)
    call.hear(2.5)
    before = call.heard_delay_ms()
    call.hear(2.25 + 0.75)
    concealed = call.receiver.stats.concealed
    assert concealed > 20
    assert call.heard_delay_ms() == pytest.approx(before, abs=5)
    call.hear(2)
    assert call.receiver.stats.concealed == concealed


@long_run
def test_latency_follows_jitter_up_and_comes_back_down():
    call = Call()
    call.hear(3)
    calm = call.heard_delay_ms()
    before = call.receiver.stats
    call.forward = jittery(np.random.default_rng(0), 0.04)
    call.hear(60)
    stats = call.receiver.stats
    assert stats.latency_ms > calm + 30
    assert stats.concealed - before.concealed < 0.01 * (stats.hops - before.hops)
    call.forward = clear_path()
    call.hear(14.75)
    assert call.heard_delay_ms() == pytest.approx(calm, abs=3)


@long_run
def test_loss_alone_never_grows_the_latency():
    call = Call()
    call.hear(3)
    calm = call.receiver.stats.latency_ms
    call.forward = lossy_path(losses(np.random.default_rng(0), 0.2, 3))
    assert max(call.receiver.stats.latency_ms for _ in call.run(20, call.mic)) < calm + 1
    assert call.receiver.stats.lost > 100


def test_reordering_and_duplicates_cost_nothing():
    def decoded(path):
        call, hops = Call(latency_ms=150), {}
        call.receiver.tap = hops.__setitem__
        call.hear(1)
        call.forward = path
        call.hear(5)
        return np.concatenate([hops[n] for n in range(20, 250)])

    rng = np.random.default_rng(0)
    shuffled = decoded(lambda now, data: [(0.002 + rng.uniform(0, 0.05), data) for _ in range(2)])
    assert np.array_equal(shuffled, decoded(clear_path()))


def test_copies_mend_loss_within_the_same_bitrate():
    call = Call(lossy_path(losses(np.random.default_rng(0), 0.2)), 120, bitrate=64_000)
    call.hear(8)
    stats = call.receiver.stats
    assert stats.lost == pytest.approx(0.2 * stats.hops, rel=0.3)
    assert stats.recovered > 0.9 * stats.lost
    assert stats.concealed == stats.lost - stats.recovered
    assert call.sender.stats.payload_kbps < 64 * 1.03


@long_run
def test_copies_stop_when_the_loss_does():
    call = Call(lossy_path(losses(np.random.default_rng(0), 0.1)), 120, bitrate=64_000)
    call.hear(8)
    assert call.sender.stats.copies > 0
    call.forward = clear_path()
    call.hear(25)
    assert call.sender.stats.copies == 0


@long_run
def test_the_bitrate_falls_to_fit_a_narrow_path():
    free_at = 0.0

    def bottleneck(now, data):
        nonlocal free_at
        if free_at - now > 0.25:
            return []
        free_at = max(free_at, now) + (len(data) + 28) * 8 / 70_000
        return [(free_at - now, data)]

    call = Call(bottleneck, 200, bitrate=128_000)
    call.hear(10)
    before = call.receiver.stats.concealed
    call.hear(20)
    assert call.receiver.stats.concealed - before < 0.02 * 20 * 47
    assert 25 < call.sender.stats.recent_kbps < 55


@long_run
@pytest.mark.parametrize("end", ["sender", "receiver"])
def test_either_end_may_vanish_and_restart(end):
    call = Call(latency_ms=100)
    call.hear(2)
    setattr(call, end, None)
    heard = list(call.run(3, call.mic))
    assert not np.any(heard[-100:])
    call.start_sender(key=KEY) if end == "sender" else call.start_receiver(latency_ms=100, key=KEY)
    call.hear(1)
    assert call.heard_delay_ms() == pytest.approx(100, abs=4)


def test_a_recording_keeps_its_audio_when_the_sender_vanishes():
    call, blocks = Call(), []
    call.hear(0.1)
    call.receiver, receiver = None, call.receiver

    def step():
        if call.now > 2:
            call.sender = None
        call.now += 0.005 * (call.sender is None)
        if call.sender:
            list(call.run(0.005, call.mic))

    with pytest.raises(sc.NetworkError, match="vanished"):
        blocks.extend(receiver.record(step))
    assert sum(map(len, blocks)) > 1.8 * 48_000


def test_audio_that_is_refused_is_not_sent_in_part():
    sender, audio = Call().sender, MIC_AUDIO[:4096].copy()
    audio[-1] = np.nan
    with pytest.raises(sc.InputError, match="NaN"):
        sender.send(audio)
    assert sender.stats.seconds == 0


@pytest.mark.parametrize(
    ("latency_ms", "underruns", "early_ms"),
    [(52, 0, (0, 2.5)), (120, 0, (4.5, 5.5)), (120, 2, (9.5, 10.5)), (120, 6, (14.5, 15.5))],
)
def test_a_missing_packet_is_given_up_sooner_with_a_wide_budget_and_after_underruns(
    latency_ms, underruns, early_ms
):
    call = Call(latency_ms=latency_ms)
    call.hear(1)
    for _ in range(underruns):
        call.receiver.underran()
        call.hear(0.2)
    receiver, now = call.receiver, call.now
    heard_at = now + len(receiver._unread) / 48_000 + 0.005
    while (audio := receiver.produce(heard_at, now + 1, 0.005)) is not None:
        heard_at += len(audio) / 48_000
    left_ms = next(
        ms
        for ms in np.arange(20, -0.1, -0.25)
        if receiver.produce(heard_at, now + ms / 1000, 0.005) is not None
    )
    assert early_ms[0] <= left_ms <= early_ms[1]


def test_a_sender_may_pause():
    call = Call(latency_ms=100)
    call.hear(2)
    sender, call.sender = call.sender, None
    call.hear(0.5)
    call.sender, call._captured_until = sender, call.now
    call.hear(1.2)
    assert call.heard_delay_ms() == pytest.approx(100, abs=4)


@long_run
def test_a_path_that_gets_much_longer_is_followed():
    call = Call()
    call.hear(2)
    call.forward = clear_path(0.35)
    call.hear(8)
    before = call.receiver.stats.concealed
    assert power_db(call.hear(2)) > power_db(MIC_AUDIO) - 6
    assert call.receiver.stats.concealed == before


def test_rates_and_channel_counts_need_not_match():
    audio = np.hstack((tone(480, 4), tone(960, 4)))  # 441 and 882 Hz at 44.1 kHz
    call = Call(
        latency_ms=100,
        audio=audio,
        sample_rate=44_100,
        channels=2,
        receiver={"sample_rate": 16_000},
    )
    call.hear(2)
    spectrum = np.abs(np.fft.rfft(call.hear(1)[:16_000, 0]))
    assert sorted(np.argsort(spectrum)[-2:]) == [441, 882]


def test_a_budget_that_cannot_be_met_is_refused_with_one_that_can():
    with pytest.raises(sc.RealTimeError, match=r"30 ms cannot be met.*--latency 55 or more"):
        Call(latency_ms=30).hear(1)
    call = Call(latency_ms=55)
    call.hear(2)
    assert call.receiver.stats.hops > 80
    assert call.receiver.stats.concealed == 0


def test_hostile_datagrams_change_nothing():
    earlier = []
    Call(lambda now, data: [earlier.append(data) or (0.002, data)]).hear(1)
    stranger = Call(lambda now, data: [earlier.append(data) or (0.002, data)])
    stranger.start_sender(key="a guess")
    with pytest.raises(sc.NetworkError):
        stranger.hear(1)
    rng, seen = np.random.default_rng(0), []

    def hostile(now, data):
        seen.append(data)
        extra = []
        for kind in rng.integers(5, size=720):
            pool = earlier if kind == 0 else seen
            bad = bytearray(pool[rng.integers(len(pool))])
            if kind == 1:
                bad[rng.integers(len(bad))] ^= 1 << rng.integers(8)
            elif kind == 2:
                bad = bad[: rng.integers(len(bad))] + rng.bytes(rng.integers(4))
            elif kind == 3:
                bad[-16:] = rng.bytes(16)
            extra.append((0.002, bytes(bad)))
        return [(0.002, data), *extra]

    attacked = Call(hostile, 100)
    assert np.array_equal(attacked.hear(3), Call(latency_ms=100).hear(3))
    assert attacked.receiver.stats.ignored_datagrams > 100_000


def test_a_whole_session_replayed_is_refused_even_by_a_restarted_receiver():
    tape = []
    call = Call(lambda now, data: [tape.append(data) or (0.002, data)], 100)
    assert call.hear(2).any()
    call.sender, call.forward = None, clear_path()
    call.hear(2)
    for restart in (False, True):
        if restart:
            call.start_receiver(latency_ms=100, key=KEY)
        hops = call.receiver.stats.hops
        for datagram in tape:
            call.carry(datagram, forward=True)
            assert not call.hear(0.02).any()
        assert call.receiver.stats.hops == hops


def test_no_payload_crosses_in_the_clear():
    tape, encoder = [], sc.Encoder()
    Call(lambda now, data: [tape.append(data) or (0.002, data)]).hear(1)
    payloads = [packet.payload for packet in encoder.encode(MIC_AUDIO[:40_960])]
    assert not any(payload[:8] in datagram for payload in payloads for datagram in tape)

    open_call = Simulation(lambda now, data: [tape.append(data) or (0.002, data)])
    open_call.start_receiver(), open_call.start_sender()
    blocks = iter(np.split(MIC_AUDIO[:40_960], 40))
    list(open_call.run(0.8, lambda frames: next(blocks)))
    assert any(payloads[20] in datagram for datagram in tape)


def test_both_ends_say_so_when_the_sender_is_of_a_newer_version(caplog):
    def upgraded(now, data):
        fields = [2, *msgpack.unpackb(data)[1:-1]]
        return [(0.002, msgpack.packb([*fields, zlib.crc32(msgpack.packb(fields))]))]

    with pytest.raises(sc.NetworkError, match="another version of the protocol"):
        Call(upgraded).hear(0.1)
    assert "its protocol is of version 2, and this release reads version 1: upgrade" in caplog.text


def test_a_newer_stream_header_is_named_by_the_receiver(caplog, monkeypatch):
    monkeypatch.setattr(sc.StreamInfo, "to_bytes", lambda info: msgpack.packb([2]))
    assert not Call().hear(0.1).any()
    assert "refused a sender: the stream header is of version 2" in caplog.text


def test_a_receiver_that_refused_a_stream_takes_the_next(monkeypatch):
    unknown = sc.StreamInfo(bytes(8), 48_000, 1, 1024).to_bytes()
    monkeypatch.setattr(sc.StreamInfo, "to_bytes", lambda info: unknown)
    call = Call()
    with pytest.raises(sc.ModelError, match="give its model file"):
        call.hear(0.1)
    monkeypatch.undo()
    call.start_sender(key=KEY)
    assert call.hear(0.3).any()
