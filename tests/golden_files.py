"""The files that every later release must still read: python tests/golden_files.py MODEL...

That command writes them anew for the named models. For each, tests/golden/ has a .stc file, the
SHA-256 of its symbols, and its decoded audio.
"""

import hashlib
import sys
from pathlib import Path

import numpy as np
import soundfile
from support import decode, encode, recording

from streamcodec.codec.container import StreamReader, write_stream
from streamcodec.models.catalogue import load_model
from streamcodec.models.standard import context
from streamcodec.models.standard.decoder import StandardDecoder
from streamcodec.models.standard.network import LATENT_SCALE
from streamcodec.models.thesis import payload

FOLDER = Path(__file__).with_name("golden")
CHANNELS = 3  # a pair, and a channel beside silence


def read_packets(name):
    with (FOLDER / f"{name}.stc").open("rb") as file:
        reader = StreamReader(file, name)
        return reader.info, list(reader.packets())


def expected_digest(name):
    return (FOLDER / f"{name}.symbols").read_text().strip()


def symbols_digest(name, networks=None, streams=1):
    """Of the last of so many streams, which all get the golden packets."""
    model, digest, (info, packets) = load_model(name, "cpu"), hashlib.sha256(), read_packets(name)
    if name.startswith("thesis"):
        for packet in packets:
            for code in payload.unpack(packet.payload, model.tables, info.channels):
                digest.update(code.norm_code.to_bytes(2) + code.symbols.tobytes())
        return digest.hexdigest()
    networks = networks or model.networks
    decoder = StandardDecoder(networks, model.tables, info.coding_rate, info.channels)
    state = decoder.start(streams)
    for packet in packets:
        walk, sound = decoder.read(
            state, [packet.payload] * streams, np.full(streams, packet.fresh)
        )
        assert sound.all()
        exact = [(c.cells[-2:, :, : context.COUPLING], c.halves[-2:]) for c in walk.channels]
        for array in (state["latents"][-1] * LATENT_SCALE, *exact[0], *exact[1]):
            digest.update(array.astype("<i4").tobytes())
    return digest.hexdigest()


def source_audio(name):
    audio = recording(0.04 if name.startswith("thesis") else 0.2, CHANNELS)
    audio[700, -1] = 0.9  # a click, for which a thesis payload brings its own Huffman table
    return audio


def write(name):
    info, packets = encode(source_audio(name), model=name, device="cpu", chained=True)
    with (FOLDER / f"{name}.stc").open("wb") as file:
        write_stream(file, info, packets)
    (FOLDER / f"{name}.symbols").write_text(symbols_digest(name) + "\n")
    soundfile.write(FOLDER / f"{name}.flac", decode(info, packets, device="cpu"), info.sample_rate)


if __name__ == "__main__":
    for model_name in sys.argv[1:] or sys.exit(__doc__):
        write(model_name)
