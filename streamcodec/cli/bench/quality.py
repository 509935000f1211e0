"""Our bits over those that Opus needs for the same score; lower is better."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from streamcodec.cli import options
from streamcodec.cli.output import needing_extra
from streamcodec.errors import InputError

_SCORES = ("zimtohrli", "mid-side", "visqol")
_OTHERS = ("chained", "mp3", "aac")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="mono and stereo clips")
    parser.add_argument("--scores", nargs="+", choices=_SCORES, default=_SCORES, help="(all)")
    parser.add_argument(
        "--beside", nargs="*", choices=_OTHERS, default=_OTHERS, help="besides live packets (all)"
    )
    parser.add_argument("--plot", metavar="FILE", type=options.picture, help="draw the curves")
    options.add_model(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    from tqdm import tqdm

    with needing_extra("bench"):
        from streamcodec.measure.quality import find_clips, measure_clips, ratio_table
        from streamcodec.measure.quality_plot import plot_curves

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
