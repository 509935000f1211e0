"""The `streamcodec` command. Commands import the codec only when run, to keep --help quick."""

import argparse
import logging
import os
import signal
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
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to leave no draft or child behind
    try:
        args.run(args)
        sys.stdout.flush()
    except StreamcodecError as error:
        return _fail(str(error))
    except BrokenPipeError:
        return _fail("the output pipe was closed")
    except OSError as error:
        cause = error.strerror or str(error)
        return _fail(f"{error.filename}: {cause}" if error.filename else cause)
    except KeyboardInterrupt:
        return 130
    return 0


def _fail(message: str) -> int:
    try:
        sys.stdout.flush()
    except OSError:  # the exit would try again, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    print(f"streamcodec: error: {' '.join(message.splitlines())}", file=sys.stderr)
    return 1
