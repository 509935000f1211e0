"""Running a function of numpy arrays on a GPU as one captured graph, transfers included.

A hop's kernels are so short that launching them one by one would take most of the time.
"""

import functools
import queue
import threading
from collections.abc import Callable, Hashable, Sequence
from weakref import WeakKeyDictionary

import numpy as np
import torch

from streamcodec.models.compute import streaming_mode

Function = Callable[..., torch.Tensor]

_LANES = 16  # torch has only 32 streams, and a capture must not share one
_ALIGNMENT = 256
_capturing = threading.Lock()


class Graphs:
    """Any number of threads may call `run`."""

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def run(self, name: Hashable, function: Function, *arrays: np.ndarray) -> np.ndarray:
        """The arrays and the result have a row each for the same things.

        Rows are padded to a power of two, with zeros or older rows. `name` stands for the function.
        """
        key, lanes = (name, 1 << (len(arrays[0]) - 1).bit_length()), _lanes(self._device)
        lane = lanes.get()
        try:
            graphs = lane.graphs.setdefault(self, {})
            if key not in graphs:
                with _capturing, streaming_mode(self._device):
                    graphs[key] = _Graph(function, arrays, key[1], lane.stream)
            return graphs[key].run(arrays)
        finally:
            lanes.put(lane)


class _Graph:
    def __init__(
        self, function: Function, like: Sequence[np.ndarray], rows: int, stream: torch.cuda.Stream
    ) -> None:
        """The inputs share one pinned buffer, so they cross in one transfer."""
        sizes = [rows * array[0].nbytes for array in like]
        starts = np.cumsum([0, *(size + -size % _ALIGNMENT for size in sizes)]).tolist()
        self._pinned = torch.zeros(starts[-1], dtype=torch.uint8, pin_memory=True)

        def views(buffer: torch.Tensor) -> list[torch.Tensor]:
            return [
                buffer[start : start + size]
                .view(torch.from_numpy(x).dtype)
                .view(rows, *x.shape[1:])
                for start, size, x in zip(starts, sizes, like, strict=False)
            ]

        def result() -> torch.Tensor:
            return function(*views(self._pinned.to(stream.device, non_blocking=True)))

        self._graph, self._stream = torch.cuda.CUDAGraph(), stream
        stream.wait_stream(torch.cuda.current_stream(stream.device))  # for the weights
        with torch.cuda.stream(stream):
            output = result().cpu().pin_memory()  # a first run lets the libraries set themselves up
            self._graph.capture_begin(capture_error_mode="thread_local")
            try:
                output.copy_(result(), non_blocking=True)
            finally:
                self._graph.capture_end()
        self._inputs, self._output = [view.numpy() for view in views(self._pinned)], output.numpy()

    def run(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        rows = len(arrays[0])
        for target, array in zip(self._inputs, arrays, strict=True):
            target[:rows] = array
        with torch.cuda.stream(self._stream):
            self._graph.replay()
        self._stream.synchronize()
        return self._output[:rows].copy()


class _Lane:
    """A stream, and the graphs captured on it. One thread has it at a time."""

    def __init__(self, device: torch.device) -> None:
        self.stream = torch.cuda.Stream(device, priority=-1)
        self.graphs = WeakKeyDictionary[Graphs, dict[Hashable, _Graph]]()


@functools.cache
def _lanes(device: torch.device) -> queue.LifoQueue[_Lane]:
    lanes = queue.LifoQueue[_Lane]()
    for _ in range(_LANES):
        lanes.put(_Lane(device))
    return lanes
