"""A file through one pedalboard chain, the codec, and another chain, a block at a time.

python -m pip install pedalboard
python examples/between_pedalboards.py IN.wav OUT.wav
"""

import itertools
import sys

import numpy as np
import soundfile
from pedalboard import Compressor, Pedalboard, Reverb

from streamcodec.host import CodecProcessor

BLOCK_FRAMES = 512

# A Python class cannot sit inside a Pedalboard, so the codec goes between two.
before = Pedalboard([Compressor(threshold_db=-18, ratio=2)])
after = Pedalboard([Reverb(room_size=0.2, wet_level=0.05, dry_level=0.5)])
codec = CodecProcessor(loss_percent=1)

with soundfile.SoundFile(sys.argv[1]) as source:
    rate, channels = source.samplerate, source.channels
    codec.prepare(rate, channels, BLOCK_FRAMES)
    # Silence pushes the end through the codec, and as much is dropped from the start.
    tail, skip = np.zeros((codec.latency, channels), np.float32), codec.latency
    blocks = source.blocks(BLOCK_FRAMES, dtype="float32", always_2d=True)
    with soundfile.SoundFile(sys.argv[2], "w", rate, channels) as target:
        for block in itertools.chain(blocks, [tail]):
            block = before(block.T, rate, reset=False).T  # pedalboard has (channels, frames)
            block = codec.process(block)
            block = after(block.T, rate, reset=False).T
            target.write(block[skip:])
            skip = max(skip - len(block), 0)
