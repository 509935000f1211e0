"""Batches of clips, analysed as a stream's encoder would. Workers make them, on the CPU.

A batch has single channels, then the pairs' first channels, then their second ones. Its rows are
each channel's hops in turn. A segment is a single channel or a pair.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from streamcodec.models.standard import stereo
from streamcodec.models.standard.analysis import Analysed, analyse
from streamcodec.models.standard.blocks import add_situation
from streamcodec.models.standard.fields import field_values
from streamcodec.models.standard.geometry import Array, geometry_of
from streamcodec.models.standard.header import HEADER, QUALITIES, UNIT_GAIN, Rows, rows_of
from streamcodec.models.standard.synthesis import NOISE_FRAMES, noise_under
from streamcodec.models.standard.tensors import TensorNetworks
from streamcodec.training.data import Excerpts
from streamcodec.training.standard.choices import Chooser
from streamcodec.training.standard.parameters import between_knots
from streamcodec.training.standard.recipes import Recipe
from streamcodec.training.standard.segments import CLIPS_PER_EXCERPT, ClipPool, frames_of

STEERING = ("blocks", "rate", "decoder.noise", "encoder.floor")
"""The weights that making a batch needs."""
_CHAINED_SHARE = 0.35
_MID_SIDE = np.array([[1, 1], [-1, 1]], np.float32) / 2  # a rotation onto the centre, 3 dB down


class Segments(NamedTuple):
    """By segment and hop."""

    features: Array
    """What the blocks were chosen by."""
    picks: Array
    """Left overlap, right overlap and split."""
    turns: Array
    """By region, the rotation against the channels as they are heard, in radians."""
    fields: Array
    twin: Array
    """By segment: the earlier one whose audio it repeats under other blocks, or -1."""


class Batch(NamedTuple):
    audio: Array
    """(channels, samples) as they are heard, divided by their loudness."""
    analysed: Analysed
    rows: Rows
    chained: Array
    """By row: whether it may lean on the row before."""
    scales: Array
    """By row: from its coefficients to `audio`."""
    fill: Array
    segments: Segments

    @property
    def firsts(self) -> int:
        """How many rows are not of a pair's second channel."""
        return int(self.segments.picks.shape[0] * self.segments.picks.shape[1])

    @property
    def pairs(self) -> tuple[slice, slice]:
        """The rows of the pairs' first and second channels."""
        return slice(2 * self.firsts - len(self.fill), self.firsts), slice(self.firsts, None)

    def on_seconds(self, x: torch.Tensor) -> torch.Tensor:
        """(..., second channels' rows, n) -> all rows, with zeros for the others."""
        return torch.constant_pad_nd(x, (0, 0, self.firsts, 0))

    def before(self, x: torch.Tensor) -> torch.Tensor:
        """For each row, that of the hop that it may lean on, or zeros."""
        return x.roll(1, 0) * self.chained.view(-1, *[1] * (x.dim() - 1))

    def to(self, device: torch.device) -> "Batch":
        return _map(lambda x: torch.as_tensor(x).to(device, non_blocking=True), self)


