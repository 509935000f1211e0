"""Many streams in one step, and many hops of one stream side by side."""

import numpy as np
import pytest
from support import DESIGNS, decode, encode, noise, recording, snr_db

import streamcodec as sc


@pytest.mark.parametrize(("model", "count"), [("standard", 14), ("lowdelay", 3), ("thesis-low", 2)])
def test_streams_that_join_pause_and_leave_get_the_packets_and_audio_of_lone_ones(model, count):
    rng, settings = np.random.default_rng(0), {"model": model, "chained": True, "device": "cpu"}
    encoder = sc.BatchEncoder(48_000, 3, threads=2, **settings)
    decoder, hop = sc.BatchDecoder(encoder.info, device="cpu", threads=2), encoder.info.hop
    least = encoder.model.least_bitrate(3)
    bitrates = {key: least and least * (1 + key % 3) for key in range(count)}
    lengths = [3 * hop, 0, *rng.integers(2 * hop, 6 * hop, count)][:count]
    audio = {key: recording(0.3, 3)[99 * key :][:n] for key, n in enumerate(lengths)}
    left, waiting = {}, dict(audio)
    packets, heard = {key: [] for key in audio}, {key: [] for key in audio}
    while left or waiting:
        for key in [*waiting][: -count // 8] or [*waiting]:
            left[key] = waiting.pop(key)
            encoder.add(key, bitrates[key])
            decoder.add(key)
        going = [key for key in left if len(left[key]) >= hop and rng.random() < 0.95]
        coded = encoder.encode({key: left[key][:hop] for key in going})
        for key, samples in decoder.decode(coded).items():
            left[key] = left[key][hop:]
            packets[key].append(coded[key])
            heard[key].append(samples)
        for key in [key for key in left if len(left[key]) < hop]:
            packets[key] += (last := encoder.flush(key, left.pop(key)))
            heard[key] += [decoder.decode({key: packet})[key] for packet in last]
            decoder.remove(key)
    assert len(encoder) == len(decoder) == 0
    for key, samples in audio.items():
        info, alone = encode(samples, bitrate=bitrates[key], **settings)
        assert packets[key] == alone
        assert np.array_equal(np.concatenate(heard[key])[hop:], decode(info, alone, device="cpu"))


def test_hops_that_must_be_coded_again_disturb_no_other_stream():
    """Clicks at the least bitrate often come out too large at the first try."""
    audio = [noise(0.5, 2, 0.3, seed) * (noise(0.5, 1, 1, seed) > 3) for seed in range(6)]
    audio[2] *= 0
    encoder = sc.BatchEncoder(48_000, 2, "lowdelay", "cpu", chained=True)
    for key in range(6):
        encoder.add(key, 64_000)
    steps = [encoder.encode(dict(enumerate(a[n * 256 :][:256] for a in audio))) for n in range(90)]
    for key, samples in enumerate(audio):
        alone = encode(samples, model="lowdelay", bitrate=64_000, chained=True, device="cpu")[1]
        assert [step[key] for step in steps] == alone[:90]


@pytest.mark.parametrize("model", DESIGNS)
def test_one_streams_loss_or_damage_touches_no_other(model):
    info, packets = encode(recording(0.1), model=model)
    decoder = sc.BatchDecoder(info)
    for key in ("whole", "lost", "damaged"):
        decoder.add(key)
    hops = []
    for number, packet in enumerate(packets):
        bad = {"lost": None, "damaged": sc.Packet(packet.sequence, packet.payload[:-1] + b"xy")}
        hops.append(
            decoder.decode(
                dict.fromkeys(bad, packet) | {"whole": packet} | (bad if number == 2 else {})
            )
        )
    whole, lost, damaged = (np.concatenate([hop[key] for hop in hops]) for key in ("whole", *bad))
    assert [*map(decoder.concealed, ("whole", *bad))] == [0, 1, 1]
    assert snr_db(decode(info, packets), whole[info.preskip :]) > 80
    assert np.array_equal(lost, damaged)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"c": noise()[:1024]}, "no stream 'c'"),
        ({"b": noise()[:1000]}, "1000 frames, not 1024"),
        ({"b": noise(1, 2)[:1024]}, "shape"),
        ({"b": noise()[:1024] * np.nan}, "NaN"),
    ],
)
def test_a_refused_step_changes_nothing(wrong, cause):
    encoder, hop = sc.BatchEncoder(), recording()[:1024]
    encoder.add("a")
    encoder.add("b")
    with pytest.raises(sc.InputError, match=cause):
        encoder.encode({"a": hop} | wrong)
    assert [encoder.encode({"a": hop})["a"]] == sc.Encoder().encode(hop)


