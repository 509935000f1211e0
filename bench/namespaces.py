"""A call between two network namespaces that lose packets, with JACK devices at each end.

As root: python bench/namespaces.py [MINUTES] [LOSS_PERCENT]. It needs iproute2 and the dev extra.
The namespaces are joined by two TUN devices, and this script drops packets between them.
"""

import fcntl
import os
import random
import select
import struct
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support import MIC_AUDIO, JackServer, Process, lag_and_likeness, wait_for

TUNSETIFF, IFF_TUN_NO_PI = 0x400454CA, 0x1001
SETTLING_REPORTS = 10  # one comes each second
minutes = float(sys.argv[1]) if len(sys.argv) > 1 else 10
loss = float(sys.argv[2]) / 100 if len(sys.argv) > 2 else 0.05


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def open_host(stack, number):
    """A namespace whose only way out is a TUN device. Returns its name and that device."""
    name = f"sc{os.getpid()}-{number}"
    ip(f"netns add {name}")
    stack.callback(ip, f"netns delete {name}")
    tun = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH", name.encode(), IFF_TUN_NO_PI))
    ip(f"link set {name} netns {name}")
    ip(f"-n {name} address add 10.77.0.{number}/24 dev {name}")
    ip(f"-n {name} link set {name} up")
    return name, tun


def relay(first, second):
    with suppress(OSError):  # the devices go with their namespaces
        while True:
            for tun in select.select([first, second], [], [])[0]:
                packet = os.read(tun, 2048)
                if random.random() >= loss:
                    os.write(second if tun == first else first, packet)


with ExitStack() as stack:
    hosts = [open_host(stack, number) for number in (1, 2)]
    threading.Thread(target=relay, args=[tun for _, tun in hosts], daemon=True).start()
    server, rooms, ends = stack.enter_context(JackServer()), [], []
    for (name, _), mic, role in zip(
        hosts, (MIC_AUDIO, MIC_AUDIO[::-1]), (["--listen"], []), strict=True
    ):
        rooms.append(server.room(name, mic))
        options = "--mic", name, "--speaker", name, "--latency", 120, "--json"
        env = server.env | {"STREAMCODEC_KEY": "open sesame"}
        call = Process("call", "udp://10.77.0.1:9000", *role, *options, env=env, inside=name)
        ends.append(stack.enter_context(call))

    wait_for(lambda: all(room.listen(0.2)[1].any() for room in rooms))
    likeness = []
    while len(ends[0].reports) <= SETTLING_REPORTS + 60 * minutes:
        for end in ends:
            end.check()
        for room, other in zip(rooms, rooms[::-1], strict=True):
            likeness.append(lag_and_likeness(room.listen(0.25)[1], np.tile(other.mic, 2))[1])
        rooms[0].listen(4)
    print(f"{np.mean(np.array(likeness) > 0.9):.1%} of {len(likeness)} excerpts match the far mic")
    counts = "hops", "lost", "recovered", "concealed", "underruns"
    print(f"| End | Latency ms, p1 to p99 | {' | '.join(map(str.capitalize, counts))} |")
    print("|---" * (2 + len(counts)) + "|")
    for role, end in zip(("Listener", "Caller"), ends, strict=True):
        reports = [report["received"] for report in end.reports[SETTLING_REPORTS:]]
        low, high = np.percentile([report["latency_ms"] for report in reports], [1, 99])
        totals = (str(reports[-1][count] - reports[0][count]) for count in counts)
        print(f"| {role} | {low:.1f} to {high:.1f} | {' | '.join(totals)} |")
    for end in ends:
        end.finish(interrupt=True)
