"""Play whatever arrives on the default speaker, through a stream of your own.

python examples/play_stream.py udp://127.0.0.1:9000
"""

import sys

import sounddevice

import streamcodec as sc

rate = round(sounddevice.query_devices(kind="output")["default_samplerate"])
with (
    sc.Receiver(sys.argv[1], rate, channels=2) as receiver,
    sounddevice.OutputStream(rate, channels=2) as speaker,
):
    while not receiver.ended:
        speaker.write(receiver.read(256))  # the speaker sets the pace
print(f"{receiver.stats.hops} hops, {receiver.stats.concealed} concealed")
