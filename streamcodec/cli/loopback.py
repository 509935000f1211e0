"""Play the mic through the codec on the speaker."""

from argparse import ArgumentParser, Namespace

from streamcodec.cli import options
from streamcodec.cli.controls import level_from, stop_on_signal
from streamcodec.cli.view import live_view
from streamcodec.live.devices import find_device


def add_arguments(parser: ArgumentParser) -> None:
    options.add_mic(parser)
    options.add_speaker(parser)
    options.add_encoding(parser)
    options.add_level(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    device = find_device("speaker", args.speaker)

    from streamcodec.live.loopback import open_loop, run_loop
    from streamcodec.live.sources import open_source
    from streamcodec.live.speaker import Speaker

    with (
        open_source(None, args.mic, args.input_channels, args.howl_guard) as mic,
        Speaker(device, args.output_channels) as speaker,
        open_loop(mic, speaker, args.latency, args.model, args.bitrate, args.device) as ends,
    ):
        stop = stop_on_signal()
        with live_view(*ends, stop, args.json):
            run_loop(mic, *ends, speaker, level_from(args), stop)
