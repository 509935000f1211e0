"""List the sound devices."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from streamcodec.cli import options
from streamcodec.live.devices import list_devices


def add_arguments(parser: ArgumentParser) -> None:
    options.add_json(parser)


def run(args: Namespace) -> None:
    devices = list_devices()
    if args.json:
        print(json.dumps([asdict(device) for device in devices]))
        return
    for d in devices:
        print(
            f"{d.index:>3}  {d.name} ({d.host}): {d.inputs} in, {d.outputs} out, {d.sample_rate} Hz"
        )
    if not devices:
        print("no sound devices")
