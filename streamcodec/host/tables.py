"""The plugins as the shim sees them: the C files that are made at each install."""

import hashlib
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from streamcodec.host.plugins import CONTROLS, MAX_CHANNELS, Plugin, Port, Role, Status, Use

SHIM = Path(__file__).with_name("shim")
# Neither the host's PYTHON* variables nor its working folder may choose what is imported.
PYTHON = (sys.executable, "-E", "-P")


def shim_version() -> str:
    """Changes with the shim's source, so that plugins left from another release are noticed."""
    sources = b"".join(path.read_bytes() for path in sorted(SHIM.glob("*.[ch]")))
    return hashlib.sha256(sources + constants().encode()).hexdigest()[:16]


def constants() -> str:
    """constants.h"""
    enums = {
        "Role": [f"ROLE_{role.name}" for role in Role],
        "Use": [f"USE_{use.name}" for use in Use],
        "Status": [f"STATUS_{status.name} = {status:d}" for status in Status],
    }
    lines = [f"typedef enum {{ {', '.join(names)} }} {kind};" for kind, names in enums.items()]
    sizes = f"enum {{ MAX_CHANNELS = {MAX_CHANNELS}, CONTROLS = {CONTROLS} }};"
    return "\n".join(["#pragma once", sizes, *lines, ""])


def tables(plugins: Sequence[Plugin]) -> str:
    """tables.c"""
    command = *PYTHON, "-m", "streamcodec.host.server", shim_version()
    lines = [
        '#include "plugin.h"',
        f"char *const SERVER_COMMAND[] = {{ {', '.join(map(_text, command))} }};",
        f"const unsigned SERVER_WORDS = {len(command)};",
        f"const unsigned PLUGIN_COUNT = {len(plugins)};",
        "const Plugin PLUGINS[] = {",
        *map(_plugin, plugins),
        "};",
        "",
    ]
    return "\n".join(lines)


def _plugin(plugin: Plugin) -> str:
    job, ports = json.dumps([plugin.role.value, plugin.channels, plugin.entry]), plugin.ports
    fields = {
        "uri": _text(plugin.uri),
        "label": _text(plugin.label),
        "name": _text(plugin.name),
        "job": _text(job),
        "role": f"ROLE_{plugin.role.name}",
        "channels": plugin.channels,
        "ladspa_id": plugin.ladspa_id or 0,
        "port_count": len(ports),
        "ports": f"{{ {', '.join(map(_port, ports))} }}",
    }
    return f"{{ {', '.join(f'.{name} = {value}' for name, value in fields.items())} }},"


def _port(port: Port) -> str:
    name = f"{port.name} ({port.unit})" if port.unit else port.name
    return f"{{ USE_{port.use.name}, {_text(name)}, {port.maximum}, {port.is_switch:d} }}"


def _text(text: str) -> str:
    """A C string in which every byte is an escape, so that none can be taken for code."""
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'
