"""Describe a .stc file and verify its checksums."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from streamcodec.cli import options
from streamcodec.cli.output import show


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="- is a pipe")
    options.add_json(parser)


def run(args: Namespace) -> None:
    from streamcodec.codec.files import inspect_file

    show(inspect_file(args.file), as_json=args.json)
