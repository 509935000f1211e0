"""Turn a .stc file back into audio."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from streamcodec.cli import options
from streamcodec.cli.output import progress, show


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN.stc", type=Path, help="- is a pipe")
    parser.add_argument("output", metavar="OUT", type=Path, help=".wav, .flac...; - is a WAV pipe")
    options.add_decoding(parser)
    options.add_subtype(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    from streamcodec.codec.files import decode_file

    with progress() as update:
        summary = decode_file(
            args.input, args.output, args.model, args.device, args.subtype, update
        )
    show(summary, as_json=args.json, data_output=args.output)
