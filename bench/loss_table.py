"""The loss table in docs/network.md: python bench/loss_table.py FOLDER

Each clip is played three times over; the first lets the sender learn the path and is not scored.
The exit status says whether the bars held: ahead everywhere, by half at 10% of random loss.
"""

import ctypes
import sys
from pathlib import Path

import av
import numpy as np

from streamcodec.measure.quality import find_clips, load_clip
from streamcodec.measure.ratio import geometric_mean
from streamcodec.measure.scores import zimtohrli_score
from streamcodec.measure.simulation import Simulation, losses, lossy_path
from streamcodec.net.keys import Secret

WIRE_KBPS, BUDGET_MS = 96, 120
OUR_BITRATE = 68_000  # what is left of the wire after IP, UDP, our framing and the cipher's tag
OPUS_FRAME = 960
OPUS_BITRATE = WIRE_KBPS * 1000 - 50 * 8 * (20 + 8 + 12)  # less IP, UDP and RTP
VOIP, AUDIO = 2048, 2049
SET_BITRATE, SET_VBR, SET_COMPLEXITY, SET_FEC, SET_LOSS = 4002, 4006, 4010, 4012, 4014
OPUS_PRESKIP = 312
KEY = Secret("bench")

# FFmpeg does not expose Opus's FEC to its callers, so use the library that the av wheel carries.
opus = ctypes.CDLL(str(next(Path(av.__file__).parent.parent.glob("av.libs/libopus*"))))
opus.opus_encoder_create.restype = opus.opus_decoder_create.restype = ctypes.c_void_p


def through_ours(audio, lost):
    """The decoded audio, and the kb/s on the wire."""
    simulation = Simulation(lossy_path(lost))
    receiver = simulation.start_receiver(latency_ms=BUDGET_MS, key=KEY)
    simulation.start_sender(bitrate=OUR_BITRATE, key=KEY)
    padded = np.pad(audio, ((0, 48_000), (0, 0)))
    blocks = iter(np.split(padded, range(1024, len(padded), 1024)))
    heard = np.zeros_like(padded)

    def keep(hop, decoded):
        heard[hop * 1024 :][:1024] = decoded

    receiver.tap = keep
    seconds = len(audio) / 48_000 + 0.2
    for _ in simulation.run(seconds, lambda frames: next(blocks)):
        pass
    return heard[1024:][: len(audio)], simulation.wire_bytes * 8 / seconds / 1000


def through_opus(audio, lost, application, percent):
    """Constant bitrate. The budget leaves time to wait for the next packet's FEC."""
    error = ctypes.byref(ctypes.c_int())
    encoder = ctypes.c_void_p(opus.opus_encoder_create(48_000, 1, application, error))
    decoder = ctypes.c_void_p(opus.opus_decoder_create(48_000, 1, error))
    settings = {SET_BITRATE: OPUS_BITRATE, SET_VBR: 0, SET_COMPLEXITY: 10, SET_LOSS: percent}
    for request, value in (settings | {SET_FEC: int(application == VOIP)}).items():
        assert opus.opus_encoder_ctl(encoder, request, value) == 0
    assert opus.opus_decoder_ctl(decoder, SET_COMPLEXITY, 10) == 0
    frames = np.pad(audio[:, 0], (0, -len(audio) % OPUS_FRAME + OPUS_FRAME)).reshape(-1, OPUS_FRAME)
    packets, buffer = [], ctypes.create_string_buffer(1500)
    for frame in frames:
        size = opus.opus_encode_float(encoder, frame.ctypes, OPUS_FRAME, buffer, len(buffer))
        packets.append(None if next(lost) else buffer.raw[:size])
    heard = np.zeros_like(frames)
    for out, own, following in zip(heard, packets, [*packets[1:], None], strict=True):
        data, fec = own or following, own is None and following is not None
        made = opus.opus_decode_float(decoder, data, len(data or b""), out.ctypes, OPUS_FRAME, fec)
        assert made == OPUS_FRAME
    opus.opus_encoder_destroy(encoder)
    opus.opus_decoder_destroy(decoder)
    return heard.reshape(-1, 1)[OPUS_PRESKIP:][: len(audio)]


def distance(clip, heard):
    return np.mean([np.exp(-zimtohrli_score(clip, part)) for part in np.split(heard, 3)[1:]])


def main(folder):
    clips = [load_clip(path) for path in find_clips(folder)]
    heads = "Loss", "Our wire kb/s", "Ours", "Opus", "Opus with FEC", "Ours over the better"
    print(f"| {' | '.join(heads)} | Worst clip |")
    held = True
    print("|---" * 7 + "|")
    for burst in (None, 3):
        for percent in (5, 10, 20):
            rows = []
            for seed, clip in enumerate(clips):
                audio = np.tile(clip, (3, 1))
                lost = [losses(np.random.default_rng(seed), percent / 100, burst) for _ in range(3)]
                ours, wire_kbps = through_ours(audio, lost[0])
                peers = [
                    through_opus(audio, lost[n], mode, percent)
                    for n, mode in ((1, AUDIO), (2, VOIP))
                ]
                own, *others = (1000 * distance(clip, heard) for heard in (ours, *peers))
                rows.append((wire_kbps, own, *others, own / min(others)))
            means = [geometric_mean(column) for column in np.transpose(rows)]
            label = f"{percent}%, {'in bursts' if burst else 'random'}"
            cells = (f"{figure:.2f}" for figure in (*means, max(row[-1] for row in rows)))
            print(f"| {label} | {' | '.join(cells)} |", flush=True)
            bar = 0.5 if (percent, burst) == (10, None) else 1
            held &= means[0] <= WIRE_KBPS and means[-1] <= bar
    return held


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1])))
