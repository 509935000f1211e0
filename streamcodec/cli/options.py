"""Options that several commands share."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from streamcodec.models import DEFAULT_MODEL

if TYPE_CHECKING:
    from streamcodec.net.keys import Secret

_MAX_GAIN_DB = 60


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model", default=DEFAULT_MODEL, help="a shipped model or a model file (%(default)s)"
    )
    add_device(parser)


def add_encoding(parser: ArgumentParser) -> None:
    add_model(parser)
    add_bitrate(parser)


def add_bitrate(parser: ArgumentParser) -> None:
    parser.add_argument("--bitrate", type=_bitrate, help="of all channels together, such as 48k")


def add_decoding(parser: ArgumentParser) -> None:
    parser.add_argument("--model", help="the model file, if the model is not a shipped one")
    add_device(parser)


def add_subtype(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--subtype", help="the output's sample format, such as PCM_16 (FLOAT, or else PCM_24)"
    )


def add_mic(parser: ArgumentParser) -> None:
    parser.add_argument("--mic", metavar="NAME", help="part of a device's name, or its number")
    parser.add_argument(
        "--input-channels",
        type=_channel_list,
        metavar="LIST",
        help="such as 2 or 1,2 (a mic's first; all of a file's)",
    )
    parser.add_argument(
        "--no-howl-guard",
        dest="howl_guard",
        action="store_false",
        help="never turn the mic down for feedback",
    )


def add_speaker(parser: ArgumentParser) -> None:
    parser.add_argument("--speaker", metavar="NAME", help="part of a device's name, or its number")
    parser.add_argument(
        "--output-channels",
        type=_channel_count,
        metavar="N",
        help="how many of the speaker's to use (2)",
    )
    parser.add_argument(
        "--latency",
        type=latency,
        metavar="MS",
        help="the delay from mic to speaker, or auto for the least that plays cleanly (auto)",
    )


def add_level(parser: ArgumentParser) -> None:
    parser.add_argument("--gain", type=_gain, default=0.0, metavar="DB", help="in decibels")
    parser.add_argument("--mute", action="store_true", help="start muted")


def add_url(parser: ArgumentParser, several: bool = False) -> None:
    parser.add_argument(
        "url",
        metavar="URL",
        nargs="+" if several else None,
        help="udp://HOST:PORT or tcp://HOST:PORT",
    )
    parser.add_argument(
        "--key-file",
        type=Path,
        metavar="FILE",
        help="holds the passphrase (or set STREAMCODEC_KEY)",
    )
    parser.add_argument(
        "--plain", action="store_true", help="with no passphrase, allow audio beyond this machine"
    )


def secret_from(args: Namespace) -> "Secret":
    from streamcodec.net.keys import Secret, read_key_file

    return Secret.of(read_key_file(args.key_file) if args.key_file else None)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, an object a line")


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--device", choices=("auto", "cpu", "cuda"), default="auto", help="where the networks run"
    )


def _bitrate(text: str) -> int:
    try:
        return round(float(text[:-1]) * 1000 if text[-1:] in ("k", "K") else float(text))
    except (ValueError, OverflowError):
        raise ArgumentTypeError(f"{text!r} is not a bitrate such as 48k or 48000") from None


def latency(text: str) -> float | None:
    try:
        return None if text == "auto" else float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is neither milliseconds nor auto") from None


def _channel_list(text: str) -> list[int]:
    try:
        return [int(number) for number in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list of channels such as 1,2") from None


def _channel_count(text: str) -> int:
    if text not in map(str, range(1, 9)):
        raise ArgumentTypeError(f"{text!r} is not a number of channels from 1 to 8")
    return int(text)


def _gain(text: str) -> float:
    try:
        gain = float(text)
    except ValueError:
        gain = math.nan
    if not gain <= _MAX_GAIN_DB:
        raise ArgumentTypeError(f"{text!r} is not a gain of at most {_MAX_GAIN_DB} dB")
    return gain


def positive(text: str) -> float:
    if not 0 < (number := float(text)) < math.inf:
        raise ArgumentTypeError(f"{text!r} is not a number above 0")
    return number


def count(text: str) -> int:
    if (number := int(text)) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return number


def picture(text: str) -> Path:
    path = Path(text)
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise ArgumentTypeError(f"{text!r} is not a .png, .svg or .pdf in an existing folder")
    return path


def add_commands(parser: ArgumentParser, modules: Sequence[ModuleType]) -> None:
    """Each module is a command: its `add_arguments`, and its `run` unless it has subcommands."""
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in modules:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=getattr(module, "run", None))
