"""Talk both ways. One side listens on an address, and the other calls it."""

import logging
from argparse import ArgumentParser, Namespace
from contextlib import closing

from streamcodec.cli import options
from streamcodec.cli.controls import level_from, stop_on_signal
from streamcodec.cli.view import live_view
from streamcodec.live.devices import find_device

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_url(parser)
    parser.add_argument("--listen", action="store_true", help="wait to be called at URL")
    options.add_mic(parser)
    options.add_speaker(parser)
    options.add_encoding(parser)
    options.add_level(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    from streamcodec.net.call import open_call

    halves = open_call(args.url, args.listen, options.secret_from(args), args.plain)
    (out_port, out_key), (in_port, in_key) = halves

    from streamcodec.live.sources import open_source
    from streamcodec.live.speaker import Speaker
    from streamcodec.live.streaming import talk
    from streamcodec.models.catalogue import SHIPPED
    from streamcodec.net.receiver import Receiver
    from streamcodec.net.sender import Sender

    with (
        closing(in_port),
        open_source(None, args.mic, args.input_channels, args.howl_guard) as mic,
        Speaker(find_device("speaker", args.speaker), args.output_channels) as speaker,
    ):
        coding = mic.sample_rate, mic.channels, args.model, args.bitrate, args.device
        sender = Sender([out_port], *coding, out_key, capture_s=mic.latency_s)
        model = None if args.model in SHIPPED else args.model  # each side may pick its own
        receiver = Receiver(
            in_port, speaker.sample_rate, speaker.channels, args.latency, model, args.device, in_key
        )
        stop = stop_on_signal()
        log.info("%s %s", "listening on" if args.listen else "calling", in_port.url)
        with live_view(sender, receiver, stop, args.json), sender:
            talk(mic, sender, receiver, speaker, level_from(args), stop)
