"""A recording through the codec, packet by packet, with one packet lost on the way.

python examples/encode_decode.py IN.wav OUT.wav
"""

import sys

import numpy as np
import soundfile

import streamcodec as sc

audio, rate = soundfile.read(sys.argv[1], dtype="float32", always_2d=True)

encoder = sc.Encoder(rate, channels=audio.shape[1])
sent = [packet.to_bytes() for packet in encoder.encode(audio) + encoder.flush()]

decoder = sc.Decoder(sc.StreamInfo.from_bytes(encoder.info.to_bytes()))
hops = [
    decoder.decode(None if number == 20 else sc.Packet.from_bytes(data))
    for number, data in enumerate(sent)
]
soundfile.write(sys.argv[2], np.concatenate(hops)[decoder.info.preskip :], rate)
print(f"{len(sent)} packets, {sum(map(len, sent))} bytes, {decoder.concealed} concealed")
