"""Write a page on which to hear and see our models beside Opus and MP3 at the same bitrates."""

import logging
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from streamcodec.atomic import replacing
from streamcodec.cli import options
from streamcodec.cli.output import needing_extra, show

if TYPE_CHECKING:
    from streamcodec.measure.comparison.tracks import Figures

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN", type=Path, help="mono or stereo; - is a pipe")
    parser.add_argument("--out", metavar="PAGE.html", type=_page, help="(IN's name-compare.html)")
    parser.add_argument("--start", type=float, default=0, metavar="S", help="in seconds (0)")
    parser.add_argument("--seconds", type=float, default=10, metavar="S", help="1 to 20 (10)")
    options.add_encoding(parser)
    parser.add_argument("--beside", nargs="*", metavar="MODEL", help="(the other shipped models)")
    parser.add_argument("--chained", action="store_true", help="code as for a file, not live")
    parser.add_argument(
        "--no-visqol", dest="visqol", action="store_false", help="leave out the slowest score"
    )
    options.add_json(parser)


def run(args: Namespace) -> None:
    from tqdm import tqdm

    with needing_extra("bench"):
        from streamcodec.measure.comparison.excerpt import read_excerpt
        from streamcodec.measure.comparison.page import render_page
        from streamcodec.measure.comparison.tracks import Comparison

    name = "pipe" if args.input == Path("-") else args.input.name
    out = args.out or Path(f"{Path(name).stem}-compare.html")
    audio = read_excerpt(args.input, args.start, args.seconds)
    comparison = Comparison(
        audio, args.model, args.beside, args.bitrate, args.chained, args.visqol, args.device
    )
    with replacing(out) as draft:
        tracks = list(tqdm(comparison, unit="track", disable=None, leave=False))
        draft.write_text(render_page(name, args.start, audio, tracks), "utf-8")
    if args.json:
        for track in tracks:
            show(track.figures, as_json=True)
    else:
        print(f"{'kb/s':>6}{'SNR dB':>8}{'Zimtohrli':>11}{'ViSQOL':>8}  codec")
        print("\n".join(_row(track.figures) for track in tracks))
    log.info("wrote %s", out)


def _row(row: "Figures") -> str:
    snr = "-" if row.snr_db is None else f"{row.snr_db:.1f}"
    visqol = "-" if row.visqol is None else f"{row.visqol:.2f}"
    note = "" if row.matched else f" (it comes no closer to {row.group}'s bitrate)"
    numbers = f"{row.payload_kbps:6.1f}{snr:>8}{row.zimtohrli:11.2f}{visqol:>8}"
    return f"{numbers}  {row.codec}{note}"


def _page(text: str) -> Path:
    path = Path(text)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise ArgumentTypeError(f"{text!r} is not the name of an .html file")
    return path
