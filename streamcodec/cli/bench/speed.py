"""Time for a hop by stage, streams at once, and memory, for each model beside libopus."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from streamcodec.cli import options
from streamcodec.cli.output import needing_extra


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", nargs="+", metavar="MODEL", help="shipped models or model files (all shipped)")
    add("--input", metavar="FILE", type=Path, help="up to 20 s of it are looped (a bundled one)")
    add("--channels", type=int, choices=(1, 2), default=1, help="(%(default)s)")
    add("--seconds", type=options.positive, default=5, help="of audio, hop by hop (%(default)s)")
    add("--streams", type=options.count, default=16, help="in the batch (%(default)s)")
    add("--threads", type=options.count, default=1, help="for the batch (%(default)s)")
    add("--plot", metavar="FILE", type=options.picture, help="draw the stages")
    options.add_bitrate(parser)
    options.add_device(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    with needing_extra("bench"):
        from streamcodec.measure.speed.report import plot_speeds, tables
        from streamcodec.measure.speed.survey import survey

    found = survey(
        args.model,
        args.input,
        args.channels,
        args.bitrate,
        args.device,
        args.seconds,
        args.streams,
        args.threads,
    )
    title = f"{found.hardware}\nbatches of {args.streams} streams on {args.threads} thread(s)"
    if args.json:
        print(json.dumps(asdict(found)))
    else:
        print(f"{title}; the process holds {found.resident_mb:.0f} MB\n\n{tables(found.speeds)}")
    if args.plot:
        plot_speeds(found.speeds, title, args.plot)
