"""What docs/formats.md fixes: the bytes of today's files, and how a later version is refused."""

import io

import msgpack
import pytest
import safetensors.torch
import soundfile
import torch
from fuzz_targets import block
from golden_files import FOLDER, expected_digest, read_packets, source_audio, symbols_digest
from support import snr_db

import streamcodec as sc
from streamcodec.codec.container import StreamReader, write_stream
from streamcodec.models.catalogue import SHIPPED

INFO = sc.StreamInfo(bytes(range(8)), 48_000, 2, 1024)
HEADER = [0, 1, INFO.to_bytes()]
UPGRADE = "is of version 2, and this release reads version 1: upgrade streamcodec"


def read(*blocks):
    data = b"".join(block(msgpack.packb(fields)) for fields in blocks)
    return list(StreamReader(io.BytesIO(data), "a.stc").packets())


@pytest.mark.parametrize("name", SHIPPED)
def test_a_golden_file_gives_its_symbols_and_its_audio(tmp_path, name):
    assert (FOLDER / f"{name}.stc").exists(), f"run: python tests/golden_files.py {name}"
    assert sc.decode_file(FOLDER / f"{name}.stc", tmp_path / "out.wav").model == name
    assert symbols_digest(name) == expected_digest(name)
    (audio, rate), expected = map(soundfile.read, (tmp_path / "out.wav", FOLDER / f"{name}.flac"))
    assert (audio.shape, rate) == (expected[0].shape, expected[1])
    assert snr_db(expected[0], audio) > 50
    assert snr_db(source_audio(name), audio) > 12


@pytest.mark.parametrize("name", SHIPPED)
def test_golden_packets_are_still_written_as_the_same_file(name):
    write_stream(file := io.BytesIO(), *read_packets(name))
    assert file.getvalue() == (FOLDER / f"{name}.stc").read_bytes()


def test_the_specifications_examples():
    assert INFO.to_bytes().hex(" ") == "95 01 c4 08 00 01 02 03 04 05 06 07 cd bb 80 02 cd 04 00"
    assert sc.Packet(300, b"abc", True, 100).to_bytes().hex(" ") == (
        "93 cd 01 2c cc c9 c4 03 61 62 63"
    )


def test_a_block_of_an_unknown_kind_is_skipped():
    packets = read(HEADER, [9, b"a title"], [1, 0, 1, b"", 21, b""], [2, 10])
    assert packets == [sc.Packet(0, b""), sc.Packet(1, b"", end=10)]


@pytest.mark.parametrize(
    ("blocks", "cause"),
    [
        ([[1, 0, 1, b"", 21, b""], [2, 11]], "length is not that of its audio"),
        ([[1, 0, 1, b"", 1, b""], [2, 10]], "length is not that of its audio"),
        ([[1, 0, 1, b"", 4001, b""], [2, 2000]], "length is not that of its audio"),
        ([[1, 0, 1, b""], [2, -1]], "length is not that of its audio"),
        ([[1, 0, 3, b"", 21, b""], [2, 10]], "audio after its last packet"),
        ([[0, 1, sc.StreamInfo(bytes(8), 8000, 1, 256).to_bytes()]], "headers disagree"),
    ],
)
def test_sound_blocks_that_contradict_each_other_are_damage(blocks, cause):
    with pytest.raises(sc.FormatError, match=cause):
        read(HEADER, *blocks)


def test_a_newer_stream_header_or_file_asks_for_an_upgrade():
    newer = msgpack.packb([2, b"other fields"])
    with pytest.raises(sc.FormatError, match=f"stream header {UPGRADE}"):
        sc.StreamInfo.from_bytes(newer)
    with pytest.raises(sc.FormatError, match=f"stream header {UPGRADE}"):
        read([0, 1, newer])
    with pytest.raises(sc.FormatError, match=f"a.stc {UPGRADE}"):
        read([0, 2, 7, 7])


@pytest.mark.parametrize(("tag", "cause"), [("standard/2", UPGRADE), ("novel/1", "upgrade")])
def test_a_newer_model_asks_for_an_upgrade(tmp_path, tag, cause):
    safetensors.torch.save_file({"w": torch.ones(1)}, tmp_path / "new", {"streamcodec": tag})
    with pytest.raises(sc.ModelError, match=cause):
        sc.Encoder(model=tmp_path / "new")
