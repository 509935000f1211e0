"""A long live stream: python bench/soak.py [MINUTES] [BUDGET_MS] [MODEL]

`send` and `receive` run as processes, keyed, over loopback UDP, between two virtual JACK devices.
The mic loops a recording, and the delay is read off what the speaker plays. It needs the dev extra.
The exit status says whether memory stayed flat and the delay steady.
"""

import secrets
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from streamcodec.measure.hardware import describe

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support import MIC_AUDIO, JackServer, Process, free_url, lag_and_likeness, wait_for

STRETCHES, SETTLING_S, EVERY_S = 12, 15, 1
EXCERPT_S = 0.05  # short, as the receiver stretches its audio to follow the clock
TOLERANCE_MS, LEAST_STEADY, MAX_GROWTH_MB = 5, 0.99, 2
minutes = float(sys.argv[1]) if len(sys.argv) > 1 else 60
budget_ms = float(sys.argv[2]) if len(sys.argv) > 2 else 100
model = sys.argv[3] if len(sys.argv) > 3 else "standard"


def delay_ms(mic, speaker):
    """Of an excerpt heard now, or NaN if it is not the recording intact."""
    said, heard = speaker.listen(EVERY_S, mic)
    excerpt = heard[-round(EXCERPT_S * mic.rate) :]
    lag, likeness = lag_and_likeness(excerpt, said)
    return 1000 * (len(said) - len(excerpt) - lag) / mic.rate if likeness > 0.9 else np.nan


def delays_ms(seconds, mic, speaker, ends):
    until, delays = time.monotonic() + seconds, []
    while time.monotonic() < until:
        for end in ends:
            end.check()
        delays.append(delay_ms(mic, speaker))
    return np.array(delays)


print(f"{describe()}\n{model} with a budget of {budget_ms:g} ms\n")
with JackServer() as server:
    loop = np.tile(MIC_AUDIO.ravel(), 15)  # a room's work grows with each lap of its loop
    mic, speaker = server.room("soak-in", loop), server.room("soak-out", 0 * loop)
    url, env = free_url(), server.env | {"STREAMCODEC_KEY": secrets.token_hex()}
    playing = "--speaker", "soak-out", "--latency", budget_ms, "--json"
    with (
        Process("receive", url, *playing, env=env) as receiver,
        Process("send", url, "--mic", "soak-in", "--model", model, env=env) as sender,
    ):
        ends = sender, receiver
        wait_for(lambda: np.isfinite(delays_ms(EVERY_S, mic, speaker, ends)).any(), 300)
        delays_ms(SETTLING_S, mic, speaker, ends)
        print("| Minutes | Sender MB | Receiver MB | Heard ms: least, median, most ", end="")
        print("| Spoiled excerpts | Hops | Concealed | Underruns |\n" + "|---" * 8 + "|")
        before, heard, memory = receiver.reports[-1]["received"], [], []
        for stretch in range(1, STRETCHES + 1):
            heard.append(delays := delays_ms(60 * minutes / STRETCHES, mic, speaker, ends))
            memory.append([psutil.Process(e.process.pid).memory_info().rss / 1e6 for e in ends])
            now = receiver.reports[-1]["received"]
            cells = (
                f"{minutes * stretch / STRETCHES:.1f}",
                *(f"{mb:.1f}" for mb in memory[-1]),
                ", ".join(f"{ms:.1f}" for ms in np.nanpercentile(delays, (0, 50, 100))),
                f"{np.isnan(delays).sum()} of {len(delays)}",
                *(str(now[count] - before[count]) for count in ("hops", "concealed", "underruns")),
            )
            print(f"| {' | '.join(cells)} |", flush=True)
            before = now
        for end in ends:
            end.finish(interrupt=True)

growth_mb = np.max(memory, axis=0) - memory[0]
steady = np.mean(np.abs(np.concatenate(heard) - budget_ms) <= TOLERANCE_MS)
print("\nmemory grew by {:.1f} MB in the sender and {:.1f} MB in the receiver".format(*growth_mb))
print(f"{steady:.1%} of excerpts were intact and within {TOLERANCE_MS} ms of the budget")
sys.exit(bool(growth_mb.max() > MAX_GROWTH_MB or steady < LEAST_STEADY))
