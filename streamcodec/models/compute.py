"""Where and how the networks run."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from streamcodec.errors import DeviceError


def choose_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise DeviceError(f"unknown device {name!r}: use auto, cpu or cuda")
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise DeviceError("CUDA is not available: torch finds no GPU, or is a CPU build")
    return torch.device("cpu")


@contextmanager
def streaming_mode(device: torch.device) -> Iterator[None]:
    """One thread, no gradients and no autocast. The caller's settings come back after.

    A hop is too small to gain from threads, and their number would change the rounding. The
    precision of float32 products stays the caller's, as it is one setting for the whole process.
    """
    threads = torch.get_num_threads()
    if threads != 1:
        torch.set_num_threads(1)
    try:
        with torch.inference_mode(), torch.autocast(device.type, enabled=False):
            yield
    finally:
        if threads != 1:
            torch.set_num_threads(threads)
