"""Write one stream to a file.

python examples/record_stream.py udp://127.0.0.1:9000 OUT.wav
"""

import sys

import soundfile

import streamcodec as sc

url, path = sys.argv[1:]
with sc.Receiver(url) as receiver:
    receiver.wait()
    with soundfile.SoundFile(path, "w", receiver.info.sample_rate, receiver.info.channels) as file:
        for block in receiver.record():
            file.write(block)
print(f"{receiver.stats.hops} hops, {receiver.stats.concealed} concealed")
