"""The delay from mic to speaker, heard with a probe signal over a real socket."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from streamcodec.cli import options
from streamcodec.cli.output import needing_extra
from streamcodec.errors import InputError

_OPUS_FRAMES_MS = 20, 5


def add_arguments(parser: ArgumentParser) -> None:
    options.add_encoding(parser)
    add = parser.add_argument
    add(
        "--latency",
        nargs="+",
        type=options.latency,
        default=[None],
        metavar="MS",
        help="budgets to try (auto)",
    )
    add("--least", action="store_true", help="also search for the least budget that plays cleanly")
    add(
        "--network",
        nargs="+",
        default=["clear"],
        help="such as delay=10,jitter=20,loss=5,burst=3 (clear)",
    )
    add(
        "--opus",
        nargs="*",
        type=int,
        choices=_OPUS_FRAMES_MS,
        help="also Opus over RTP in GStreamer, with frames of so many ms (both)",
    )
    add("--seconds", type=options.positive, default=30, help="of each trial (%(default)s)")
    add(
        "--period",
        type=int,
        choices=(64, 128, 256, 512, 1024),
        default=256,
        help="of the virtual JACK pair, in frames (%(default)s)",
    )
    add("--mic", metavar="NAME", help="a real input, in place of the virtual pair")
    add("--speaker", metavar="NAME", help="a real output, with a cable to that input")
    add("--plot", metavar="FILE", type=options.picture, help="draw the results")
    options.add_json(parser)


def run(args: Namespace) -> None:
    real = args.mic is not None or args.speaker is not None
    if real and args.opus is not None:
        raise InputError("Opus runs on the virtual pair only: leave out --mic and --speaker")
    with needing_extra("bench"):
        from streamcodec.measure.hardware import describe
        from streamcodec.measure.latency import table
        from streamcodec.measure.latency.cable import Cable
        from streamcodec.measure.latency.network import Network
        from streamcodec.measure.latency.plot import plot_delays
        from streamcodec.measure.latency.rig import Coding
        from streamcodec.measure.latency.sweep import Sweep
        from streamcodec.measure.latency.virtual import VirtualPair

    networks = [Network.parse(text) for text in args.network]
    opus = () if args.opus is None else args.opus or _OPUS_FRAMES_MS
    coding = Coding(args.model, args.bitrate, args.device)
    sweep = Sweep(coding, args.latency, networks, args.seconds, args.least, opus)
    hardware, results = describe(), []
    with Cable(args.mic, args.speaker) if real else VirtualPair(args.period) as rig:
        title = f"{hardware}\nthrough {rig.description}"
        if not args.json:
            print(f"{title}\n\n{table.HEADING}", flush=True)
        for result in sweep.run(rig):
            results.append(result)
            line = {"hardware": hardware, "devices": rig.description} | asdict(result)
            print(json.dumps(line) if args.json else table.row(result), flush=True)
    if not args.json:
        print(f"\n{table.summary(results)}")
    if args.plot:
        plot_delays(results, title, args.plot)