def test_a_batch_names_what_it_cannot_do():
    with pytest.raises(sc.InputError, match="44100 or 48000"):
        sc.BatchEncoder(16_000)
    with pytest.raises(sc.InputError, match="threads"):
        sc.BatchEncoder(threads=0)
    encoder = sc.BatchEncoder()
    with pytest.raises(sc.InputError, match="bits a second"):
        encoder.add("a", 1)
    encoder.add("a")
    with pytest.raises(sc.InputError, match="already"):
        encoder.add("a")
    assert encoder.encode({}) == {}


@pytest.mark.parametrize(("rate", "chained"), [(48_000, True), (22_050, False)])
def test_decoding_many_packets_at_once_gives_the_same_audio_through_losses(rate, chained):
    info, packets = encode(recording(3.5, 2, rate), rate, chained=chained, device="cpu")
    packets = [None if n in (5, 46, 47, 100) else packet for n, packet in enumerate(packets)]
    one, many = sc.Decoder(info, device="cpu"), sc.Decoder(info, device="cpu")
    expected = np.concatenate([one.decode(packet) for packet in packets])
    parts = [many.decode_many(part) for part in (packets[:20], [], packets[20:])]
    assert np.array_equal(np.concatenate(parts), expected)
    assert many.concealed == one.concealed >= 4


def test_encoding_many_hops_at_once_keeps_the_bitrate_and_leaves_no_seam():
    audio = recording(26) + noise(26, 1, 0.003)
    audio[330_000:400_000] = noise(2, 1, 0.3)[:70_000]
    encoder = sc.Encoder(bitrate=96_000, chained=True)
    parts = np.split(audio, [100, 900_000])
    packets = [p for part in parts for p in encoder.encode_many(part)] + encoder.flush()
    sizes = np.array([len(packet.payload) for packet in packets[:-2]])
    rates = np.convolve(sizes, np.ones(469), "valid") * 8 / (469 * encoder.info.hop_seconds)
    assert 0.97 <= rates.min() / 96_000 <= rates.max() / 96_000 <= 1.03
    assert sizes.max() <= 3 * sizes.mean()
    decoder = sc.Decoder(encoder.info)
    decoded = decoder.decode_many(packets)[1024:]
    assert (decoder.concealed, len(decoded)) == (0, len(audio))
    headers = [(p.sequence, p.fresh) for p in packets]
    assert headers == [(n, n % 47 == 0) for n in range(len(packets))]
    reader = encoder.model.frame_decoder(48_000, 1)
    for seam in np.arange(1, 5) * 188:
        state, edges = reader.start(1), []
        for packet in packets[seam - 47 : seam + 1]:
            reader.read(state, [packet.payload], np.array([packet.fresh]))
            edges.append(state["headers"][0, 0])
        assert edges[-2]["right"] == edges[-1]["left"]
    assert snr_db(audio[400_000:], decoded[400_000:]) > 20


def test_a_copy_needs_a_packet_that_was_coded_by_itself():
    encoder = sc.Encoder()
    for step in (encoder.encode_many, encoder.encode):
        with pytest.raises(sc.InputError, match="latest packet"):
            encoder.low_rate_copy(16_000)
        step(recording(0.1))
    assert encoder.low_rate_copy(16_000)
