import _ctypes
import ctypes
import os
from pathlib import Path

import pytest
from host.rig import Host, missing

from streamcodec.cli import main
from streamcodec.host.config import config_path
from streamcodec.host.install import BuildError, build_library, find_compiler
from streamcodec.host.plugins import Role, all_plugins

_STRICT = "-Wall", "-Wextra", "-Werror"


@pytest.fixture(scope="session")
def config_home(tmp_path_factory):
    """One for all tests, because a fork server keeps the environment that it began with."""
    return tmp_path_factory.mktemp("config")


@pytest.fixture(autouse=True)
def config(config_home, monkeypatch):
    """The path of plugins.toml, which does not exist yet."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(config_home))
    config_path().parent.mkdir(exist_ok=True)
    yield (path := config_path())
    path.unlink(missing_ok=True)


@pytest.fixture(scope="session")
def compiler():
    try:
        return find_compiler()
    except BuildError as error:
        missing(f"to build the plugins ({error})")


@pytest.fixture(scope="session")
def prefix(compiler, tmp_path_factory):
    """The plugins as a user installs them, with two named entries."""
    folder = tmp_path_factory.mktemp("my plugins")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(folder))
        config_path().parent.mkdir()
        url = 'url = "udp://127.0.0.1:9000"'
        config_path().write_text(f"[send.studio]\n{url}\n[receive.'Café \"2\"']\n{url}\n", "utf-8")
        assert main(["plugin", "install", "--prefix", str(folder)]) == 0
    return folder


@pytest.fixture
def installed(prefix, monkeypatch):
    monkeypatch.setenv("LV2_PATH", f"{prefix / 'lv2'}{os.pathsep}/usr/lib/lv2")
    monkeypatch.setenv("LADSPA_PATH", str(prefix / "ladspa"))
    return prefix


@pytest.fixture(scope="session")
def probed_library(compiler, tmp_path_factory):
    probe = Path(__file__).with_name("probe.c")
    wrapped = "clock_gettime", "syscall", "poll", "sched_getscheduler"
    wrap = *(f"-Wl,--wrap={name}" for name in wrapped), "-U_FORTIFY_SOURCE"
    plugins = all_plugins({Role.SEND: ["studio"]})
    folder = tmp_path_factory.mktemp("probed")
    path = build_library([*compiler, *_STRICT, *wrap, str(probe)], plugins, folder)
    library = ctypes.CDLL(str(path))
    yield library
    _ctypes.dlclose(library._handle)


@pytest.fixture
def host(probed_library):
    with Host(probed_library) as host:
        yield host
