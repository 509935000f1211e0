"""Run the experiments of Yan's thesis at a reduced size: about a quarter of an hour on one core.

python examples/thesis_experiments.py MUSIC CLIPS spectrograms.png
"""

import argparse
from pathlib import Path

from streamcodec.cli.options import picture
from streamcodec.errors import StreamcodecError
from streamcodec.training.data import Excerpts, find_recordings
from streamcodec.training.experiments.report import plain_table, plot_spectrograms, variant_table
from streamcodec.training.experiments.run import load_clips, try_shipped, try_swaps, try_variants
from streamcodec.training.experiments.variants import Size

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("music", type=Path, help="a folder of recordings to train on")
parser.add_argument("clips", type=Path, help="a folder of other recordings, to measure on")
parser.add_argument("plot", type=picture, help="for the spectrograms of the middle clip")
parser.add_argument("--quick", action="store_true", help="a few seconds, to try the pipeline")
args = parser.parse_args()

size = Size()
if args.quick:
    size = Size(width=4, frames=6, primer_steps=5, steps=1, batch=1, seeds=2, clip_s=0.1)
try:
    named = load_clips(args.clips, size.clip_s)
    excerpts = Excerpts(find_recordings(args.music))
except (StreamcodecError, OSError) as error:
    parser.exit(1, f"{error}\n")
clips = list(named.values())
example = clips[len(clips) // 2]

print(f"Clips, from sparse to dense: {', '.join(named)}\n")
print("The shipped models:", plain_table("Audio, codec", try_shipped(clips)), "", sep="\n")
print("thesis-high, not trained again:", plain_table("Variant", try_swaps(clips)), "", sep="\n")
print(f"Reduced size: {size}\n", flush=True)
outcomes = try_variants(excerpts, clips, example, size)
print(variant_table({name: outcome.figures for name, outcome in outcomes.items()}))
decoded = {name: outcome.example for name, outcome in outcomes.items()}
plot_spectrograms({"original": example, **decoded}, args.plot)
