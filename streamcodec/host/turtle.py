"""The plugins as LV2 describes them, in Turtle."""

import json
from collections.abc import Sequence

from streamcodec.host.plugins import Plugin, Port, Role, Status, Use

DESCRIPTION_FILE = "streamcodec.ttl"

_PREFIXES = """\
@prefix doap: <http://usefulinc.com/ns/doap#> .
@prefix lv2: <http://lv2plug.in/ns/lv2core#> .
@prefix props: <http://lv2plug.in/ns/ext/port-props#> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix units: <http://lv2plug.in/ns/extensions/units#> .
"""
_CLASSES = {Role.CODEC: "Simulator", Role.SEND: "Utility", Role.RECEIVE: "Generator"}
_UNITS = {
    "%": "units:pc",
    "kb/s": '[ a units:Unit ; rdfs:label "kilobits a second" ; '
    'units:symbol "kb/s" ; units:render "%.0f kb/s" ]',
}
_FACTS = {
    Use.FREEWHEEL: ["lv2:designation lv2:freeWheeling", "lv2:portProperty props:notOnGUI"],
    Use.LATENCY: [
        "lv2:designation lv2:latency",
        "lv2:portProperty lv2:reportsLatency, lv2:integer, props:notOnGUI",
        "units:unit units:frame",
    ],
    Use.STATUS: [
        "lv2:portProperty lv2:integer, lv2:enumeration",
        *(f'lv2:scalePoint [ rdfs:label "{s.name.title()}" ; rdf:value {s:d} ]' for s in Status),
    ],
}


def manifest(plugins: Sequence[Plugin], library: str) -> str:
    files = f"lv2:binary <{library}> ; rdfs:seeAlso <{DESCRIPTION_FILE}>"
    return _PREFIXES + "".join(f"\n<{plugin.uri}> a lv2:Plugin ; {files} .\n" for plugin in plugins)


def description(plugins: Sequence[Plugin]) -> str:
    return _PREFIXES + "".join(map(_plugin, plugins))


def _plugin(plugin: Plugin) -> str:
    facts = [
        f"a lv2:Plugin, lv2:{_CLASSES[plugin.role]}Plugin",
        f"doap:name {json.dumps(plugin.name, ensure_ascii=False)}",  # Turtle has JSON's escapes
        "doap:license <https://spdx.org/licenses/MIT>",
        "lv2:minorVersion 2",
        "lv2:microVersion 0",
        *([] if plugin.role is Role.CODEC else ["lv2:optionalFeature lv2:isLive"]),
        *(_port(index, port) for index, port in enumerate(plugin.ports)),
    ]
    return f"\n<{plugin.uri}>\n\t" + " ;\n\t".join(facts) + " .\n"


def _port(index: int, port: Port) -> str:
    way, kind = "Input" if port.is_input else "Output", "Audio" if port.is_audio else "Control"
    facts = [
        f"a lv2:{way}Port, lv2:{kind}Port",
        f"lv2:index {index}",
        f'lv2:symbol "{port.symbol}"',
        f'lv2:name "{port.name}"',
        *_FACTS.get(port.use, []),
    ]
    if not port.is_audio:
        facts += [f"lv2:{key} {getattr(port, key):g}" for key in ("minimum", "maximum", "default")]
    if port.is_switch:
        facts.append("lv2:portProperty lv2:toggled")
    if port.unit:
        facts.append(f"units:unit {_UNITS[port.unit]}")
    return "lv2:port [\n\t\t" + " ;\n\t\t".join(facts) + "\n\t]"
