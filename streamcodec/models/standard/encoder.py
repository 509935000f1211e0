"""Encoding a hop with a model of the standard design."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from streamcodec.entropy.integers import MAX_MAGNITUDE
from streamcodec.models.standard import blocks, context
from streamcodec.models.standard.analysis import Analysed, Loudness, analyse, groups_of
from streamcodec.models.standard.bitstream import Bitstream, Tables
from streamcodec.models.standard.header import QUALITIES
from streamcodec.models.standard.inference import HopNetworks
from streamcodec.models.standard.network import MAX_LATENT, NEVER_SENT, RATE_KNOTS
from streamcodec.models.standard.rate import RateControl
from streamcodec.models.standard.syntax import FIELD_BITS, GroupWalk, History, code_header

_HEADER_BITS = 20
_MAX_THINNING = 24
_KNOTS_TO_QUALITIES = np.array(
    [
        np.interp(np.linspace(0, RATE_KNOTS - 1, QUALITIES), range(RATE_KNOTS), row)
        for row in np.eye(RATE_KNOTS)
    ]
)


class StandardEncoder:
    def __init__(
        self, networks: Sequence[HopNetworks], tables: Tables, sample_rate: int, channels: int
    ) -> None:
        self._networks = networks
        self._tables = tables
        self._geometry = networks[0].geometry
        self._groups = groups_of(channels)
        self._overlaps = [0] * len(self._groups)
        self._loudness = Loudness(self._geometry.hop / sample_rate)
        self._rate = RateControl(self._geometry.hop / sample_rate)
        self._copy_rate = RateControl(self._geometry.hop / sample_rate)
        self._history = History()
        self._latest: tuple[list[Analysed], np.ndarray] = [], np.zeros(QUALITIES)

    def encode(self, frame: np.ndarray, bitrate: int | None, fresh: bool) -> bytes:
        assert bitrate is not None
        before = History() if fresh else self._history
        groups = self._analyse(frame, bitrate, before)
        self._latest = groups, self._predict_bits(groups)
        payload, self._history = self._fit(self._rate, bitrate, before)
        return payload

    def copy(self, bitrate: int) -> bytes:
        """It has the same overlaps, so its aliasing cancels against the neighbouring hops'."""
        return self._fit(self._copy_rate, bitrate, History())[0]

    def _fit(self, rate: RateControl, bitrate: int, before: History) -> tuple[bytes, History]:
        groups, predicted = self._latest
        quality, max_bytes = rate.choose(predicted, bitrate), rate.max_bytes(bitrate)
        payload, history = b"", History()
        while predicted[0] and quality >= -_MAX_THINNING:  # digital silence is an empty payload
            stream = Bitstream.writer(self._tables, max_bytes)
            written = self._write(
                stream, groups, max(quality, 0), before, thinning=max(-quality, 0)
            )
            if stream.size <= max_bytes:
                payload, history = stream.finish(), written
                break
            quality -= 1 + int(4 * np.log2(stream.size / max(max_bytes, 1)))
        rate.spend(8 * len(payload), predicted[max(quality, 0)], bitrate)
        return payload, history

    def _analyse(self, frame: np.ndarray, bitrate: int, before: History) -> list[Analysed]:
        rows = np.ascontiguousarray(frame.T)
        loudness, kbps = self._loudness.follow(rows), bitrate / 1000 / len(rows)
        groups = []
        for number, channels in enumerate(self._groups):
            left, earlier = self._overlaps[number], before.groups.get(number)
            sound = blocks.sound_features(rows[channels], loudness, self._geometry)
            situation = blocks.situation_features(
                left, earlier.header.split if earlier else None, kbps
            )
            costs = self._networks[0].predict_block_costs(np.concatenate((sound, situation)), left)
            split, right = divmod(int(costs.argmin()), costs.shape[1])
            groups.append(analyse(rows[channels], left, right, split, loudness, self._geometry))
            self._overlaps[number] = right
        return groups

    def _predict_bits(self, groups: list[Analysed]) -> np.ndarray:
        """What the hop would cost at each quality."""
        bits = np.zeros(QUALITIES)
        for group in groups:
            if group.header.gains:
                edges, conditions = self._geometry.band_edges, group.header.conditions(0)
                features = context.rate_features(group.coefficients, edges, conditions)
                knots = self._networks[0].predict_rate(features)
                bits += np.exp2(knots @ _KNOTS_TO_QUALITIES).sum(axis=0) + _HEADER_BITS
        return np.maximum.accumulate(bits)

    def _write(
        self,
        stream: Bitstream,
        groups: list[Analysed],
        quality: int,
        before: History,
        thinning: int,
    ) -> History:
        """`thinning` widens the dead zone, for a hop too costly even at the lowest quality."""
        history = History(stream.near(quality, before.quality, FIELD_BITS))
        for number, group in enumerate(groups):
            header, earlier = group.header, before.groups.get(number)
            code_header(stream, header, header.angles is not None, self._geometry, earlier)
            if not header.gains:
                continue
            networks = self._networks[header.split]
            walk = GroupWalk(stream, networks, header, quality, earlier)
            values = networks.encode_envelope(group.energies, walk.conditions, quality)
            cells = walk.envelope(_signed_floor(np.abs(values) + 0.5, values, MAX_LATENT))
            symbols = self._quantise(group, cells, thinning)
            history.groups[number] = walk.residual(symbols)
        return history

    def _quantise(self, group: Analysed, cells: np.ndarray, thinning: int) -> np.ndarray:
        split = group.header.split
        tiling = self._geometry.tilings[split]
        sizes = np.abs(group.coefficients) / context.steps_of(cells, tiling)
        magnitudes = sizes + (0.5 - (1.5**thinning - 1))
        for own_cells, own_sizes, own in zip(cells, sizes, magnitudes, strict=True):
            seen, rows = context.distinct_surroundings(
                own_cells, tiling.cell, own_sizes, tiling.around, 1, NEVER_SENT
            )
            own -= self._networks[split].predict_rounding(seen)[rows]
        return _signed_floor(magnitudes, group.coefficients, MAX_MAGNITUDE)


@njit(cache=True)
def _signed_floor(magnitudes: np.ndarray, signs: np.ndarray, limit: int) -> np.ndarray:
    symbols = np.empty(magnitudes.shape, np.int64)
    for row in range(len(symbols)):
        for i in range(magnitudes.shape[1]):
            size = int(min(magnitudes[row, i], limit)) if magnitudes[row, i] > 0 else 0
            symbols[row, i] = -size if signs[row, i] < 0 else size
    return symbols
