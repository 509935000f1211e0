"""Train a model of the standard design on a folder of recordings. Run it again to resume.

python examples/train_standard.py FOLDER standard my.safetensors
"""

import argparse
from dataclasses import replace
from pathlib import Path

from streamcodec.training.data import Excerpts, find_recordings
from streamcodec.training.standard.recipes import RECIPES
from streamcodec.training.standard.train import train_standard

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("recipe", choices=RECIPES)
parser.add_argument("out", type=Path)
parser.add_argument("--quick", action="store_true", help="a few seconds, to try the pipeline")
args = parser.parse_args()

recipe = RECIPES[args.recipe]
if args.quick:
    recipe = replace(recipe, steps=6, warm_excerpts=12, table_batches=2)
history = train_standard(Excerpts(find_recordings(args.folder)), recipe, args.out)
print(f"wrote {args.out}; last cost {history[-1]['log_cost']:.3f}")
