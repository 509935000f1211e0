"""Options that several commands share."""

import math
from argparse import ArgumentParser, ArgumentTypeError

from streamcodec.models import DEFAULT_MODEL

DEFAULT_LATENCY_MS = 150
_MAX_GAIN_DB = 60


def add_encoding(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model", default=DEFAULT_MODEL, help="a shipped model or a model file (%(default)s)"
    )
    parser.add_argument(
        "--bitrate", type=_bitrate, help="such as 48k, for a model with rate control"
    )
    _add_device(parser)


def add_decoding(parser: ArgumentParser) -> None:
    parser.add_argument("--model", help="the model file, if the model is not a shipped one")
    _add_device(parser)


def add_subtype(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--subtype", help="the output's sample format, such as PCM_16 (FLOAT, or else PCM_24)"
    )


def add_mic(parser: ArgumentParser) -> None:
    parser.add_argument("--mic", metavar="NAME", help="part of a device's name, or its number")
    parser.add_argument(
        "--input-channels",
        type=_channels,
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
        "--latency",
        type=float,
        default=DEFAULT_LATENCY_MS,
        metavar="MS",
        help="the delay from mic to speaker (%(default)s)",
    )


def add_level(parser: ArgumentParser) -> None:
    parser.add_argument("--gain", type=_gain, default=0.0, metavar="DB", help="in decibels")
    parser.add_argument("--mute", action="store_true", help="start muted")


def add_url(parser: ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="udp://HOST:PORT or tcp://HOST:PORT")
    parser.add_argument(
        "--plain", action="store_true", help="allow unencrypted audio beyond this machine"
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def _add_device(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--device", choices=("auto", "cpu", "cuda"), default="auto", help="where the networks run"
    )


def _bitrate(text: str) -> int:
    try:
        return round(float(text[:-1]) * 1000 if text[-1:] in ("k", "K") else float(text))
    except (ValueError, OverflowError):
        raise ArgumentTypeError(f"{text!r} is not a bitrate such as 48k or 48000") from None


def _channels(text: str) -> list[int]:
    try:
        return [int(number) for number in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a list of channels such as 1,2") from None


def _gain(text: str) -> float:
    try:
        gain = float(text)
    except ValueError:
        gain = math.nan
    if not gain <= _MAX_GAIN_DB:
        raise ArgumentTypeError(f"{text!r} is not a gain of at most {_MAX_GAIN_DB} dB")
    return gain
