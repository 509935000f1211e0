"""Send a bundled recording through a real socket, and play it if there is a speaker."""

from argparse import ArgumentParser, Namespace

from streamcodec.cli import options
from streamcodec.cli.controls import stop_on_signal
from streamcodec.cli.output import show


def add_arguments(parser: ArgumentParser) -> None:
    options.add_encoding(parser)
    options.add_speaker(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    from streamcodec.measure.demo import run_demo

    stop = stop_on_signal()
    report = run_demo(
        args.model,
        args.bitrate,
        args.device,
        args.speaker,
        args.output_channels,
        args.latency,
        stop,
    )
    show(report, as_json=args.json)
