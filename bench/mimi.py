"""`standard` beside Mimi on one core: pip install transformers; python bench/mimi.py [CLIP]

Mimi runs at 24 kHz. It is timed on the whole clip, which is its fastest.
We run at 48 kHz and 48 kb/s, hop by hop. The rounds take turns, and the medians count.
"""

import sys
import time
from pathlib import Path

import numpy as np
import soxr
import torch
from transformers import MimiModel

import streamcodec as sc
from streamcodec.measure.demo import RECORDING
from streamcodec.measure.hardware import describe
from streamcodec.measure.quality import load_clip

SECONDS, ROUNDS, CODEBOOKS = 8, 3, 8

torch.set_num_threads(1)
clip = load_clip(Path(sys.argv[1]) if len(sys.argv) > 1 else RECORDING).mean(axis=1)
audio = np.resize(clip, SECONDS * 48_000)
slower = torch.from_numpy(soxr.resample(audio, 48_000, 24_000))[None, None]
mimi = MimiModel.from_pretrained("kyutai/mimi").eval()


def ours():
    encoder = sc.Encoder(device="cpu")
    packets = [encoder.encode(hop)[0] for hop in audio.reshape(-1, 1024)]
    yield
    decoder = sc.Decoder(encoder.info, device="cpu")
    yield [decoder.decode(packet) for packet in packets]


def mimi_whole():
    codes = mimi.encode(slower, num_quantizers=CODEBOOKS).audio_codes
    yield
    yield mimi.decode(codes)


def seconds_of(run):
    with torch.inference_mode():
        return np.diff([time.perf_counter(), *(time.perf_counter() for _ in run())])


RUNS = {"standard, hop by hop": ours, "Mimi, whole clip": mimi_whole}
rounds = [[seconds_of(run) for run in RUNS.values()] for _ in range(ROUNDS + 1)][1:]
times = dict(zip(RUNS, np.median(rounds, axis=0), strict=True))
print(f"{describe()}\n\n| Times real time | Encode | Decode |\n|---|---|---|")
for name, (encode_s, decode_s) in times.items():
    print(f"| {name} | {SECONDS / encode_s:.1f} | {SECONDS / decode_s:.1f} |")
