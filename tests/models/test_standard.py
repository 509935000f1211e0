import numpy as np
import pytest
import scipy.signal
from support import decode, encode, noise, power_db, recording, snr_db, through, tone

import streamcodec as sc
from streamcodec.measure.peers import PEERS, peer_round_trip
from streamcodec.measure.roundtrip import round_trip
from streamcodec.measure.scores import zimtohrli_score
from streamcodec.models.catalogue import SHIPPED, load_model


def sizes_of(audio, **options):
    return np.array([len(packet.payload) for packet in encode(audio, **options)[1]])


def test_weights_are_small_and_defaults_are_as_documented():
    assert all(path.stat().st_size < 5e6 for path in SHIPPED.values())
    assert [sc.Encoder(channels=n).bitrate for n in (1, 2, 3)] == [48_000, 80_000, 128_000]
    assert sc.Encoder(model="lowdelay").bitrate == 80_000


@pytest.mark.parametrize(
    ("model", "channels", "bitrate", "chained"),
    [
        ("standard", 1, 12_000, False),
        ("standard", 1, 48_000, True),
        ("standard", 2, 80_000, False),
        ("standard", 1, 256_000, False),
        ("lowdelay", 1, 32_000, False),
    ],
)
def test_any_ten_seconds_keep_the_bitrate_and_no_packet_is_outsize(
    model, channels, bitrate, chained
):
    audio = recording(16, channels) + noise(16, channels, 0.003)
    audio[240_000:330_000] = noise(1.875, channels, 0.3)
    audio[500_000:596_000] += tone(1000, 2)
    sizes = sizes_of(audio, model=model, bitrate=bitrate, chained=chained)[:-2]
    hop_s = sc.Encoder(model=model).info.hop_seconds
    hops = round(10 / hop_s)
    rates = np.convolve(sizes, np.ones(hops), "valid") * 8 / (hops * hop_s) / bitrate
    assert rates.min() >= 0.97
    assert rates.max() <= 1.03
    assert sizes.max() <= 3 * sizes.mean()


def test_the_bitrate_can_change_between_hops():
    encoder, audio, packets = sc.Encoder(chained=True), recording(4) + noise(4, 1, 0.003), []
    for bitrate in (16_000, 128_000, 32_000):
        encoder.bitrate = bitrate
        packets += (part := encoder.encode(audio))
        assert sum(len(p.payload) for p in part) * 8 / 4 == pytest.approx(bitrate, rel=0.08)
    assert snr_db(audio, decode(encoder.info, packets)[192_000:384_000]) > 20


@pytest.mark.parametrize("model", ["standard", "lowdelay"])
def test_digital_silence_costs_nothing(model):
    audio = np.concatenate((recording(0.3, 2), np.zeros((48_000, 2), np.float32)))
    sizes = sizes_of(audio, model=model)
    assert not sizes[len(sizes) // 3 :].any()


def test_quality_does_not_depend_on_the_level():
    audio = recording(9)
    audio /= np.abs(audio).max()
    gains = np.float32(10) ** (np.array([0, -17, -33, -50], np.float32) / 20)
    decoded = [through(audio * gain, bitrate=24_000) / gain for gain in gains]
    seconds = [map(zimtohrli_score, np.split(audio, 9), np.split(each, 9)) for each in decoded]
    assert np.ptp([np.median(list(scores)) for scores in seconds]) < 0.25
    assert np.ptp([snr_db(audio, each) for each in decoded]) < 1
    np.testing.assert_allclose(through(audio / 256, bitrate=24_000) * 256, decoded[0], atol=1e-4)


@pytest.mark.parametrize("pan", [(1, 1), (1, -1), (1, 0), (0, 1), (0.9, 0.3)])
def test_one_source_keeps_its_place_and_beats_two_mono_streams(pan):
    source, pan = recording(1.5), np.float32(pan) / np.linalg.norm(pan)
    decoded = through(source * pan, bitrate=32_000)
    assert snr_db(source[:, 0], decoded @ pan) > snr_db(source, through(source, bitrate=16_000))
    assert power_db(decoded @ [pan[1], -pan[0]]) < power_db(source) - 30


def test_different_sounds_stay_on_their_own_sides():
    decoded = through(np.hstack((tone(500), tone(3000))), bitrate=48_000)[4800:43_200]
    spectrum = np.abs(np.fft.rfft(decoded, axis=0))
    assert spectrum[400, 1] < spectrum[400, 0] / 100
    assert spectrum[2400, 0] < spectrum[2400, 1] / 100


def test_empty_bands_get_neither_bits_nor_noise():
    wide = noise(2)
    narrow = scipy.signal.sosfilt(
        scipy.signal.ellip(14, 0.1, 120, 3800, fs=48_000, output="sos"), wide, 0
    )
    decoded = through(narrow, bitrate=32_000)
    hz, power = scipy.signal.welch(decoded[:, 0], 48_000, nperseg=2048)
    assert power[hz > 6000].mean() < 1e-5 * power[hz < 3800].mean()
    reader = load_model("standard", "cpu").frame_decoder(48_000, 1)
    packets = encode(narrow, bitrate=32_000)[1][3:-3]
    fresh = np.ones(len(packets), bool)
    walk, _ = reader.read(reader.start(len(packets)), [packet.payload for packet in packets], fresh)
    sent = walk.channels[0].halves != 0
    assert sent[:, 256:].sum() < 0.001 * sent[:, :256].sum()  # above and below 6 kHz


@pytest.mark.parametrize("hz", [60, 1000, 3750, 9000])
def test_a_pure_tone_stays_pure(hz):
    assert snr_db(tone(hz)[9600:-4800], through(tone(hz))[9600:-4800]) > 30


@pytest.mark.parametrize("onset", range(20_000, 21_024, 205))
def test_an_attack_has_no_long_pre_echo(onset):
    audio = np.zeros((30_000, 1), np.float32)
    audio[onset : onset + 4800] = noise(0.1, 1, 0.3) * np.exp(-np.arange(4800) / 500)[:, None]
    decoded = through(audio + noise(0.625, 1, 1e-4, seed=1))
    assert power_db(decoded[onset - 1200 : onset - 300]) < power_db(audio[onset : onset + 500]) - 25


@pytest.mark.parametrize(
    ("model", "peer", "kbps"), [("standard", "opus", 32), ("lowdelay", "opus-lowdelay", 64)]
)
def test_it_beats_opus_at_the_same_bitrate(model, peer, kbps):
    audio = recording(4)
    opus = peer_round_trip(PEERS[peer], audio, kbps)
    ours = round_trip(audio, 48_000, model, round(opus.kbps * 970))
    assert ours.kbps < opus.kbps
    assert zimtohrli_score(audio, ours.audio) > zimtohrli_score(audio, opus.audio)


def test_a_low_rate_copy_stands_in_for_its_packet():
    audio, encoder, mixed = recording(1), sc.Encoder(bitrate=64_000), []
    for number, block in enumerate(np.split(audio[:47_104], 46)):
        [packet] = encoder.encode(block)
        copy = encoder.low_rate_copy(16_000)
        mixed.append(sc.Packet(packet.sequence, copy) if number % 2 else packet)
    decoded = decode(encoder.info, mixed)
    plain, later = (
        through(audio, bitrate=16_000),
        slice(4096, len(decoded)),
    )  # past the first attack
    assert snr_db(audio[later], decoded[later]) > snr_db(audio[later], plain[later])
