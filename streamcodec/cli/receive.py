"""Play the streams that arrive, or write one to a file."""

import logging
from argparse import ArgumentParser, Namespace
from contextlib import closing
from functools import partial
from pathlib import Path

from streamcodec.cli import options
from streamcodec.cli.controls import level_from, stop_on_signal
from streamcodec.cli.view import live_view
from streamcodec.live.devices import find_device

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_url(parser)
    parser.add_argument(
        "--output", metavar="FILE", type=Path, help="write this in place of playing"
    )
    options.add_subtype(parser)
    options.add_speaker(parser)
    options.add_decoding(parser)
    options.add_level(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    from streamcodec.net.address import resolve
    from streamcodec.net.transport import listen

    secret = options.secret_from(args)
    with closing(listen(resolve(args.url, secret.keyed or args.plain))) as port:
        device = None if args.output else find_device("speaker", args.speaker)

        from streamcodec.codec.audio_output import AudioOutput
        from streamcodec.live.speaker import Speaker
        from streamcodec.live.streaming import play, record
        from streamcodec.net.receiver import Receiver

        receive = partial(
            Receiver,
            port,
            latency_ms=args.latency,
            model=args.model,
            device=args.device,
            key=secret,
        )
        if device:
            with Speaker(device, args.output_channels) as speaker:
                receiver, stop = receive(speaker.sample_rate, speaker.channels), stop_on_signal()
                log.info("listening on %s", port.url)
                with live_view(None, receiver, stop, args.json):
                    play(receiver, speaker, level_from(args), stop)
        else:
            output = AudioOutput(args.output, args.subtype)
            receiver, stop = receive(), stop_on_signal()
            log.info("listening on %s", port.url)
            with live_view(None, receiver, stop, args.json, args.output):
                record(receiver, output, level_from(args), stop)
