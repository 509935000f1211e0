"""The decoder's back end: coefficients to windowed frames."""

from types import ModuleType

import numpy as np
from numba import njit

from streamcodec.dsp import mdct
from streamcodec.models.standard import stereo
from streamcodec.models.standard.context import OCTAVE, Fine
from streamcodec.models.standard.geometry import Array

NOISE_FRAMES = 1 << 17


@njit(cache=True, nogil=True)
def noise_under(
    loop: np.ndarray, starts: np.ndarray, headers: np.ndarray, width: int, plan: mdct.Plan
) -> np.ndarray:
    """For each row, the coefficients of the frame of looping noise at its group's start.

    Taken through the hop's own transform, the noise comes out of overlap-add as it went in.
    """
    hop = len(plan.circle_starts) - 1
    rows, frame = np.empty((width * len(headers), hop), np.float32), np.empty(2 * hop, np.float32)
    for row in range(len(rows)):
        channel, group = divmod(row, len(headers))
        for n in range(2 * hop):
            frame[n] = loop[channel, np.uint64((starts[group] + n) & (NOISE_FRAMES - 1))]
        header = headers[group]
        own = mdct.analyse(frame, header["left"], header["right"], header["split"], plan)
        for i in range(hop):
            rows[row, i] = own[i]
    return rows


@njit(cache=True, nogil=True)
def to_frames(
    spectra: np.ndarray, headers: np.ndarray, plan: mdct.Plan, band_edges: np.ndarray
) -> np.ndarray:
    """(groups, channels, hop) coefficients at their true level -> (groups, channels, 2 * hop)."""
    groups, width, hop = spectra.shape
    frames = np.empty((groups, width, 2 * hop), np.float32)
    for group in range(groups):
        header, own = headers[group], spectra[group].copy()
        if width == 2:
            stereo.rotate(own, header, band_edges, -1.0)
        for channel in range(width):
            layout = header["left"], header["right"], header["split"]
            for n, value in enumerate(mdct.synthesise(own[channel], *layout, plan)):
                frames[group, channel, n] = value
    return frames


def plain_values(xp: ModuleType, fine: Fine, halves: Array) -> Array:
    """The quantiser's points, which the encoder knows too."""
    return halves * xp.exp2(fine.step / OCTAVE - 1)


def own_values(xp: ModuleType, fine: Fine, opened: Array, refined: Array, fill: Array) -> Array:
    """A channel before any coupling: what the decoder's network made of it, or noise if shut."""
    sizes = xp.exp2(xp.where(opened, fine.step, fine.noise) / OCTAVE)
    return sizes * xp.where(opened, refined, fill)


def coupled_values(xp: ModuleType, fine: Fine, opened: Array, plain: Array, first: Array) -> Array:
    """A second channel's share of the first: of the `plain` values that its own were coded against.

    A shut band takes the `first` channel whole, noise included, so the two stay coherent.
    """
    return fine.coupling * xp.where(opened, plain, first)
