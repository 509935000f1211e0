"""The commands from outside: python bench/commands.py STEREO_CLIP WORK [MINUTES ...]

Start-up, then the speed and peak memory of `encode` and `decode` on the clip looped to each length.
WORK needs 35 MB for each minute. It takes a POSIX system, for the children's peak memory.
"""

import os
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path

import soundfile

from streamcodec.measure.hardware import describe

clip, work = Path(sys.argv[1]), Path(sys.argv[2])
COMMAND = [sys.executable, "-m", "streamcodec"]
MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024


def run(*args):
    """Its seconds, and its peak memory in MB."""
    began = time.perf_counter()
    process = subprocess.Popen([*COMMAND, *args], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{args[0]} failed")
    return time.perf_counter() - began, usage.ru_maxrss / MB


def first_packet_s():
    """With no receiver's answer needed: the first datagram that is large enough to hold audio."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(120)
        url, began = f"udp://127.0.0.1:{listener.getsockname()[1]}", time.perf_counter()
        quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        with subprocess.Popen([*COMMAND, "send", url, "--input", clip], **quiet) as sender:
            try:
                listener.recv(2048)
                return time.perf_counter() - began
            finally:
                sender.terminate()


print(describe())
print(f"--help: {statistics.median(run('--help')[0] for _ in range(5)):.2f} s")
print(f"send, to its first packet: {statistics.median(first_packet_s() for _ in range(3)):.2f} s")
audio, rate = soundfile.read(clip, dtype="int16")
source, coded, decoded = work / "long.wav", work / "long.stc", work / "decoded.wav"
for minutes in map(float, sys.argv[3:] or (10, 100)):
    with soundfile.SoundFile(source, "w", rate, audio.shape[1]) as file:
        while left := round(60 * minutes * rate) - file.frames:
            file.write(audio[:left])
    for args in (("encode", source, coded), ("decode", coded, decoded)):
        seconds, peak_mb = run(*args)
        pace = 60 * minutes / seconds
        print(
            f"{args[0]} {minutes:g} min: {pace:.1f} times real time, {peak_mb:.0f} MB", flush=True
        )
    for path in (source, coded, decoded):
        path.unlink()
