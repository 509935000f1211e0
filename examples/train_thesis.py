"""Train a thesis model on a folder of recordings. Run it again to resume after a stop.

python examples/train_thesis.py FOLDER thesis-low my.safetensors
"""

import argparse
from pathlib import Path

from streamcodec.training.data import Excerpts, find_recordings
from streamcodec.training.thesis.recipes import RECIPES, Recipe
from streamcodec.training.thesis.train import train_thesis

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("recipe", choices=RECIPES)
parser.add_argument("out", type=Path)
parser.add_argument("--quick", action="store_true", help="a few seconds, to try the pipeline")
args = parser.parse_args()

recipe = RECIPES[args.recipe]
if args.quick:
    recipe = Recipe(
        recipe.main,
        recipe.residual,
        primer_epochs=2,
        crop_epochs=1,
        frame_epochs=1,
        frames_per_epoch=8,
        crop_steps_per_epoch=20,
    )
losses = train_thesis(Excerpts(find_recordings(args.folder)), recipe, args.out)
print(f"wrote {args.out}; last loss {losses[-1]:.4f}")
