import shutil

import numpy as np
import pytest
import soundfile
from support import recording, snr_db

import streamcodec as sc
from streamcodec.models.catalogue import SHIPPED
from streamcodec.models.store import read_model, save_model

AUDIO = recording(4)


@pytest.fixture(scope="module")
def coded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coded")
    soundfile.write(folder / "in.wav", AUDIO, 48_000, "FLOAT")
    sc.encode_file(folder / "in.wav", folder / "a.stc")
    sc.decode_file(folder / "a.stc", folder / "clean.wav")
    return (folder / "a.stc").read_bytes(), soundfile.read(folder / "clean.wav")[0]


def salvage(tmp_path, data, cause):
    (tmp_path / "bad.stc").write_bytes(data)
    with pytest.raises(sc.FormatError, match=f"{cause}.*intact audio is in"):
        sc.decode_file(tmp_path / "bad.stc", tmp_path / "out.wav")
    return soundfile.read(tmp_path / "out.wav")[0]


@pytest.mark.parametrize("place", [0.0, 0.0004, 0.1, 0.4, 0.65])
def test_damage_costs_only_the_audio_up_to_the_next_fresh_start(tmp_path, coded, place):
    data, clean = bytearray(coded[0]), coded[1]
    data[int(place * len(data))] ^= 0x10
    audio = salvage(tmp_path, data, "damaged")
    assert len(audio) == len(clean)
    differing = np.flatnonzero(audio != clean)
    assert not len(differing) or np.ptp(differing) < 1.15 * 48_000


def test_a_cut_file_yields_what_is_there(tmp_path, coded):
    audio = salvage(tmp_path, coded[0][: len(coded[0]) // 2], "cut short")
    assert len(audio) > 0.42 * len(coded[1])
    assert np.array_equal(audio, coded[1][: len(audio)])


def test_salvaged_audio_never_replaces_a_file(tmp_path, coded):
    soundfile.write(tmp_path / "out.wav", np.ones(3) / 2, 8000)
    assert len(salvage(tmp_path, coded[0][:9000], "cut short")) == 3
    assert soundfile.info(tmp_path / "out.recovered-1.wav").frames > 48_000


def test_a_failed_encode_leaves_the_old_file_and_no_other(tmp_path):
    soundfile.write(tmp_path / "in.wav", np.append(AUDIO[:40_000], np.nan), 48_000, "FLOAT")
    (tmp_path / "a.stc").write_text("precious")
    with pytest.raises(sc.InputError, match="NaN"):
        sc.encode_file(tmp_path / "in.wav", tmp_path / "a.stc")
    assert (tmp_path / "a.stc").read_text() == "precious"
    assert len(list(tmp_path.iterdir())) == 2


def test_swapped_arguments_destroy_nothing(tmp_path):
    for name in ("a.wav", "b.wav"):
        soundfile.write(tmp_path / name, AUDIO[:100], 48_000)
    for target in ("a.wav", "b.wav"):
        with pytest.raises(sc.InputError):
            sc.encode_file(tmp_path / "a.wav", tmp_path / target)
        assert soundfile.info(tmp_path / target).frames == 100


def test_loud_audio_is_clipped_and_not_wrapped_in_integer_output(tmp_path):
    loud = (AUDIO[:20_000] * 8).clip(-1, 1)
    soundfile.write(tmp_path / "in.wav", loud, 48_000, "FLOAT")
    sc.encode_file(tmp_path / "in.wav", tmp_path / "a.stc")
    sc.decode_file(tmp_path / "a.stc", tmp_path / "out.wav", subtype="PCM_16")
    assert np.abs(soundfile.read(tmp_path / "out.wav", always_2d=True)[0] - loud).max() < 1


def test_a_models_identity_is_only_what_fixes_its_symbols(tmp_path):
    design, tensors = read_model(SHIPPED["standard"])
    soundfile.write(tmp_path / "in.wav", AUDIO[:9000], 48_000)
    for name, layer in (("same", "encoder.2.b"), ("other", "residual.0.0.b")):
        save_model(tmp_path / name, design, {**tensors, layer: tensors[layer] + 1})
        sc.encode_file(tmp_path / "in.wav", tmp_path / f"{name}.stc", tmp_path / name)
    sc.decode_file(tmp_path / "same.stc", tmp_path / "out.wav")
    with pytest.raises(sc.ModelError, match="give its model file"):
        sc.decode_file(tmp_path / "other.stc", tmp_path / "out.wav")
    moved = shutil.move(tmp_path / "other", tmp_path / "moved")
    sc.decode_file(tmp_path / "other.stc", tmp_path / "out.wav", moved)
    assert snr_db(AUDIO[:9000, 0], soundfile.read(tmp_path / "out.wav")[0]) > 15
