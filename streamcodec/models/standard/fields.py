"""The bits of the headers."""

import numpy as np
from numba import njit

from streamcodec.entropy.integers import FAULT, Codes, code_count, code_field, code_symbol
from streamcodec.models.standard import stereo
from streamcodec.models.standard.geometry import MAX_OVERLAPS, MAX_SPLITS
from streamcodec.models.standard.header import MAX_GAIN, MAX_GAP, MAX_QUIET, QUALITIES

QUALITY, LAYOUT, QUIET, GAP = range(4)
FIELD_SIZES = np.array([QUALITIES, MAX_SPLITS * MAX_OVERLAPS**2, MAX_QUIET + 1, MAX_GAP + 2])
"""Of the Huffman-coded fields. The last gap stands for a silent second channel."""
_GAIN_BITS = MAX_GAIN.bit_length()


@njit(cache=True)
def field_values(header: np.void) -> tuple[int, int, int, int]:
    gains = header["gains"]
    layout = (header["split"] * MAX_OVERLAPS + header["left"]) * MAX_OVERLAPS + header["right"]
    return (
        header["quality"],
        layout,
        header["quiet"],
        gains[0] - gains[1] if gains[1] else MAX_GAP + 1,
    )


@njit(cache=True, nogil=True)
def code_headers(
    buffers: np.ndarray,
    positions: np.ndarray,
    writing: bool,
    limits: np.ndarray,
    headers: np.ndarray,
    before: np.ndarray,
    width: int,
    choices: tuple[int, int],
    codes: Codes,
) -> None:
    """`choices` counts the model's splits and overlaps. A stream that is all silent has no bits."""
    groups = len(headers) // len(buffers)
    for stream in range(len(buffers)):
        own = range(stream * groups, (stream + 1) * groups)
        if not (sum([headers[group]["gains"][0] for group in own]) if writing else limits[stream]):
            continue
        for group in own:
            header = headers[group]
            positions[stream] = _code_header(
                buffers[stream], positions[stream], writing, header, before[group], width, codes
            )
            if header["split"] >= choices[0] or max(header["left"], header["right"]) >= choices[1]:
                header["split"] = header["left"] = header["right"] = 0
                positions[stream] = FAULT


@njit(cache=True)
def _code_header(
    buffer: np.ndarray,
    position: int,
    writing: bool,
    header: np.void,
    before: np.void,
    width: int,
    codes: Codes,
) -> int:
    values, gains, chained = np.array(field_values(header)), header["gains"], before["gains"][0]
    if chained:
        gains[0], position = _code_near(buffer, position, writing, gains[0], chained, MAX_GAIN + 1)
    else:
        gains[0], position = code_field(buffer, position, writing, gains[0], _GAIN_BITS)
    if not gains[0]:
        return position
    for field in range(GAP + width - 1):
        if field == QUALITY and chained:
            values[field], position = _code_near(
                buffer, position, writing, values[field], before["quality"], QUALITIES
            )
        else:
            values[field], position = code_symbol(
                buffer, position, writing, values[field], codes, field
            )
    header["quality"], header["quiet"] = values[QUALITY], values[QUIET]
    header["split"], overlaps = divmod(values[LAYOUT], MAX_OVERLAPS**2)
    header["left"], header["right"] = divmod(overlaps, MAX_OVERLAPS)
    gains[1] = max(gains[0] - values[GAP], 0) if values[GAP] <= MAX_GAP else 0
    for region in range(stereo.REGIONS if width == 2 else 0):
        angle, expected = header["angles"][region], stereo.expected_angle(header, before, region)
        other, position = code_field(buffer, position, writing, int(angle != expected), 1)
        if other:
            angle, position = code_field(buffer, position, writing, angle, stereo.ANGLE_BITS)
        header["angles"][region] = angle if other else expected
    return position


@njit(cache=True)
def _code_near(
    buffer: np.ndarray, position: int, writing: bool, value: int, reference: int, size: int
) -> tuple[int, int]:
    """A value below `size`, as its distance from `reference`."""
    folded = 2 * abs(value - reference) - (value > reference)
    folded, position = code_count(buffer, position, writing, folded)
    return (reference + ((folded + 1) // 2 if folded & 1 else -folded // 2)) % size, position
