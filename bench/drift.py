"""Hours of clock drift through the real sender and receiver: python bench/drift.py PPM [HOURS]

A stand-in codec lets simulated time run fast. The mic gives a sawtooth that tells the true time, so
the delay of every block is read off what is heard. The exit status says whether the run held.
"""

import resource
import sys
from pathlib import Path

import numpy as np

from streamcodec.measure.simulation import Simulation, clear_path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from stand_in import stand_in_codec

BUDGET_MS, TOLERANCE_MS, MAX_GROWTH_MB = 100, 5, 2
BLOCK, RATE = 900, 48_000
ppm, hours = float(sys.argv[1]), float(sys.argv[2]) if len(sys.argv) > 2 else 8
simulation = Simulation(clear_path(), drift_ppm=ppm)
AGES_S = np.arange(1024, 0, -1)[:, None] / RATE / (1 + ppm * 1e-6)


def mic(frames):
    seconds = simulation.now % 1 - AGES_S[-frames:]
    return (seconds + (seconds < 0)).astype(np.float32)


def delay_ms(block):
    """The middle one of three readings, since one may fall on the sawtooth's edge."""
    if np.count_nonzero(block) < BLOCK - 1:
        sys.exit(f"underrun: silence at {simulation.now:.1f} s")
    delays = ((simulation.now + at / RATE - block.item(at)) % 1 for at in (0, 400, 800))
    return 1000 * sorted(delays)[1]


def peak_mb():
    unit = 1 << (20 if sys.platform == "darwin" else 10)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


with stand_in_codec():
    receiver = simulation.start_receiver(latency_ms=BUDGET_MS)
    simulation.start_sender()
    list(simulation.run(1, mic, BLOCK))
    extremes, memory_mb = [], []
    for _ in range(round(hours * 60)):
        delays_ms = [delay_ms(block) for block in simulation.run(60, mic, BLOCK)]
        extremes += min(delays_ms), max(delays_ms)
        memory_mb.append(peak_mb())

stats = receiver.stats
print(f"{ppm:+g} ppm for {hours:g} h: {stats.hops} hops, {stats.concealed} concealed, no underrun")
print(f"latency {min(extremes):.1f} to {max(extremes):.1f} ms, of {BUDGET_MS}")
print(f"reported drift {stats.drift_ppm:+.1f} ppm")
print(f"peak memory {memory_mb[0]:.1f} MB after a minute, {memory_mb[-1]:.1f} MB at the end")
strayed = max(abs(delay - BUDGET_MS) for delay in extremes) > TOLERANCE_MS
sys.exit(stats.concealed > 0 or strayed or memory_mb[-1] - memory_mb[0] > MAX_GROWTH_MB)
