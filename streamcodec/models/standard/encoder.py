"""Encoding a hop of each stream with a model of the standard design."""

import itertools

import numpy as np

from streamcodec.entropy.trellis import PRICE
from streamcodec.models.base import State, put, take
from streamcodec.models.standard import blocks, rate
from streamcodec.models.standard.analysis import Analysed, analyse, follow_loudness
from streamcodec.models.standard.bitstream import Bitstream, Tables, Targets
from streamcodec.models.standard.compiled import CompiledNetworks
from streamcodec.models.standard.context import OCTAVE
from streamcodec.models.standard.header import HEADER, groups_of, rows_of
from streamcodec.models.standard.network import MAX_LATENT
from streamcodec.models.standard.syntax import Walk, forget, no_history
from streamcodec.models.standard.synthesis import plain_values

_MAX_THINNING = 24


class StandardEncoder:
    def __init__(
        self, networks: CompiledNetworks, tables: Tables, sample_rate: int, channels: int
    ) -> None:
        self._networks = networks
        self._tables = tables
        self._geometry = networks.geometry
        self._channels = channels
        self._groups, self._width = groups_of(channels)
        self._hop_s = self._geometry.hop / sample_rate

    def start(self, streams: int) -> State:
        return no_history(streams, self._channels, self._geometry) | {
            "overlaps": np.zeros((streams, self._groups), np.int64),
            "last_overlaps": np.zeros((streams, self._groups), np.int64),
            "loudness": np.zeros((streams, 2)),
            "rate": np.zeros(streams, rate.RATE_STATE),
            "copy_rate": np.zeros(streams, rate.RATE_STATE),
        }

    def encode(
        self, state: State, frames: np.ndarray, bitrates: np.ndarray, fresh: np.ndarray
    ) -> list[bytes]:
        forget(state, fresh)
        before = state["headers"].ravel()
        follow_loudness(frames, state["loudness"], self._hop_s)
        loudness, groups = state["loudness"][:, 0].repeat(self._groups), self._grouped(frames)
        self._headers = self._choose_blocks(state, groups, loudness, bitrates)
        self._analysed = analyse(groups, self._headers, before, loudness, self._geometry)
        rows = rows_of(self._headers, before, self._width)
        knots = self._networks.rate_knots(self._analysed.features, rows)
        self._predicted = rate.predicted_bits(
            knots, rows.gain.reshape(self._width, -1), len(frames)
        )
        return self._fit(state, state["rate"], bitrates)

    def fork(self, state: State, frames: np.ndarray, starts: np.ndarray, bitrate: int) -> State:
        """Each run settles its own bits, and ends on the overlap that the next one expects."""
        runs = take(state, np.zeros(len(starts), np.int64))
        loudness = state["loudness"].copy()
        for run, (start, end) in enumerate(itertools.pairwise(starts), 1):
            for frame in frames[start:end]:
                follow_loudness(frame[None].copy(), loudness, self._hop_s)
            runs["loudness"][run] = loudness[0]
        if len(starts) > 1:
            edges, levels = (
                self.start(len(starts) - 1),
                runs["loudness"][1:, 0].repeat(self._groups),
            )
            groups = self._grouped(np.ascontiguousarray(frames[starts[1:] - 1]))
            self._choose_blocks(edges, groups, levels, np.full(len(starts) - 1, bitrate))
            runs["overlaps"][1:] = runs["last_overlaps"][:-1] = edges["overlaps"]
            rate.fork(runs["rate"], np.diff(starts))
        return runs

    def copy(self, state: State, bitrates: np.ndarray) -> list[bytes]:
        """It has the same overlaps, so its aliasing cancels against the neighbouring hops'."""
        history = no_history(len(bitrates), self._channels, self._geometry)
        return self._fit(history, state["copy_rate"], bitrates)

    def _grouped(self, frames: np.ndarray) -> np.ndarray:
        if self._channels < self._groups * self._width:
            frames = np.concatenate((frames, 0 * frames[:, :1]), axis=1)
        return frames.reshape(-1, self._width, frames.shape[2])

    def _choose_blocks(
        self, state: State, groups: np.ndarray, loudness: np.ndarray, bitrates: np.ndarray
    ) -> np.ndarray:
        headers, overlaps = np.zeros(len(groups), HEADER), state["overlaps"].ravel()
        headers["left"] = overlaps
        features = blocks.sound_features(groups, loudness, self._geometry)
        kbps = (bitrates / (1000 * self._channels)).repeat(self._groups)
        blocks.add_situation(features, headers, state["headers"].ravel(), kbps)
        costs = self._networks.block_costs(features, overlaps)
        if (ending := state["rate"]["hops_left"] == 1).any():
            others = np.arange(costs.shape[2]) != state["last_overlaps"].reshape(-1, 1, 1)
            costs = np.where(others & ending.repeat(self._groups)[:, None, None], np.inf, costs)
        best = costs.reshape(len(costs), -1).argmin(axis=1)
        headers["split"], headers["right"] = np.divmod(best, costs.shape[2])
        overlaps[:] = headers["right"]
        return headers

    def _fit(self, history: State, rate_state: np.ndarray, bitrates: np.ndarray) -> list[bytes]:
        """Streams whose hop comes out too large try again at a lower quality."""
        qualities, max_bytes = rate.choose(rate_state, self._predicted, bitrates, self._hop_s)
        payloads, spent = [b""] * len(bitrates), np.zeros(len(bitrates), np.int64)
        streams, headers, analysed = np.arange(len(bitrates)), self._headers, self._analysed
        before = history
        while True:
            bits = Bitstream.writer(self._tables, max_bytes[streams])
            written = self._write(bits, headers.copy(), analysed, qualities[streams], before)
            sizes, fits = bits.finish()
            spent[streams] = sizes * fits
            for place, stream in enumerate(streams.tolist()):
                payloads[stream] = bits.payload(place, spent[stream])
            if fits.all() and before is history:
                history.update(written)
                break
            put(history, streams[fits], take(written, fits))
            excess = np.log2(sizes[~fits] / max_bytes[streams[~fits]].clip(min=1))
            qualities[streams[~fits]] -= 1 + (4 * excess).astype(np.int64)
            forget(history, streams[qualities[streams] < -_MAX_THINNING])
            if not len(streams := streams[~fits & (qualities[streams] >= -_MAX_THINNING)]):
                break
            headers, analysed = self._of_streams(streams)
            before = take(history, streams)
        rate.spend(rate_state, spent, self._predicted, qualities, bitrates, self._hop_s)
        return payloads

    def _of_streams(self, streams: np.ndarray) -> tuple[np.ndarray, Analysed]:
        every = np.arange(len(self._analysed.energies)).reshape(self._width, -1, self._groups)
        rows = every[:, streams].reshape(self._width, -1)
        return self._headers[rows[0]], Analysed(*(x[rows.ravel()] for x in self._analysed))

    def _write(
        self,
        bits: Bitstream,
        headers: np.ndarray,
        analysed: Analysed,
        qualities: np.ndarray,
        before: State,
    ) -> State:
        """A quality below 0 raises the price of a bit, for a hop too costly even at the lowest."""
        qualities = qualities.repeat(self._groups)
        headers["quality"] = np.maximum(qualities, 0)
        prices = PRICE * np.exp2(headers["quality"] - qualities)
        walk = Walk(bits, self._networks, headers, before)
        values = self._networks.encode(analysed.energies, analysed.features, walk.rows)
        # fmax drops the NaN that a damaged model's float weights can give.
        walk.envelope(np.fmin(np.fmax(values, -MAX_LATENT), MAX_LATENT))
        for coefficients in analysed.coefficients.reshape(self._width, len(headers), -1):
            fine = walk.next_channel().fine
            if len(walk.channels) == 2:
                first = walk.channels[0]
                coefficients = coefficients - fine.coupling * plain_values(
                    np, first.fine, first.halves
                )
            in_steps = coefficients * np.exp2(fine.step / -OCTAVE)
            walk.residual(Targets(in_steps, self._networks.weights["encoder.costs"], prices))
        return walk.history
