"""The process that a host's first plugin starts. It loads the codec and forks a worker a plugin.

So only that first plugin waits for Python and torch, and the workers share their memory.
shim/server.c starts it, with the shim's version and path as arguments.
"""

import contextlib
import gc
import json
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable

from streamcodec.errors import StreamcodecError
from streamcodec.host.plugins import Plugin, Role
from streamcodec.host.tables import shim_version

log = logging.getLogger("streamcodec")

_REQUESTS_FD, _LIFELINE_FD = 3, 4
_REQUEST_BYTES = 4096


def main(version: str, shim_path: str) -> None:
    os.closerange(_LIFELINE_FD + 1, os.sysconf("SC_OPEN_MAX"))  # the host's devices and files
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    if version != shim_version():
        sys.exit("streamcodec: the plugins are of another release: run streamcodec plugin install")

    gc.disable()  # what is loaded here lives for good, so looking through it only costs time
    from streamcodec.host import jobs
    from streamcodec.host.link import Closed, Link, load_shim

    shim = load_shim(shim_path)
    jobs.warm_up()
    gc.freeze()
    gc.enable()

    def work(request: bytes, memory_fd: int, host_fd: int) -> None:
        sample_rate, (role, channels, entry) = json.loads(request)
        plugin = Plugin(Role(role), channels, entry)
        layout = plugin.name.replace("%", "%%") + ": %(message)s"
        logging.basicConfig(format=layout, force=True)
        with contextlib.suppress(Closed), socket.socket(fileno=os.dup(host_fd)) as host:
            jobs.run(plugin, Link(shim, memory_fd, host, sample_rate))

    _fork_on_request(work)


def _fork_on_request(work: Callable[[bytes, int, int], None]) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # it is the host that watches the workers
    requests = socket.socket(fileno=_REQUESTS_FD)
    while True:
        request, fds, _, _ = socket.recv_fds(requests, _REQUEST_BYTES, 2)
        if not request:
            return
        if os.fork() == 0:
            try:
                requests.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                work(request, *fds)
            except (StreamcodecError, OSError) as error:
                log.error("%s", error)
            except Exception:
                log.exception("the worker failed")
            finally:
                os._exit(0)
        for fd in fds:
            os.close(fd)


if __name__ == "__main__":
    main(*sys.argv[1:])
