"""Half-overlapping frames, a hop at a time. Time is the last axis, and state is the caller's."""

import numpy as np


def next_frame(previous: np.ndarray, hop: np.ndarray) -> np.ndarray:
    """The `previous` hop and then this one, which takes its place. Before the first is silence."""
    frame = np.concatenate((previous, hop), axis=-1, out=_twice_as_long(previous))
    previous[:] = hop
    return frame


def overlap_add(tail: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The hop that a windowed frame completes. Its second half becomes the `tail`."""
    length = tail.shape[-1]
    hop = tail + frame[..., :length]
    tail[:] = frame[..., length:]
    return hop


def _twice_as_long(hop: np.ndarray) -> np.ndarray:
    return np.empty((*hop.shape[:-1], 2 * hop.shape[-1]), hop.dtype)
