"""The `streamcodec` command. Commands import the codec only when run, to keep --help quick."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from streamcodec.cli import (
    bench,
    call,
    compare,
    decode,
    demo,
    devices,
    encode,
    info,
    loopback,
    options,
    plugin,
    receive,
    send,
    train,
)
from streamcodec.errors import StreamcodecError

_COMMANDS = (
    demo,
    encode,
    decode,
    info,
    send,
    receive,
    call,
    loopback,
    devices,
    plugin,
    compare,
    bench,
    train,
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="streamcodec", description="A real-time neural audio codec.")
    parser.add_argument("--version", action="version", version=version("streamcodec"))
    options.add_commands(parser, _COMMANDS)
    args = parser.parse_args(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("streamcodec").setLevel(logging.INFO)
    try:
        args.run(args)
    except StreamcodecError as error:
        return _fail(str(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit would flush again
        return _fail("the output pipe was closed")
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return 130
    return 0


def _fail(message: str) -> int:
    print(f"streamcodec: error: {' '.join(message.splitlines())}", file=sys.stderr)
    return 1
