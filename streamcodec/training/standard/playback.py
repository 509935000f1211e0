"""A batch's coding errors as audio, differentiably, through matrices taken from the real MDCT."""

import numpy as np
import torch

from streamcodec.dsp import mdct
from streamcodec.models.standard.geometry import Geometry
from streamcodec.models.standard.stereo import REGION_BANDS
from streamcodec.training.standard.batch import Batch
from streamcodec.training.standard.segments import MARGIN_FRAMES

Tensor = torch.Tensor


class Playback:
    def __init__(self, geometry: Geometry, device: torch.device) -> None:
        hop, half = geometry.hop, geometry.hop // 2
        plan = mdct.plan_for(hop, (*geometry.overlaps, mdct.NO_OVERLAP), geometry.splits)

        def frames(overlap: int, split: int) -> Tensor:
            units = np.eye(hop, dtype=np.float32)
            rows = [mdct.synthesise(unit, overlap, overlap, split, plan) for unit in units]
            return torch.from_numpy(np.stack(rows))

        none, splits = len(geometry.overlaps), range(len(geometry.splits))
        blocks = [frames(none, split)[:, half:-half] for split in splits]
        unfoldings = [blocks[0].T @ frames(overlap, 0) for overlap in range(none)]
        self._blocks = torch.stack(blocks).to(device)
        self._edges = torch.stack([torch.cat((u[half:, hop:], u[:half, :hop])) for u in unfoldings])
        self._edges = self._edges.to(device)
        self._region = torch.tensor(np.searchsorted(REGION_BANDS, geometry.band, "right") - 1)
        self._region = self._region.to(device)

    def audio(self, batch: Batch, decoded: Tensor) -> Tensor:
        """(codings, rows, hop) -> (codings, channels, samples): the audio with the error added."""
        codings, rows, hop = decoded.shape
        picks, seconds = batch.segments.picks, rows - batch.firsts
        errors = (decoded - batch.analysed.coefficients) * batch.scales[:, None]
        singles, first, second = errors.split((batch.firsts - seconds, seconds, seconds), dim=1)
        turns = batch.segments.turns.flatten(0, 1)[-seconds:, self._region]
        cos, sin = turns.cos(), turns.sin()
        errors = torch.cat((singles, cos * first - sin * second, sin * first + cos * second), dim=1)

        picks = torch.cat((picks, picks[-seconds // picks.shape[1] :])).cpu()
        folded = _by_kind(errors, picks[..., 2], self._blocks).view(codings, len(picks), -1)
        edges = torch.constant_pad_nd(folded, (hop // 2, hop // 2)).view(codings, -1, hop)
        overlaps = torch.cat((picks[..., 0], picks[:, -1:, 1]), dim=1)
        samples = _by_kind(edges, overlaps, self._edges).view(codings, len(picks), -1)
        return batch.audio + torch.constant_pad_nd(samples, (MARGIN_FRAMES - hop // 2,) * 2)


def _by_kind(x: Tensor, kinds: Tensor, matrices: Tensor) -> Tensor:
    """Each of (codings, rows, n) times the matrix of its row's kind."""
    order, counts = kinds.ravel().argsort(), kinds.ravel().bincount(minlength=len(matrices))
    parts = x.index_select(1, order.to(x.device)).split(counts.tolist(), dim=1)
    products = [part.contiguous() @ m for part, m in zip(parts, matrices, strict=True)]
    return torch.cat(products, dim=1).index_select(1, order.argsort().to(x.device))
