"""The two-stage schedule: train the main network, then the residual one on what it gets wrong."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from streamcodec.dsp.transform import dct4, hann
from streamcodec.entropy.huffman import code_lengths
from streamcodec.models.base import Tensors
from streamcodec.models.store import save_model
from streamcodec.models.thesis.model import plain_stages
from streamcodec.models.thesis.network import FRAME, STAGES, Stage, threshold
from streamcodec.models.thesis.payload import to_symbols
from streamcodec.training.data import Excerpts
from streamcodec.training.run import History, Run
from streamcodec.training.team import average_gradients, rank
from streamcodec.training.thesis.epoch import Epoch
from streamcodec.training.thesis.recipes import Recipe

_FRAMES_PER_EXCERPT = 2


def train_thesis(
    excerpts: Excerpts,
    recipe: Recipe,
    out: Path,
    device: torch.device,
    start: Tensors | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
) -> History:
    """Trains a model into `out`, from the tensors of another or from nothing.

    The recipe's schedule is stretched over the `minutes` or `epochs`, if either is given. A run of
    so many epochs that was stopped and resumed ends with the same weights.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        chain = plain_stages(start) if start else [Stage() for _ in STAGES]
    stages = nn.ModuleDict(dict(zip(STAGES, chain, strict=True))).to(device)
    optimiser = torch.optim.Adam(stages.parameters(), betas=(0.9, 0.99), fused=True)
    total = len(STAGES) * recipe.epochs
    run, depth = Run(out, recipe, start, epochs or total, minutes), 0
    if run.resumed:
        stages.load_state_dict(run.resumed["stages"])
        optimiser.load_state_dict(run.resumed["optimiser"])
        depth = run.resumed["depth"]

    def state() -> dict[str, object]:
        return {"stages": stages.state_dict(), "optimiser": optimiser.state_dict(), "depth": depth}

    for done in run.progress(state):
        before, (depth, index) = depth, divmod(min(round(done * total), total - 1), recipe.epochs)
        if depth > before and not start:
            chain[depth].load_state_dict(chain[before].state_dict())
        rng = np.random.default_rng([recipe.seed, run.step, rank()])
        generator = torch.Generator().manual_seed(int(rng.integers(1 << 62)))
        spectra = _draw_spectra(excerpts, rng, recipe.frames_per_epoch).to(device)
        for earlier in chain[:depth]:
            _, spectra = _code(earlier, spectra)
        epoch = Epoch(recipe, getattr(recipe, STAGES[depth]), index, generator)
        optimiser.param_groups[0]["lr"] = epoch.learning_rate
        for loss in epoch.losses(chain[depth], spectra, excerpts.sample_rate):
            optimiser.zero_grad()
            loss.backward()
            average_gradients(chain[depth].parameters())
            nn.utils.clip_grad_norm_(chain[depth].parameters(), 1.0)
            optimiser.step()
            run.record({"loss": loss, "stage": torch.tensor(depth + 1.0)})

    if not rank():
        rng = np.random.default_rng([recipe.seed, total])
        spectra = _draw_spectra(excerpts, rng, 4 * recipe.frames_per_epoch).to(device)
        save_model(
            out, "thesis", {**stages.state_dict(), "tables": _huffman_tables(chain, spectra)}
        )
        run.checkpoint.path.unlink()
    return run.history


def _draw_spectra(excerpts: Excerpts, rng: np.random.Generator, count: int) -> torch.Tensor:
    """About `count` unit-norm spectra of mono frames: (count, 2048)."""
    draws = max(count // _FRAMES_PER_EXCERPT, 1)
    audio = np.concatenate([excerpts.draw(rng, _FRAMES_PER_EXCERPT * FRAME) for _ in range(draws)])
    frames = audio.mean(axis=1).reshape(-1, FRAME)
    return nn.functional.normalize(torch.from_numpy(dct4(frames * hann(FRAME))))


@torch.no_grad()
def _code(stage: Stage, spectra: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The bits that a finished stage sends, and the unit-norm error that it leaves."""
    stage.eval()
    bits = torch.cat([threshold(stage.analyse(batch)) for batch in spectra.split(2)])
    error = spectra - torch.cat([stage.synthesise(batch) for batch in bits.split(2)])
    return bits, nn.functional.normalize(error)


def _huffman_tables(chain: list[Stage], spectra: torch.Tensor) -> torch.Tensor:
    tables = []
    for stage in chain:
        bits, spectra = _code(stage, spectra)
        sent = np.concatenate([np.trim_zeros(to_symbols(frame.T), "b") for frame in bits])
        tables.append(code_lengths(np.bincount(sent, minlength=256) + 1))
    return torch.from_numpy(np.stack(tables))