class Batches(torch.utils.data.IterableDataset):
    """Endless. `steering` has STEERING and "daring", which the trainer updates in place."""

    def __init__(
        self,
        excerpts: Excerpts,
        recipe: Recipe,
        steering: Mapping[str, torch.Tensor],
        seed: list[int],
    ) -> None:
        self._excerpts = excerpts
        self._recipe = recipe
        self._steering = {name: value.share_memory_() for name, value in steering.items()}
        self._seed = seed

    def __iter__(self) -> Iterator[Batch]:
        recipe, worker = self._recipe, torch.utils.data.get_worker_info()
        self._rng = np.random.default_rng([*self._seed, worker.id + 1 if worker else 0])
        self._networks = TensorNetworks(self._steering, geometry_of(recipe.hop), exact=False)
        self._pool = ClipPool(self._excerpts, self._networks.geometry, self._rng)
        self._pool.refresh(recipe.warm_excerpts)
        excerpts = (recipe.mono_clips + recipe.stereo_clips) / (recipe.reuse * CLIPS_PER_EXCERPT)
        while True:
            self._pool.refresh(int(excerpts + self._rng.random()))
            with torch.no_grad():
                singles, pairs = (
                    self._part(1, recipe.mono_clips),
                    self._part(2, recipe.stereo_clips),
                )
            pairs.rows.partner[:] += len(singles.chained)
            pairs.segments.twin[pairs.segments.twin >= 0] += len(singles.audio)
            yield _map(lambda *parts: np.concatenate(parts), singles, pairs)

    def _part(self, width: int, count: int) -> Batch:
        """`count` clips of `width` channels, and then the first few again as twins."""
        rng, recipe, geometry = self._rng, self._recipe, self._networks.geometry
        source = np.r_[:count, : round(count * recipe.twin_share)]
        drawn = self._pool.draw(width, count)
        audio, loudness, sounds = (
            np.array([getattr(clip, name) for clip in drawn])[source]
            for name in ("audio", "loudness", "features")
        )
        limits = np.where(rng.random((count, 1)) < 0.88, recipe.usual_kbps, (5, 300))
        kbps = np.exp(rng.uniform(*np.log(limits).T))[source]
        chained = (rng.random(count) < _CHAINED_SHARE)[source]
        headers, before, analysed = self._analyse(audio, loudness, sounds, kbps, chained, count)
        headers["quality"] = self._qualities(headers, analysed, kbps, count)[source]
        before["quality"][:, 1:] = headers["quality"][:, :-1]
        rows = rows_of(headers.ravel(), before.ravel(), width)

        starts = rng.integers(NOISE_FRAMES, size=(count, 1)) + geometry.hop * np.arange(
            len(headers.T)
        )
        noise = self._steering["decoder.noise"].numpy()
        fill = noise_under(
            noise, starts[source].ravel(), headers.ravel(), width, geometry.transform
        )
        mid_side = (rng.random(count) < recipe.mid_side_share * (width - 1))[source]
        audio /= loudness[:, None, None]
        if width == 2:
            audio[mid_side] = _MID_SIDE @ audio[mid_side]
        scales = np.tile((0.5 ** (mid_side / 2) / loudness).repeat(len(headers.T)), width)
        angles = headers["angles"] - stereo.CENTRE * mid_side[:, None, None]
        segments = Segments(
            sounds[:, 1:],
            np.stack([headers[name] for name in ("left", "right", "split")], axis=2),
            (angles * np.pi / stereo.ANGLES).astype(np.float32),
            np.array([*map(field_values, headers.ravel())]).reshape(*headers.shape, -1),
            np.where(np.arange(len(source)) < count, -1, source),
        )
        return Batch(
            np.concatenate(audio.swapaxes(0, 1)),
            analysed,
            rows,
            np.tile(before["gains"][..., 0].ravel() > 0, width),
            (scales * np.exp2(rows.gain - UNIT_GAIN) * (rows.gain > 0)).astype(np.float32),
            fill,
            segments,
        )

    def _analyse(
        self,
        audio: np.ndarray,
        loudness: np.ndarray,
        sounds: np.ndarray,
        kbps: np.ndarray,
        chained: np.ndarray,
        count: int,
    ) -> tuple[np.ndarray, np.ndarray, Analysed]:
        """(segments, hops) headers, those that they lean on, and the rows. Completes `sounds`."""
        geometry, frames = self._networks.geometry, frames_of(audio, self._recipe.hop)
        daring = float(self._steering["daring"])
        chooser = Chooser(self._networks, len(audio), len(audio) - count, daring, self._rng)
        headers, before = np.zeros((2, len(frames) + 1, len(audio)), HEADER)
        apart = stereo.WORTH_APART * 2 ** self._rng.uniform(-1, 2)
        parts = []
        for number, own in enumerate(headers):  # the first hop only sets the next one's overlap
            own["left"] = headers[number - 1]["right"] if number else 1
            before[number, chained] = headers[number - 1, chained]
            features = sounds[:, number].copy()
            add_situation(features, own, before[number], kbps)
            sounds[:, number] = features
            own["split"], own["right"] = chooser.pick(
                features, own["left"], number % len(frames) == 0
            )
            if number:
                parts.append(
                    analyse(frames[number - 1], own, before[number], loudness, geometry, apart)
                )
        rows = _map(lambda *hops: np.stack(hops, 1).reshape(-1, *hops[0].shape[1:]), *parts)
        return headers[1:].T.copy(), before[1:].T.copy(), rows

    def _qualities(
        self, headers: np.ndarray, analysed: Analysed, kbps: np.ndarray, count: int
    ) -> np.ndarray:
        """(count, hops): about those at which rate control would really run each clip."""
        rng, recipe = self._rng, self._recipe
        rows = rows_of(headers.ravel(), headers.ravel(), len(analysed.features) // headers.size)
        inputs = _map(torch.from_numpy, analysed).features, _map(torch.from_numpy, rows)
        bits = between_knots(self._networks.rate_knots(*inputs)).exp2().numpy()
        bits = bits.reshape(-1, *headers.shape, QUALITIES).mean(axis=(0, 2))
        quality = (bits * 48 / recipe.hop < kbps[:, None]).sum(axis=1)[:count]
        quality = np.where(rng.random(count) < 0.05, rng.integers(QUALITIES, size=count), quality)
        # Quiet passages are coded at the quality of their surroundings, not at any price.
        usual = kbps[:count] <= recipe.usual_kbps[1]
        quality = np.minimum(
            quality, np.where(usual, rng.integers(16, QUALITIES, count), QUALITIES)
        )
        wander = rng.choice([-1, 0, 1], (count, headers.shape[1]), p=[0.06, 0.88, 0.06])
        return (quality[:, None] + wander.cumsum(axis=1).clip(-1, 1)).clip(0, QUALITIES - 1)


def _map(function: Any, *trees: Any) -> Any:
    """Over the arrays of like, nested named tuples."""
    if not isinstance(trees[0], tuple):
        return function(*trees)
    return type(trees[0])(*(_map(function, *parts) for parts in zip(*trees, strict=True)))
