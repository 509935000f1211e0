"""Half-overlapping frames, a hop at a time. Time is the last axis, and state is the caller's."""

import numpy as np


def next_frame(previous: np.ndarray, hop: np.ndarray) -> np.ndarray:
    """The `previous` hop and then this one, which takes its place. Before the first is silence."""
    frame = np.ascontiguousarray(np.concatenate((previous, hop), axis=-1))
    previous[:] = hop
    return frame


def overlap_add(tail: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The hop that a windowed frame completes. Its second half becomes the `tail`."""
    length = tail.shape[-1]
    hop = tail + frame[..., :length]
    tail[:] = frame[..., length:]
    return hop


def all_frames(samples: np.ndarray, hop: int) -> np.ndarray:
    """`next_frame` for each whole hop of a signal."""
    hops = samples[: len(samples) // hop * hop].reshape(-1, hop)
    return next_frame(np.pad(hops, ((1, 0), (0, 0)))[:-1], hops)


def add_all(frames: np.ndarray) -> np.ndarray:
    """`overlap_add` for each of a signal's frames."""
    return overlap_add(
        np.pad(frames[:-1, frames.shape[1] // 2 :], ((1, 0), (0, 0))), frames
    ).ravel()
