"""Stream the mic, or a file at its own pace, to a receiver."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from streamcodec.cli import options
from streamcodec.cli.controls import level_from, stop_on_signal
from streamcodec.cli.output import show
from streamcodec.net.address import resolve
from streamcodec.net.transport import Connection


def add_arguments(parser: ArgumentParser) -> None:
    options.add_url(parser)
    parser.add_argument("--input", metavar="FILE", type=Path, help="send this in place of the mic")
    options.add_mic(parser)
    options.add_encoding(parser)
    options.add_level(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    address = resolve(args.url, args.plain)

    from streamcodec.codec.encoder import Encoder
    from streamcodec.live.sending import send
    from streamcodec.live.sources import open_source

    with open_source(args.input, args.mic, args.input_channels, args.howl_guard) as source:
        encoder = Encoder(source.sample_rate, source.channels, args.model, args.bitrate, args.device)
        with Connection(address) as connection:
            report = send(source, encoder, connection, level_from(args), stop_on_signal())
    show(report, as_json=args.json)
