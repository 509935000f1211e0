"""The decoder's back end: coefficients to windowed frames."""

import numpy as np

from streamcodec.dsp import mdct
from streamcodec.models.standard import stereo
from streamcodec.models.standard.geometry import Geometry
from streamcodec.models.standard.header import Header


def to_frames(coefficients: np.ndarray, header: Header, geometry: Geometry) -> np.ndarray:
    """A group's (channels, hop) coefficients, at their true level -> (channels, 2 * hop)."""
    if header.angles is not None:
        coefficients = stereo.rotate(coefficients, header.angles, geometry.band_edges, -1)
    overlaps = geometry.overlaps[header.left], geometry.overlaps[header.right]
    return mdct.synthesise(coefficients, *overlaps, 1 << header.split)
