"""Play the mic through the codec on the speaker."""

from argparse import ArgumentParser, Namespace

from streamcodec.cli import options
from streamcodec.cli.controls import level_from, stop_on_signal
from streamcodec.cli.output import show
from streamcodec.live.devices import find_device


def add_arguments(parser: ArgumentParser) -> None:
    options.add_mic(parser)
    options.add_speaker(parser)
    options.add_encoding(parser)
    options.add_level(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    device = find_device("speaker", args.speaker)

    from streamcodec.codec.encoder import Encoder
    from streamcodec.live.loopback import loop_back
    from streamcodec.live.sources import open_source
    from streamcodec.live.speaker import Speaker

    with (
        open_source(None, args.mic, args.input_channels, args.howl_guard) as mic,
        Speaker(device) as speaker,
    ):
        encoder = Encoder(mic.sample_rate, mic.channels, args.model, args.bitrate, args.device)
        reports = loop_back(mic, encoder, speaker, args.latency, level_from(args), stop_on_signal())
    show(*reports, as_json=args.json)
