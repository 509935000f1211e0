"""The decoder's back end: coefficients to windowed frames."""

import numpy as np

from streamcodec.dsp import mdct
from streamcodec.models.standard import stereo
from streamcodec.models.standard.geometry import Geometry
from streamcodec.models.standard.header import Header

NOISE_FRAMES = 1 << 17


def noise_under(loop: np.ndarray, start: int, header: Header, geometry: Geometry) -> np.ndarray:
    """The coefficients of a frame of looping noise, one row for each coded channel.

    Taken through the hop's own transform, the noise comes out of overlap-add as it went in.
    """
    start %= NOISE_FRAMES
    frames = loop[: len(header.gains), start : start + 2 * geometry.hop]
    if missing := 2 * geometry.hop - frames.shape[1]:
        frames = np.concatenate((frames, loop[: len(frames), :missing]), axis=1)
    overlaps = geometry.overlaps[header.left], geometry.overlaps[header.right]
    return mdct.analyse(frames, *overlaps, geometry.tilings[header.split].blocks)


def to_frames(coefficients: np.ndarray, header: Header, geometry: Geometry) -> np.ndarray:
    """A group's (channels, hop) coefficients, at their true level -> (channels, 2 * hop)."""
    if header.angles is not None:
        coefficients = stereo.rotate(coefficients, header.angles, geometry.band_edges, -1)
    overlaps = geometry.overlaps[header.left], geometry.overlaps[header.right]
    return mdct.synthesise(coefficients, *overlaps, geometry.tilings[header.split].blocks)
