"""Measure speed, latency and quality."""

from argparse import ArgumentParser

from streamcodec.cli import options
from streamcodec.cli.bench import latency, quality, speed


def add_arguments(parser: ArgumentParser) -> None:
    options.add_commands(parser, (speed, latency, quality))
