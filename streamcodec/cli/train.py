"""Fit a model to a folder of recordings. Run it again to resume after a stop."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from streamcodec.cli import options
from streamcodec.cli.output import needing_extra


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="nested, in any audio formats")
    parser.add_argument("--out", metavar="MODEL", type=Path, required=True, help="a new file")
    options.add_model(parser)
    parser.add_argument(
        "--from-nothing",
        action="store_true",
        help="use the shipped model's recipe, not its weights",
    )
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--minutes", type=options.positive, help="train for so long")
    length.add_argument(
        "--steps", type=options.count, help="or for so many steps; for a thesis model, epochs"
    )
    options.add_json(parser)


def run(args: Namespace) -> None:
    with needing_extra("train"):
        from streamcodec.training.job import train

    report = train(
        args.folder, args.out, args.model, args.from_nothing, args.steps, args.minutes, args.device
    )
    if report:
        print(json.dumps(asdict(report)) if args.json else report)
