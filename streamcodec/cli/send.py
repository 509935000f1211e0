"""Stream the mic, or a file at its own pace, to one or more receivers."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from streamcodec.cli import options
from streamcodec.cli.controls import level_from, stop_on_signal
from streamcodec.cli.view import live_view


def add_arguments(parser: ArgumentParser) -> None:
    options.add_url(parser, several=True)
    parser.add_argument("--input", metavar="FILE", type=Path, help="send this in place of the mic")
    options.add_mic(parser)
    options.add_encoding(parser)
    options.add_level(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    from streamcodec.net.address import resolve

    secret = options.secret_from(args)
    for url in args.url:  # before the mic is opened
        resolve(url, secret.keyed or args.plain)

    from streamcodec.live.sources import open_source
    from streamcodec.live.streaming import send
    from streamcodec.net.sender import Sender

    with open_source(args.input, args.mic, args.input_channels, args.howl_guard) as source:
        coding = source.sample_rate, source.channels, args.model, args.bitrate, args.device
        sender = Sender(args.url, *coding, secret, args.plain, source.latency_s)
        stop = stop_on_signal()
        with live_view(sender, None, stop, args.json), sender:
            send(source, sender, level_from(args), stop)
