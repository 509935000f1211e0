"""Code an audio file as a .stc file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from streamcodec.cli import options
from streamcodec.cli.output import progress, show


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "input", metavar="IN", type=Path, help="WAV, FLAC, Ogg, MP3...; - is a pipe"
    )
    parser.add_argument("output", metavar="OUT.stc", type=Path, help="- is a pipe")
    options.add_encoding(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    from streamcodec.codec.files import encode_file

    with progress() as update:
        summary = encode_file(
            args.input, args.output, args.model, args.bitrate, args.device, update
        )
    show(summary, as_json=args.json, data_output=args.output)
