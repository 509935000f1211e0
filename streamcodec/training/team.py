"""The processes that share a run under torchrun. Without it, this one is the whole team."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from streamcodec.models.compute import choose_device


@contextmanager
def team(device: str) -> Iterator[torch.device]:
    """Joins the other processes if torchrun started this one, and gives this one's device."""
    target = choose_device(device)
    if not dist.is_torchelastic_launched():
        yield target
        return
    if target.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    # Left to itself, torch takes NCCL wherever there is a GPU, and NCCL refuses CPU tensors.
    dist.init_process_group("nccl" if target.type == "cuda" else "gloo")
    try:
        yield target
    finally:
        dist.destroy_process_group()


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def from_leader(value: Any) -> Any:
    """The first process's `value`, in every process."""
    held = [value]
    if dist.is_initialized():
        dist.broadcast_object_list(held)
    return held[0]


def average_gradients(parameters: Iterable[Tensor]) -> None:
    """Over the processes."""
    if dist.is_initialized():
        gradients = [p.grad for p in parameters if p.grad is not None]
        joined = torch.cat([gradient.reshape(-1) for gradient in gradients]) / dist.get_world_size()
        dist.all_reduce(joined)
        for gradient, mean in zip(
            gradients, joined.split([*map(Tensor.numel, gradients)]), strict=True
        ):
            gradient.copy_(mean.view_as(gradient))
