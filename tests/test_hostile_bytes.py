"""Bytes from outside never crash or hang a decoder. `bench/fuzz.py` goes on where these stop."""

import json
import random
import subprocess
import sys

import msgpack
import pytest
import torch
from fuzz_targets import TARGETS, block
from mutation import mutated
from support import decode, encode, recording

import streamcodec as sc
from streamcodec.models.catalogue import SHIPPED
from streamcodec.models.store import read_model, save_model

CASES = {"packet-thesis": 40, "model": 15}


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_input_is_refused_or_gives_bounded_audio(name):
    run, seeds, rng = TARGETS[name].run, TARGETS[name].seeds(), random.Random(0)
    frames = []
    for _ in range(CASES.get(name, 200)):
        setting, items = rng.choice(seeds)
        for _ in range(rng.randint(1, 3)):
            items = mutated(items, rng)
        frames.append(run(setting, items))
    assert len(set(frames)) > 1, "the damage should get through to the audio in some cases only"


def test_a_hop_number_too_large_to_report_on_is_ignored():
    far, near = ([4, hop, 0, 0, 1, [1, b""]] for hop in (1 << 63, 0))
    assert TARGETS["network-plain"].run([False, False, 100], [far, 6000, near, 2100]) == 0


def test_a_model_whose_sums_are_nan_gives_silence(tmp_path):
    design, tensors = read_model(SHIPPED["thesis-low"])
    no_direction = {name: 0 * tensor for name, tensor in tensors.items() if "original1" in name}
    save_model(path := tmp_path / "model", design, {**tensors, **no_direction})
    assert not decode(*encode(recording(0.02), model=path), model=path).any()


def test_a_tensor_of_an_unusual_type_is_refused(tmp_path):
    design, tensors = read_model(SHIPPED["lowdelay"])
    spare = {"tables.spare": torch.ones(1, dtype=torch.bfloat16)}
    save_model(tmp_path / "model", design, {**tensors, **spare})
    with pytest.raises(sc.ModelError, match="of a wrong type"):
        sc.Encoder(model=tmp_path / "model")


# Importing torch is left out of the caps. Breaking one is a MemoryError, or death by SIGXCPU.
UNDER_CAPS = """
import resource, sys, time
from pathlib import Path
import psutil, streamcodec as sc
from streamcodec.codec.files import inspect_file
from streamcodec.net.message import from_datagram

parsers = {
    ".packet": lambda path: sc.Packet.from_bytes(path.read_bytes()),
    ".header": lambda path: sc.StreamInfo.from_bytes(path.read_bytes()),
    ".datagram": lambda path: from_datagram(path.read_bytes()),
    ".stc": inspect_file,
    ".model": lambda path: sc.Encoder(model=path, device="cpu"),
}
sc.Encoder
memory, seconds = psutil.Process().memory_info().vms + (100 << 20), int(time.process_time()) + 4
resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
for path in map(Path, sys.argv[1:]):
    try:
        print("accepted", parsers[path.suffix](path), flush=True)
    except sc.StreamcodecError as error:
        print(error, flush=True)
"""


def stream_header(rate=48_000, channels=1):
    return msgpack.packb([1, bytes(8), rate, channels, 1024])


def model_file(header, padding=b""):
    text = json.dumps({"__metadata__": {"streamcodec": "standard/1"}} | header).encode() + padding
    return len(text).to_bytes(8, "little") + text


def test_what_is_past_a_limit_is_refused_in_little_memory_and_time(tmp_path):
    start, nested = block(msgpack.packb([0, 1, stream_header()])), b"\x90"
    for _ in range(4):
        nested = b"\xdc\x00\x30" + nested * 48  # 5 MB that would be 300 MB of lists
    tensor = {"dtype": "F32", "shape": [1 << 20, 1 << 20], "data_offsets": [0, 1 << 42]}
    empty = {"dtype": "F32", "shape": [0, 1 << 63], "data_offsets": [0, 0]}
    cases = {
        "long.packet": (msgpack.packb([0, 1, bytes(32_769)]), "over 32768"),
        "nested.packet": (nested, "over the limit of 65535"),
        "claimed-array.packet": (b"\xdd\xff\xff\xff\xff", "not valid msgpack"),
        "claimed-payload.packet": (b"\x93\x00\x01\xc6\xff\xff\xff\xff", "not valid msgpack"),
        "deep.packet": (b"\x91" * 60_000, "not valid msgpack"),
        "wide.header": (stream_header(channels=9), "outside 1 to 8"),
        "slow.header": (stream_header(7999), "outside 8000 to 192000"),
        "fast.header": (stream_header(192_001), "outside 8000 to 192000"),
        "long.datagram": (msgpack.packb([1, 4, 0, bytes(1194)]), "too long"),
        "vast.stc": (b"", "not a .stc file"),
        "markers.stc": (start + b"\x89STC\xff\xff" * 1_000_000, "false block markers"),
        "gap.stc": (start + block(msgpack.packb([1, 1 << 60, 1, b""])), "hops are missing"),
        "endless.stc": (start + block(msgpack.packb([2, 1 << 60])), "hops are missing"),
        "vast.model": (b"", "over 64 MiB"),
        "wordy.model": (model_file({}, b" " * 65_536), "at most 64 KiB"),
        "claimed-tensor.model": (model_file({"w": tensor}), "not a model file"),
        "empty-tensor.model": (model_file({"w": empty}), "'w' is empty"),
    }
    for name, (data, _) in cases.items():
        with (tmp_path / name).open("wb") as file:
            file.write(data)
            file.truncate(len(data) or 1 << 28)
    command = [sys.executable, "-c", UNDER_CAPS, *(tmp_path / name for name in cases)]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    for line, (_, cause) in zip(printed.splitlines(), cases.values(), strict=True):
        assert cause in line


def test_what_is_at_a_limit_is_taken():
    packet = sc.Packet.from_bytes(msgpack.packb([65_535, 65_535, bytes(32_768)]))
    assert len(packet.to_bytes()) == 32_768 + 10
    assert sc.StreamInfo.from_bytes(stream_header(192_000, 8)).channels == 8
