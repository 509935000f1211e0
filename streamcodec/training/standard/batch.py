"""Segments laid out as rows of channel-hops, sorted by split, and the way back to audio."""

import functools
from collections.abc import Sequence

import numpy as np
import torch

from streamcodec.dsp import mdct
from streamcodec.models.standard import context, stereo
from streamcodec.models.standard.analysis import Analysed
from streamcodec.models.standard.context import OCTAVE, Coded
from streamcodec.models.standard.geometry import Geometry
from streamcodec.models.standard.synthesis import noise_under, to_frames
from streamcodec.training.linear import apply_linear
from streamcodec.training.standard.segments import MARGIN_FRAMES, Segment

Tensor = torch.Tensor


class Batch:
    def __init__(
        self,
        segments: Sequence[Segment],
        qualities: Sequence[int],
        chained: Sequence[bool],
        geometry: Geometry,
        device: torch.device,
    ) -> None:
        self.geometry = geometry
        self._segments = segments
        self._device = device
        keys = sorted(
            (hop.header.split, s, h, c)
            for s, segment in enumerate(segments)
            for h, hop in enumerate(segment.hops)
            for c in range(len(segment.audio))
        )
        self._keys = [key[1:] for key in keys]
        self._row = row = {key: index for index, key in enumerate(self._keys)}
        hops = [(segments[s].hops[h], qualities[s], c) for s, h, c in self._keys]
        self.counts = np.bincount(
            [key[0] for key in keys], minlength=len(geometry.tilings)
        ).tolist()
        self._splits = [key[0] for key in keys]
        self.tilings = [geometry.tilings[key[0]] for key in keys]
        self.coefficients = self.tensor(np.stack([hop.coefficients[c] for hop, _, c in hops]))
        self.energies = self.tensor(np.stack([hop.energies[c] for hop, _, c in hops]))
        self.conditions = self.tensor(np.stack([hop.header.conditions(q)[c] for hop, q, c in hops]))
        self.quality = self.tensor(np.array([q for _, q, _ in hops]))
        self.segment = self.tensor(np.array([s for s, _, _ in self._keys]))
        self._gains = [hop.header.gains[c] for hop, _, c in hops]
        self._cell = self.tensor(np.stack([tiling.cell for tiling in self.tilings]))
        self._partner = self.tensor(
            np.array([row.get((s, h, 1 - c), -1) for s, h, c in self._keys])
        )
        self._first = [row.get((s, h, c - 1)) for s, h, c in self._keys]
        self._previous = [row.get((s, h - 1, c)) if chained[s] else None for s, h, c in self._keys]
        self.fresh = self.tensor(np.array([index is None for index in self._previous]))
        self.audio = self.tensor(np.concatenate([segment.audio for segment in segments]))
        widths = [len(segment.audio) for segment in segments]
        self.audio_segment = self.tensor(np.repeat(np.arange(len(segments)), widths))

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def of_partners(self, rows: Tensor) -> Tensor:
        """The other channel's rows; zeros for a single channel."""
        return rows[self._partner] * (self._partner >= 0)[:, None, None]

    def by_coefficient(self, cells: Tensor) -> Tensor:
        return cells.gather(1, self._cell[..., None].expand(-1, -1, cells.shape[2]))

    def coded(self, latents: Tensor, magnitudes: Tensor, steps: Tensor) -> list[Coded]:
        """Each row as a streaming coder would remember it."""
        latent_rows, step_rows = latents.long().cpu().numpy(), steps.cpu().numpy()
        seen = [context.magnitudes_of(row) for row in magnitudes.long().cpu().numpy()]
        return [
            Coded(
                self._splits[row],
                quality,
                gain,
                latent_rows[row],
                seen[row],
                None if previous is None else seen[previous],
                step_rows[row][tiling.cell] + OCTAVE * gain,
            )
            for row, (tiling, quality, gain, previous) in enumerate(
                zip(self.tilings, self.quality.tolist(), self._gains, self._previous, strict=True)
            )
        ]

    def references(self, coded: Sequence[Coded]) -> list[tuple[Coded | None, Coded | None]]:
        """Each row's previous hop and first channel, where it may lean on them."""
        return [
            (None if previous is None else coded[previous], None if first is None else coded[first])
            for previous, first in zip(self._previous, self._first, strict=True)
        ]

    def noise(self, loop: np.ndarray, start: int) -> Tensor:
        """What a decoder would fill each row with."""
        rows = np.zeros(self.coefficients.shape, np.float32)
        for analysed, indices, _, (_, frames) in self._places:
            rows[indices] = noise_under(loop, start + frames.start, analysed.header, self.geometry)
        return self.tensor(rows)

    def to_audio(self, decoded: Tensor) -> Tensor:
        """The segments' audio with the coding error of `decoded` added to it."""
        return self.audio + apply_linear(
            decoded - self.coefficients, self._synthesise, self._analyse
        )

    @functools.cached_property
    def _places(self) -> list[tuple[Analysed, list[int], np.ndarray, tuple[slice, slice]]]:
        """For each hop: its rows, their scales, and where its frame lies in the audio."""
        hop, places, top = self.geometry.hop, [], 0
        for s, segment in enumerate(self._segments):
            channels = len(segment.audio)
            for h, analysed in enumerate(segment.hops):
                start = MARGIN_FRAMES - hop // 2 + h * hop
                where = slice(top, top + channels), slice(start, start + 2 * hop)
                rows = [self._row[s, h, c] for c in range(channels)]
                places.append((analysed, rows, analysed.header.scales / segment.loudness, where))
            top += channels
        return places

    def _synthesise(self, rows: np.ndarray) -> np.ndarray:
        audio = np.zeros(self.audio.shape, np.float32)
        for analysed, indices, scales, where in self._places:
            audio[where] += to_frames(rows[indices] * scales, analysed.header, self.geometry)
        return audio

    def _analyse(self, audio: np.ndarray) -> np.ndarray:
        geometry = self.geometry
        rows = np.zeros(self.coefficients.shape, np.float32)
        for analysed, indices, scales, where in self._places:
            header = analysed.header
            overlaps = geometry.overlaps[header.left], geometry.overlaps[header.right]
            part = mdct.analyse(audio[where], *overlaps, geometry.tilings[header.split].blocks)
            if header.angles is not None:
                part = stereo.rotate(part, header.angles, geometry.band_edges, 1)
            rows[indices] = part * scales
        return rows
