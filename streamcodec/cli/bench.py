"""Measure the codec against others."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import asdict
from pathlib import Path

from streamcodec.cli import options
from streamcodec.errors import InputError

_SCORES = ("zimtohrli", "mid-side", "visqol")
_OTHERS = ("chained", "mp3", "aac")


def add_arguments(parser: ArgumentParser) -> None:
    about = "our bits over those that Opus needs for the same score; lower is better"
    quality = parser.add_subparsers(required=True).add_parser(
        "quality", help=about, description=about
    )
    quality.add_argument("folder", metavar="FOLDER", type=Path, help="mono and stereo clips")
    quality.add_argument("--scores", nargs="+", choices=_SCORES, default=_SCORES, help="(all)")
    quality.add_argument(
        "--beside", nargs="*", choices=_OTHERS, default=_OTHERS, help="besides live packets (all)"
    )
    quality.add_argument("--plot", metavar="FILE", type=_picture, help="draw the curves")
    options.add_model(quality)
    options.add_json(quality)


def run(args: Namespace) -> None:
    from tqdm import tqdm

    try:
        from streamcodec.measure.quality import find_clips, measure_clips, ratio_table
        from streamcodec.measure.quality_plot import plot_curves
    except ModuleNotFoundError as error:
        raise InputError(f'bench needs {error.name}: pip install ".[bench]"') from None

    paths = find_clips(args.folder)
    measured = measure_clips(paths, args.model, args.device, args.scores, args.beside)
    results = list(tqdm(measured, total=len(paths), unit="clip", disable=None, leave=False))
    if not results:
        raise InputError(f"no clip in {args.folder} could be scored")
    table = ratio_table(results)
    if args.json:
        print(json.dumps({"ratios": table, "clips": [asdict(clip) for clip in results]}))
    else:
        print(f"{'codec':<9}{'layout':<8}{'score':<11}{'ratio':>5}  worst clip")
        for row in table:
            print(
                "{codec:<9}{layout:<8}{score:<11}{ratio:>5.2f}  {worst:.2f} {worst_clip}".format(
                    **row
                )
            )
    if args.plot:
        plot_curves(results, Path(args.model).stem, args.plot)


def _picture(text: str) -> Path:
    path = Path(text)
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise ArgumentTypeError(f"{text!r} is not a .png, .svg or .pdf in an existing folder")
    return path
