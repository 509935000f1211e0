"""A program that runs beside a measurement."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from streamcodec.errors import DeviceError, RealTimeError

STREAMCODEC = sys.executable, "-m", "streamcodec"

_GRACE_S = 5


def require(program: str, remedy: str) -> None:
    if not shutil.which(program):
        raise DeviceError(f"{program} is not installed: {remedy}")


class Child:
    """It never outlives its block. Its output goes to files, so that it never waits on a pipe."""

    def __init__(self, name: str, command: Sequence[object], env: Mapping[str, str]) -> None:
        self._name = name
        self._folder = tempfile.TemporaryDirectory()
        self._out, self._err = (Path(self._folder.name, name) for name in ("out", "err"))
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env={**os.environ, **env},
            )

    @property
    def stdout(self) -> str:
        return self._out.read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self._err.read_text(errors="replace")

    @property
    def lines(self) -> list[str]:
        """The whole lines that it has printed so far."""
        return self.stdout.split("\n")[:-1]

    def check(self) -> None:
        """Raises its last words if it has ended: as RealTimeError if it refused its budget."""
        if (status := self.process.poll()) is not None:
            said = self.stderr.strip().rpartition("streamcodec: error: ")[2]
            cause = said[-300:] or f"status {status}"
            kind = RealTimeError if "cannot be met" in cause else DeviceError
            raise kind(f"{self._name} stopped: {cause}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.terminate()
        try:
            self.process.wait(_GRACE_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._folder.cleanup()
