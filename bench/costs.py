"""What stereo and 256 kb/s cost beside mono: python bench/costs.py [ROUNDS] [CLIP]

`standard`, hop by hop on the CPU. The settings take turns, a second of audio each, so a machine's
changing pace falls on all alike. The exit status says whether each ratio is within the bar.
"""

import sys
from pathlib import Path

import numpy as np

import streamcodec as sc
from streamcodec.measure import RATE
from streamcodec.measure.hardware import describe
from streamcodec.measure.speed.survey import timed_audio
from streamcodec.measure.speed.timing import timed

BAR, TURN_HOPS = 2.2, 47
SETTINGS = (1, 48), (2, 80), (1, 256)  # channels and kb/s; the first is the yardstick
rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 60
clip = Path(sys.argv[2]) if len(sys.argv) > 2 else None


def turns(channels, kbps):
    """The mean milliseconds to encode a hop and to decode it, in each turn."""
    encoder = sc.Encoder(RATE, channels, "standard", 1000 * kbps, "cpu")
    decoder = sc.Decoder(encoder.info, device="cpu")
    shape = rounds + 1, TURN_HOPS, encoder.info.hop, channels
    for hops in np.resize(timed_audio(clip, channels), shape):
        encoding, packets = timed(lambda hop: encoder.encode(hop)[0], hops)
        yield encoding.mean(), timed(decoder.decode, packets)[0].mean()


print(f"{describe()}\n{rounds} rounds: the median of each, and the quartiles of the ratios\n")
ms = np.array([*zip(*(turns(*setting) for setting in SETTINGS), strict=True)])[1:]  # once warm
low, ratios, high = np.percentile(ms / ms[:, :1], (25, 50, 75), axis=0)
print("| Channels | kb/s | Encode ms | Times mono | Decode ms | Times mono |\n" + "|---" * 6 + "|")
for setting, *figures in zip(SETTINGS, np.median(ms, axis=0), ratios, low, high, strict=True):
    cells = map("{:.3f} | {:.2f} ({:.2f} to {:.2f})".format, *figures)
    print("| {} | {} | {} | {} |".format(*setting, *cells))
sys.exit(bool(ratios.max() > BAR))
