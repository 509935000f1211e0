"""Building the plugins, and putting them where hosts look."""

import logging
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from streamcodec.atomic import replacing
from streamcodec.errors import StreamcodecError
from streamcodec.host import tables, turtle
from streamcodec.host.config import entry_names
from streamcodec.host.plugins import Plugin, all_plugins

log = logging.getLogger(__name__)

_LIBRARY = "streamcodec.so"
_FLAGS = "-std=gnu11", "-D_GNU_SOURCE", "-O2", "-fPIC", "-fvisibility=hidden", "-pthread"
_HEADER_PACKAGES = {
    "pthread.h": "libc6-dev (Fedora: glibc-devel)",
    "lv2/core/lv2.h": "lv2-dev (Fedora: lv2-devel)",
    "ladspa.h": "ladspa-sdk (Fedora: ladspa-devel)",
}


class BuildError(StreamcodecError):
    """The plugins cannot be built on this machine as it is."""


@dataclass(frozen=True)
class Places:
    bundle: Path
    ladspa: Path

    @classmethod
    def under(cls, prefix: Path | None) -> Self:
        """With no prefix, the user's own folders."""
        root, dot = (prefix, "") if prefix else (Path.home(), ".")
        return cls(root / f"{dot}lv2" / "streamcodec.lv2", root / f"{dot}ladspa" / _LIBRARY)

    @property
    def files(self) -> list[Path]:
        """The manifest comes last: with it, hosts start to see the bundle."""
        names = _LIBRARY, turtle.DESCRIPTION_FILE, "manifest.ttl"
        return [self.ladspa, *(self.bundle / name for name in names)]


def install(places: Places) -> list[Plugin]:
    """Hosts that are running keep the old files, and a failed build changes nothing."""
    compiler = find_compiler()
    _check_python()
    plugins = all_plugins(entry_names())
    with tempfile.TemporaryDirectory() as folder:
        library = build_library(compiler, plugins, Path(folder)).read_bytes()
    _warm_up()
    texts = turtle.description(plugins), turtle.manifest(plugins, _LIBRARY)
    for path in places.files:
        path.parent.mkdir(parents=True, exist_ok=True)
    for path, data in zip(places.files, [library, library, *map(str.encode, texts)], strict=True):
        with replacing(path) as draft:
            draft.write_bytes(data)
    return plugins


def uninstall(places: Places) -> list[Path]:
    """Removes and returns what `install` wrote. Anything else, such as a preset, stays."""
    found = [path for path in reversed(places.files) if path.exists()]
    for path in found:
        path.unlink()
    if places.bundle.is_dir() and not any(places.bundle.iterdir()):
        places.bundle.rmdir()
    return found


def find_compiler() -> list[str]:
    """The command of a C compiler that finds every header."""
    if sys.platform != "linux":
        raise BuildError("the native plugins need Linux; CodecProcessor works in any Python host")
    name, *options = _words("CC") or ["cc"]
    if not (program := shutil.which(name)):
        raise BuildError(f"no C compiler {name!r}: install the package gcc, or name one in CC")
    compiler = [os.path.abspath(program), *options, *_FLAGS, *_words("CFLAGS")]
    missing = [
        f"{package} for {header}"
        for header, package in _HEADER_PACKAGES.items()
        if _run(*compiler, "-E", "-xc", "-", input=f"#include <{header}>\n").returncode
    ]
    if missing:
        raise BuildError(f"a header is missing: install the package {', and '.join(missing)}")
    return compiler


def build_library(compiler: list[str], plugins: list[Plugin], folder: Path) -> Path:
    """The one file that holds both the LV2 and the LADSPA plugins, built in `folder`."""
    (folder / "constants.h").write_text(tables.constants())
    (folder / "tables.c").write_text(tables.tables(plugins))
    sources = *sorted(tables.SHIM.glob("*.c")), folder / "tables.c"
    includes, library = ("-I", folder, "-I", tables.SHIM), folder / _LIBRARY
    done = _run(*compiler, *includes, "-shared", *sources, "-ldl", "-o", library)
    if done.returncode:
        raise BuildError(f"the plugins did not compile: {done.stderr.strip()}")
    return library


def _check_python() -> None:
    if _run(*tables.PYTHON, "-c", "import streamcodec.host").returncode:
        raise BuildError(
            f"{sys.executable} finds streamcodec only through PYTHONPATH or the working folder, "
            "which plugins ignore: install it with pip"
        )


def _warm_up() -> None:
    from streamcodec.host.processor import CodecProcessor

    log.info("compiling the codec's kernels, so that no host has to wait for that")
    for channels in 1, 2:
        CodecProcessor(device="cpu").prepare(48_000, channels)


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise BuildError(f"cannot read {variable}: {error}") from None


def _run(*command: str | Path, input: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=input, capture_output=True, text=True, errors="replace")
