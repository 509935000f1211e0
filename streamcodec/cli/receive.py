"""Play the streams that arrive, or write one to a file."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from streamcodec.cli import options
from streamcodec.cli.controls import level_from, stop_on_signal
from streamcodec.cli.output import show
from streamcodec.live.devices import find_device
from streamcodec.net.address import resolve
from streamcodec.net.transport import Listener


def add_arguments(parser: ArgumentParser) -> None:
    options.add_url(parser)
    parser.add_argument("--output", metavar="FILE", type=Path, help="write this in place of playing")
    options.add_subtype(parser)
    options.add_speaker(parser)
    options.add_decoding(parser)
    options.add_level(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    # Listen before the slow imports, so that a sender started at the same time loses nothing.
    with Listener(resolve(args.url, args.plain)) as listener:
        from streamcodec.codec.audio_files import AudioOutput
        from streamcodec.live.playing import play
        from streamcodec.live.reception import Reception
        from streamcodec.live.recording import record
        from streamcodec.live.speaker import Speaker

        receive = partial(Reception, listener, args.latency, level_from(args), args.model, args.device)
        if args.output:
            output = AudioOutput(args.output, args.subtype)
            report = record(receive(), output, stop_on_signal())
        else:
            with Speaker(find_device("speaker", args.speaker)) as speaker:
                report = play(receive(), speaker, stop_on_signal())
    show(report, as_json=args.json, data_output=args.output)
