"""What a payload holds, in order. One walk through it serves the encoder and the decoder."""

from dataclasses import dataclass, field

import numpy as np
from numba import njit

from streamcodec.errors import FormatError
from streamcodec.models.standard import context, stereo
from streamcodec.models.standard.bitstream import Bitstream
from streamcodec.models.standard.context import LATENT_SCALE, OCTAVE, STEP, Coded
from streamcodec.models.standard.geometry import MAX_OVERLAPS, Geometry, Plane
from streamcodec.models.standard.header import MAX_GAP, Header
from streamcodec.models.standard.inference import HopNetworks
from streamcodec.models.standard.network import MAX_LATENT

FIELD_BITS = 5
NO_HEADER = Header(0, 0, 0, (), 0, None)


@dataclass(frozen=True, slots=True)
class Group:
    """A single channel or a pair, once coded."""

    header: Header
    coded: list[Coded]


@dataclass(frozen=True, slots=True)
class History:
    """What a chained hop may lean on. It is empty at a fresh start and after silence."""

    quality: int | None = None
    groups: dict[int, Group] = field(default_factory=dict)


def header_fields(header: Header) -> dict[str, int]:
    """The values of the Huffman-coded fields."""
    gains = header.gains
    return {
        "layout": (header.split * MAX_OVERLAPS + header.left) * MAX_OVERLAPS + header.right,
        "quiet": header.quiet,
        "gap": gains[0] - gains[1] if len(gains) == 2 else MAX_GAP + 1,
    }


def code_header(
    stream: Bitstream, header: Header, pair: bool, geometry: Geometry, before: Group | None
) -> Header:
    last_gain = before.header.gains[0] if before else None
    gain = stream.near(header.gains[0] if header.gains else 0, last_gain, FIELD_BITS)
    if not gain:
        return NO_HEADER
    fields = header_fields(header)
    split, overlaps = divmod(stream.symbol("layout", fields["layout"]), MAX_OVERLAPS**2)
    left, right = divmod(overlaps, MAX_OVERLAPS)
    if split >= len(geometry.tilings) or max(left, right) >= len(geometry.overlaps):
        raise FormatError("the payload has blocks that the model lacks")
    quiet = stream.symbol("quiet", fields["quiet"])
    if not pair:
        return Header(left, right, split, (gain,), quiet, None)
    gap = stream.symbol("gap", fields["gap"])
    angles = np.zeros(stereo.REGIONS, np.int64) if header.angles is None else header.angles.copy()
    kept = stereo.CENTRE
    for region, angle in enumerate(angles.tolist()):
        if stream.bits(int(angle != kept), 1):
            kept = stream.bits(angle, stereo.ANGLE_BITS)
        angles[region] = kept
    gains = (gain,) if gap > MAX_GAP else (gain, gain - gap)
    return Header(left, right, split, gains, quiet, angles)


class GroupWalk:
    """One group's symbols: `envelope`, then `residual`. A reader passes arrays of zeros to fill."""

    def __init__(
        self,
        stream: Bitstream,
        networks: HopNetworks,
        header: Header,
        quality: int,
        before: Group | None,
    ) -> None:
        self._stream = stream
        self._networks = networks
        self._header = header
        self._quality = quality
        self._tiling = networks.geometry.tilings[header.split]
        self._previous: list[Coded | None] = [*(before.coded if before else ()), None, None]
        self._coded: list[Coded] = []
        self.conditions = header.conditions(quality)

    def envelope(self, latents: np.ndarray) -> np.ndarray:
        """Codes the SBA's counts, and returns the inverse CAE's (rows, cells, outputs)."""
        networks, first = self._networks, self._networks.geometry.first_latents
        for row, gain in enumerate(self._header.gains):
            own = latents[row]
            coded = Coded(self._header.split, self._quality, gain, own, own, None, own)
            seen = context.latent_context(coded, self.conditions[row], *self._references(row))
            for number, part in enumerate((own[:first], own[first:])):
                means, scales = networks.predict_latents(number, *seen, own[:first])
                if self._stream.writing:
                    _recentre(part, means, -1, 2 * MAX_LATENT)
                self._stream.integers(part, scales, self._stream.tables.envelope)
                _recentre(part, means, 1, MAX_LATENT)
            self._coded.append(coded)
        self._cells = networks.decode_envelope(latents, self.conditions, self._quality)
        return self._cells

    def residual(self, symbols: np.ndarray) -> Group:
        """Codes the quantised coefficients, a pass at a time."""
        tiling, book = self._tiling, self._stream.tables.residual
        for row, (cells, own) in enumerate(zip(self._cells, symbols, strict=True)):
            previous, partner = self._references(row)
            steps = (cells[:, STEP] + OCTAVE * self._header.gains[row])[tiling.cell]
            planes = context.planes_for(tiling, steps, previous, partner)
            magnitudes = planes[Plane.OWN]
            for number, members in enumerate(tiling.members):
                seen = context.gather(
                    cells, tiling.member_cells[number], planes, tiling.context[number]
                )
                scales = self._networks.predict_residual(number, seen)
                own[members] = values = self._stream.integers(own[members], scales, book)
                magnitudes[members] = context.magnitudes_of(values)
            earlier = previous.magnitudes if previous else None
            coded = self._coded[row]
            self._coded[row] = Coded(
                coded.split, coded.quality, coded.gain, coded.latents, magnitudes, earlier, steps
            )
        return Group(self._header, self._coded)

    def _references(self, row: int) -> tuple[Coded | None, Coded | None]:
        return self._previous[row], self._coded[0] if row else None


@njit(cache=True)
def _recentre(latents: np.ndarray, means: np.ndarray, sense: int, limit: int) -> None:
    """Adds the prior's means, rounded, in place; a `sense` of -1 takes them off."""
    for i, mean in enumerate(means):
        centre = (int(mean) + LATENT_SCALE // 2) // LATENT_SCALE
        latents[i] = min(max(latents[i] + sense * centre, -limit), limit)
