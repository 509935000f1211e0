"""Decoding a hop of each stream with a model of the standard design."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from streamcodec.models.base import State
from streamcodec.models.standard import synthesis
from streamcodec.models.standard.bitstream import Bitstream, Tables
from streamcodec.models.standard.compiled import CompiledNetworks
from streamcodec.models.standard.header import HEADER, groups_of, scale_of
from streamcodec.models.standard.syntax import Walk, forget, no_history
from streamcodec.models.standard.synthesis import NOISE_FRAMES

_FADE_DB_PER_S = 120
_NOISE_APART = NOISE_FRAMES // 4  # between groups
_MAX_RMS = 2.5  # of normalised coefficients, which were under 1.5 before quantisation


class StandardDecoder:
    def __init__(
        self, networks: CompiledNetworks, tables: Tables, sample_rate: int, channels: int
    ) -> None:
        self._networks = networks
        self._tables = tables
        self._geometry = networks.geometry
        self._channels = channels
        self._groups, self._width = groups_of(channels)
        self._fade = 10 ** (-_FADE_DB_PER_S * self._geometry.hop / sample_rate / 20)
        self._apart = _NOISE_APART * np.arange(self._groups)

    def start(self, streams: int) -> State:
        shape = streams, self._groups, self._width, self._geometry.hop
        return no_history(streams, self._channels, self._geometry) | {
            "spectra": np.zeros(shape, np.float32),
            "played": np.zeros(shape[:2], HEADER),
        }

    def decode(
        self, state: State, payloads: Sequence[bytes | None], fresh: np.ndarray, hops: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        geometry, noise = self._geometry, self._networks.weights["decoder.noise"]
        starts = (hops[:, None] * geometry.hop + self._apart).ravel()
        decoded = np.array([payload is not None for payload in payloads])
        spectra = state["spectra"].reshape(len(starts), self._width, -1)
        played = state["played"].ravel()
        if decoded.any():
            walk, sound = self.read(state, [payload or b"" for payload in payloads], fresh)
            decoded &= sound
            headers = state["headers"].ravel()
            fills = synthesis.noise_under(noise, starts, headers, self._width, geometry.transform)
            for number, values in enumerate(self._reconstruct(walk, fills)):
                _keep(spectra, played, number, values, headers, decoded)
        _conceal(spectra, played, decoded, noise, starts, self._fade)
        frames = synthesis.to_frames(spectra, played, geometry.transform, geometry.band_edges)
        return frames.reshape(len(hops), -1, 2 * geometry.hop)[:, : self._channels], decoded

    def read(
        self, state: State, payloads: Sequence[bytes], fresh: np.ndarray
    ) -> tuple[Walk, np.ndarray]:
        """All that the payloads say, which is the same on every machine, and which were sound."""
        forget(state, fresh)
        bits, groups = Bitstream.reader(self._tables, payloads), len(payloads) * self._groups
        walk = Walk(bits, self._networks, np.zeros(groups, HEADER), state)
        walk.envelope(np.zeros((self._width * groups, self._geometry.latents), np.float32))
        for _ in range(self._width):
            walk.next_channel()
            walk.residual()
        state.update(walk.history)
        return walk, bits.finish()[1]

    def _reconstruct(self, walk: Walk, fills: np.ndarray) -> list[np.ndarray]:
        values: list[np.ndarray] = []
        by_channel = fills.reshape(self._width, len(walk.split), -1)
        for (cells, fine, opened, planes, halves), fill in zip(
            walk.channels, by_channel, strict=True
        ):
            refined = self._networks.reconstruct(cells, planes, opened, walk.split, halves, fill)
            values.append(synthesis.own_values(np, fine, opened, refined, fill))
        if self._width == 2:
            first, second = walk.channels
            plain = synthesis.plain_values(np, first.fine, first.halves)
            values[1] += synthesis.coupled_values(np, second.fine, second.opened, plain, values[0])
        return values


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _keep(
    spectra: np.ndarray,
    played: np.ndarray,
    channel: int,
    values: np.ndarray,
    headers: np.ndarray,
    decoded: np.ndarray,
) -> None:
    """Brings one channel of the decoded streams to its true level, which its gain limits."""
    for group in range(len(spectra)):
        if decoded[group * len(decoded) // len(spectra)]:
            played[group], gain, power = headers[group], headers[group]["gains"][channel], 0.0
            for i in range(values.shape[1]):
                power += np.float64(values[group, i]) ** 2
            excess = max(np.sqrt(power / values.shape[1]) / _MAX_RMS, 1)
            scale = np.float32((gain > 0) * scale_of(gain) / excess)
            for i in range(values.shape[1]):
                spectra[group, channel, i] = values[group, i] * scale if power < np.inf else 0


@njit(cache=True, nogil=True)
def _conceal(
    spectra: np.ndarray,
    played: np.ndarray,
    decoded: np.ndarray,
    noise: np.ndarray,
    starts: np.ndarray,
    fade: float,
) -> None:
    """The other streams get their last spectrum again with random signs, fading."""
    for group in range(len(spectra)):
        if not decoded[group * len(decoded) // len(spectra)]:
            played[group]["left"] = played[group]["right"]
            for channel, i in np.ndindex(spectra.shape[1:]):
                sign = noise[channel, (starts[group] + i) % NOISE_FRAMES]
                spectra[group, channel, i] *= fade if sign > 0 else -fade
