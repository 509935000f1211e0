"""A variant of the thesis's codec that takes whole clips: trainable, and with its bytes counted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import scipy.signal
import torch
from torch import nn

from streamcodec.dsp.framing import add_all, all_frames
from streamcodec.dsp.transform import dct4
from streamcodec.entropy.huffman import code_lengths
from streamcodec.measure import RATE
from streamcodec.measure.roundtrip import RoundTrip
from streamcodec.models.catalogue import SHIPPED
from streamcodec.models.store import read_model
from streamcodec.models.thesis import payload
from streamcodec.models.thesis.model import plain_stages
from streamcodec.models.thesis.network import FRAME, STAGES, WIDTH, Stage, sample
from streamcodec.training.experiments.variants import Size, Variant
from streamcodec.training.thesis import losses
from streamcodec.training.thesis.epoch import Epoch
from streamcodec.training.thesis.recipes import RECIPES

_LEARNING_RATE = 2e-3
_SLOPE = 10.0  # about where the shipped models' annealing ends
_PRIMER_RATE = 1e-2
_PRIMER_EPOCHS = 5
_TABLE_STRIDE = 8
_QUIETEST = 0.1  # of the usual norm. Quieter frames count as if they were this loud.
_MEAN_BYTES = 2  # a float16

_Steps = Iterator[tuple[float, torch.Tensor]]
"""The learning rate and the loss of each step."""


@dataclass(frozen=True)
class _Coded:
    bits: torch.Tensor
    norms: torch.Tensor
    spectra: torch.Tensor


class _VariantStage(Stage):
    def __init__(self, variant: Variant, width: int, usual_norm: float) -> None:
        super().__init__(width)
        self._variant = variant
        self.usual_norm = usual_norm
        if not variant.batch_norm:
            kept = (layer for layer in self.encoder if not isinstance(layer, nn.BatchNorm1d))
            self.encoder = nn.Sequential(*kept)

    def normalise(self, spectra: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The network's input, and the (batch, 1) norms and means that restore `spectra`."""
        means = spectra.mean(1, keepdim=True).half().float() * self._variant.subtract_mean
        norms = (spectra - means).norm(dim=1, keepdim=True)
        if not self._variant.unit_norm:
            norms = torch.full_like(norms, self.usual_norm)
        return (spectra - means) / norms.clamp(min=1e-12), norms, means

    def code(self, spectra: torch.Tensor, slope: float, generator: torch.Generator) -> _Coded:
        shapes, norms, means = self.normalise(spectra)
        bits = sample(self.analyse(shapes), slope, generator, self._variant.dither)
        return _Coded(bits, norms[:, 0], self.synthesise(bits) * norms + means)


