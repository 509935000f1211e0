"""The codec as an effect in a sounddevice stream, from mic to speaker. Wear headphones.

python examples/live_effect.py [DEVICE]

It changes between the codec and the plain input every three seconds, until Ctrl-C.
"""

import contextlib
import sys
import time

import numpy as np
import sounddevice

from streamcodec.host import CodecProcessor

device = sys.argv[1] if len(sys.argv) > 1 else None
rate = round(sounddevice.query_devices(device, "output")["default_samplerate"])

codec = CodecProcessor(bitrate=24_000)
codec.prepare(rate, channels=1)
print(f"the codec adds {1000 * codec.latency / rate:.1f} ms")


def callback(mic: np.ndarray, speaker: np.ndarray, *timing: object) -> None:
    # This needs the interpreter lock, so keep the program's other threads idle.
    speaker[:] = codec.process(mic)


# A whole hop is coded in one call, so blocks of a hop give that call the most time.
with (
    contextlib.suppress(KeyboardInterrupt),
    sounddevice.Stream(rate, blocksize=1024, device=device, channels=1, callback=callback),
):
    while True:
        print("bypassed" if codec.bypass else "coded")
        time.sleep(3)
        codec.bypass = not codec.bypass
