"""Install or remove the LV2 and LADSPA plugins."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", choices=("install", "uninstall"))
    parser.add_argument(
        "--prefix",
        type=Path,
        metavar="DIR",
        help="use DIR/lv2 and DIR/ladspa (~/.lv2 and ~/.ladspa)",
    )


def run(args: Namespace) -> None:
    from streamcodec.host.config import config_path
    from streamcodec.host.install import Places, install, uninstall

    places = Places.under(args.prefix)
    if args.action == "uninstall":
        removed = [f"removed {path}" for path in uninstall(places)]
        print("\n".join(removed) or f"nothing is installed at {places.bundle} or {places.ladspa}")
        return
    plugins = install(places)
    print(f"LV2, in {places.bundle}", *(plugin.uri for plugin in plugins), sep="\n  ")
    print(f"LADSPA, in {places.ladspa}", *(p.label for p in plugins if p.ladspa_id), sep="\n  ")
    print(f"Send and Receive take their addresses from {config_path()}")
