"""Stream a file at its own pace. Run record_stream.py or `streamcodec receive` at the same URL.

python examples/send_file.py udp://127.0.0.1:9000 IN.wav
"""

import sys
import time

import soundfile

import streamcodec as sc

url, path = sys.argv[1:]
with soundfile.SoundFile(path) as file, sc.Sender(url, file.samplerate, file.channels) as sender:
    sender.wait()
    start = time.monotonic()
    for block in file.blocks(512, dtype="float32", always_2d=True):
        time.sleep(max(start + file.tell() / file.samplerate - time.monotonic(), 0))
        sender.send(block)
print(f"sent {sender.stats.seconds:.1f} s at {sender.stats.wire_kbps:.0f} kb/s")
