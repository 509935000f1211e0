"""Hours of clock drift through the real sender and receiver: python bench/drift.py PPM [HOURS]

So that simulated time runs fast, the codec sends silence and the resampler is a linear one.
"""

import resource
import sys
from functools import partial

import numpy as np
import samplerate

from streamcodec.measure.simulation import Simulation, clear_path
from streamcodec.models.standard.decoder import StandardDecoder
from streamcodec.models.standard.encoder import StandardEncoder

BUDGET_MS, BLOCK, RATE = 100, 900, 48_000
ppm, hours = float(sys.argv[1]), float(sys.argv[2]) if len(sys.argv) > 2 else 8
silence = np.zeros((2048, 1), np.float32)
StandardEncoder.encode = lambda *_: b""
StandardDecoder.decode = lambda *_: silence
samplerate.Resampler = partial(
    lambda real, _, channels: real("linear", channels), samplerate.Resampler
)

simulation = Simulation(clear_path(), drift_ppm=ppm)
receiver = simulation.start_receiver(latency_ms=BUDGET_MS)
simulation.start_sender()
total_s = count = 0


def note(hop, audio):
    """A hop is decoded, on average, half a block before it is heard. This uses the true clocks."""
    global total_s, count
    captured_at = (hop - 1) * 1024 / RATE / (1 + ppm * 1e-6)
    total_s, count = total_s + simulation.now + BLOCK / RATE / 2 - captured_at, count + 1


receiver.tap = note
latencies_ms, memory_mb = [], []
for _ in range(round(hours * 360)):
    total_s = count = 0
    for _ in simulation.run(10, lambda frames: silence[:frames], BLOCK):
        pass
    latencies_ms.append(1000 * total_s / count)
    memory_mb.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)

stats = receiver.stats
print(f"{ppm:+g} ppm for {hours:g} h: {stats.hops} hops, {stats.concealed} concealed")
print(f"latency {min(latencies_ms[1:]):.1f} to {max(latencies_ms[1:]):.1f} ms, of {BUDGET_MS}")
print(f"reported drift {stats.drift_ppm:+.1f} ppm")
print(f"peak memory {memory_mb[5]:.1f} MB after a minute, {memory_mb[-1]:.1f} MB at the end")