class VariantCodec:
    """It has no stages at first. Each call of `train_stage` or `borrow_stage` adds one."""

    def __init__(self, variant: Variant, size: Size, seed: int) -> None:
        self._variant = variant
        self.hop = variant.frame // 2
        self._size = size
        self._seed = seed
        self._generator = torch.Generator()
        window = scipy.signal.get_window(variant.window, variant.frame)
        self._window = (window / (2 * window.mean())).astype(np.float32)  # overlaps sum to one
        self._stages: list[_VariantStage] = []
        self._tables: list[np.ndarray] = []

    def train_stage(self, audio: np.ndarray) -> list[float]:
        """Learns to code what is left of `audio`, (frames, 2048). Returns each step's loss."""
        self._generator.manual_seed(self._seed)
        spectra = self._spectra(audio.reshape(-1, self._variant.frame))
        for earlier in self._stages:
            spectra = spectra - self._code_all(earlier, spectra).spectra
        stage = self._new_stage(self._size.width, float(spectra.norm(dim=1).median()))
        optimiser = torch.optim.Adam(stage.parameters(), betas=(0.9, 0.99), fused=True)
        history = []
        for rate, loss in chain(self._priming(stage, spectra), self._finishing(stage, spectra)):
            optimiser.param_groups[0]["lr"] = rate
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(stage.parameters(), 1.0)
            optimiser.step()
            history.append(loss.item())
        self._stages.append(stage.eval())
        bits = self._code_all(stage, spectra[::_TABLE_STRIDE]).bits
        counts = np.bincount(payload.to_symbols(bits.transpose(1, 2)), minlength=256)
        self._tables.append(code_lengths(counts + 1))
        return history

    def borrow_stage(self, model: str) -> None:
        """Takes a shipped model's next stage as it is, with no training for the variant."""
        self._generator.manual_seed(self._seed)
        _, tensors = read_model(SHIPPED[model])
        depth = len(self._stages)
        stage = self._new_stage(WIDTH, usual_norm=1)
        stage.load_state_dict(plain_stages(tensors)[depth].state_dict())
        self._stages.append(stage.eval())
        self._tables.append(tensors["tables"][depth].numpy())

    def round_trip(self, audio: np.ndarray) -> RoundTrip:
        """Mono (samples, 1) audio through the stages so far, packed as the shipped models are."""
        hop = self.hop
        padded = np.pad(audio, ((0, -len(audio) % hop + hop), (0, 0)))
        spectra = self._spectra(all_frames(padded[:, 0].astype(np.float32), hop))
        decoded = torch.zeros_like(spectra)
        codes = []
        for stage in self._stages:
            coded = self._code_all(stage, spectra - decoded)
            decoded += coded.spectra
            codes.append(
                [
                    payload.StageCode(payload.quantise_norm(norm), payload.to_symbols(bits.T))
                    for norm, bits in zip(coded.norms.tolist(), coded.bits, strict=True)
                ]
            )
        tables = np.stack(self._tables)
        size = sum(len(payload.pack(list(frame), tables)) for frame in zip(*codes, strict=True))
        size += _MEAN_BYTES * self._variant.subtract_mean * len(self._stages) * len(spectra)
        output = add_all(dct4(decoded.numpy()))[:, None]
        return RoundTrip(output[hop:][: len(audio)], 8 * size * RATE / len(audio) / 1000)

    def _spectra(self, frames: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(dct4(frames * self._window))

    def _new_stage(self, width: int, usual_norm: float) -> _VariantStage:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(len(STAGES) * self._seed + len(self._stages))
            return _VariantStage(self._variant, width, usual_norm)

    def _priming(self, stage: _VariantStage, spectra: torch.Tensor) -> _Steps:
        """As for the shipped models: without it, a stage this small learns next to nothing."""
        recipe = replace(
            RECIPES["thesis-high"],
            primer_epochs=_PRIMER_EPOCHS,
            crop_steps_per_epoch=self._size.primer_steps // _PRIMER_EPOCHS,
            primer_learning_rate=_PRIMER_RATE,
        )
        shapes, _, _ = stage.normalise(spectra)
        for index in range(_PRIMER_EPOCHS):
            epoch = Epoch(
                recipe, getattr(recipe, STAGES[len(self._stages)]), index, self._generator
            )
            for loss in epoch.losses(stage, shapes[index::_PRIMER_EPOCHS], RATE):
                yield epoch.learning_rate, loss

    def _finishing(self, stage: _VariantStage, spectra: torch.Tensor) -> _Steps:
        """The thesis's own training: whole frames, straight-through gradients, four losses."""
        size, weights = self._size, self._variant.stages[len(self._stages)]
        batch = size.batch * FRAME // self._variant.frame
        stage.eval()  # batch norm keeps the statistics of priming
        for step in range(size.steps):
            done = step / size.steps
            target = spectra[torch.randint(len(spectra), (batch,), generator=self._generator)]
            coded = stage.code(target, _SLOPE, self._generator)
            norms = target.norm(dim=1, keepdim=True).clamp(min=stage.usual_norm * _QUIETEST)
            norms *= (FRAME / self._variant.frame) ** 0.5  # one power a sample, whatever the frame
            loss = losses.total(target / norms, coded.spectra / norms, coded.bits, weights, RATE)
            yield _LEARNING_RATE * (1 - done), loss

    @torch.no_grad()
    def _code_all(self, stage: _VariantStage, spectra: torch.Tensor) -> _Coded:
        batches = spectra.split(4 * FRAME // self._variant.frame)
        parts = [stage.code(batch, _SLOPE, self._generator) for batch in batches]
        return _Coded(
            torch.cat([part.bits.round() for part in parts]),
            torch.cat([part.norms for part in parts]),
            torch.cat([part.spectra for part in parts]),
        )
