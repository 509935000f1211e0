import numpy as np
import pytest
import torch
from support import DESIGNS, MODELS, decode, encode, power_db, recording, snr_db, through, tone

import streamcodec as sc


@pytest.mark.parametrize("model", MODELS)
def test_silence_stays_silent(model):
    assert not through(np.zeros((5000, 2)), model=model).any()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("peak", [1.0, 1e-5])
def test_full_scale_and_very_quiet_audio_round_trip(model, peak):
    audio = recording(0.3)
    audio *= peak / np.abs(audio).max()
    assert snr_db(audio, through(audio, model=model)) > 12


@pytest.mark.parametrize("model", MODELS)
def test_one_sample_and_none_round_trip(model):
    assert through(np.zeros((0, 1)), model=model).shape == (0, 1)
    [[sample]] = through(np.full((1, 1), 0.5), model=model)
    assert -0.1 < sample < 0.8


@pytest.mark.parametrize(
    ("model", "delay"), [("standard", 2048), ("lowdelay", 512), ("thesis-low", 2048)]
)
@pytest.mark.parametrize("rate", [44_100, 48_000])
def test_no_sample_waits_longer_than_the_delay(model, delay, rate):
    encoder = sc.Encoder(rate, 1, model)
    decoder = sc.Decoder(encoder.info)
    assert encoder.info.delay == delay
    assert not encoder.encode(np.zeros(delay // 2 - 1))
    packets = encoder.encode(np.zeros(delay // 2 + 1))
    assert sum(len(decoder.decode(p)) for p in packets) - encoder.info.preskip == delay // 2


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.full((10, 2), np.nan), "NaN"),
        (np.full((10, 2), 32767.0), "peaks at"),
        (np.zeros((2, 10)), r"shape \(frames, 2\)"),
        (np.zeros((10, 2), np.uint8), "uint8"),
    ],
)
def test_bad_audio_is_refused_and_the_stream_goes_on(samples, cause):
    audio, encoder = recording(0.1, 2), sc.Encoder(48_000, 2)
    packets = encoder.encode(audio[:1500])
    with pytest.raises(sc.InputError, match=cause):
        encoder.encode(samples)
    assert packets + encoder.encode(audio[1500:]) + encoder.flush() == encode(audio)[1]


def test_integer_samples_are_scaled():
    whole = np.rint(recording(0.1) * 32767).astype(np.int16)
    assert encode(whole)[1] == encode(whole / 32768)[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sample_rate": 4000}, "sample rate"),
        ({"channels": 9}, "channels"),
        ({"bitrate": 48}, "12000 to 256000"),
        ({"model": "thesis-low", "bitrate": 48_000}, "no rate control"),
        ({"model": "nonesuch"}, "no model"),
        ({"model": __file__}, "not a model"),
        ({"device": "tpu"}, "unknown device"),
    ],
)
def test_bad_settings_name_their_cause(options, cause):
    with pytest.raises(sc.StreamcodecError, match=cause):
        sc.Encoder(**options)


@pytest.mark.parametrize("model", DESIGNS)
def test_a_packet_decodes_alone(model):
    audio = recording(0.5)
    info, packets = encode(audio, model=model)
    decoder = sc.Decoder(info)
    decoder.decode(packets[10])
    assert snr_db(audio[10 * 1024 : 11 * 1024], decoder.decode(packets[11])) > 10


def test_a_chained_stream_recovers_at_the_next_fresh_start():
    audio = recording(2)
    info, packets = encode(audio, chained=True)
    assert [n for n, packet in enumerate(packets) if packet.fresh] == [0, 47, 94]
    decoded = decode(info, [None if n == 20 else p for n, p in enumerate(packets)])
    assert snr_db(audio[47 * 1024 :], decoded[47 * 1024 :]) > 15


@pytest.mark.parametrize("model", ["standard", "lowdelay", "thesis-low"])
def test_concealment_has_no_click_and_fades_out(model):
    info, packets = encode(tone(440, 1.5), model=model)
    first, lost = 12_288 // info.hop, 40_960 // info.hop
    decoded = decode(info, packets[:first] + [None] * lost + packets[first + lost :])[:, 0]
    assert np.abs(np.diff(decoded[2048:-2048], 2)).max() < 0.08  # a cut would be up to 0.5
    assert abs(power_db(decoded[12_288 : 12_288 + 1024]) - power_db(tone(440))) < 6
    assert power_db(decoded[48_000:51_000]) < -55


@pytest.mark.parametrize("model", DESIGNS)
def test_the_callers_torch_settings_are_left_alone(model):
    audio, threads = recording(0.1), torch.get_num_threads()
    expected, state = encode(audio, model=model), torch.get_rng_state()
    torch.set_num_threads(3)
    try:
        with torch.autocast("cpu"):
            assert encode(audio, model=model) == expected
        assert (torch.get_num_threads(), torch.is_grad_enabled()) == (3, True)
        assert torch.equal(state, torch.get_rng_state())
    finally:
        torch.set_num_threads(threads)
