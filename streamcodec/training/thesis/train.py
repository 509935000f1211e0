"""The two-stage schedule: train the main network, then the residual one on what it gets wrong."""

from pathlib import Path

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from streamcodec.dsp.transform import dct4, hann
from streamcodec.entropy.huffman import code_lengths
from streamcodec.models.compute import choose_device
from streamcodec.models.store import save_model
from streamcodec.models.thesis.network import FRAME, STAGES, Stage, threshold
from streamcodec.models.thesis.payload import to_symbols
from streamcodec.training.checkpoint import Checkpoint
from streamcodec.training.data import Excerpts
from streamcodec.training.thesis.epoch import Epoch
from streamcodec.training.thesis.recipes import Recipe

_FRAMES_PER_EXCERPT = 2


def train_thesis(
    excerpts: Excerpts, recipe: Recipe, out: Path, device: str = "auto"
) -> list[float]:
    """Trains a model into `out`, and returns the mean loss of each epoch, main stage first.

    A run that was stopped goes on from `out`.checkpoint, and ends with the same weights.
    """
    target = choose_device(device)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        stages = nn.ModuleDict({name: Stage() for name in STAGES}).to(target)
    optimiser = torch.optim.Adam(stages.parameters(), betas=(0.9, 0.99), fused=True)
    checkpoint = Checkpoint(out.with_name(out.name + ".checkpoint"), recipe)
    history: list[float] = []
    if state := checkpoint.load():
        stages.load_state_dict(state["stages"])
        optimiser.load_state_dict(state["optimiser"])
        history = state["history"]
    chain = [stage for stage in stages.values() if isinstance(stage, Stage)]

    total = len(STAGES) * recipe.epochs
    progress = tqdm(range(len(history), total), total=total, initial=len(history), unit="epoch")
    for step in progress:
        depth, index = divmod(step, recipe.epochs)
        if depth and not index:
            chain[depth].load_state_dict(chain[depth - 1].state_dict())
        rng = np.random.default_rng([recipe.seed, step])
        generator = torch.Generator().manual_seed(int(rng.integers(1 << 62)))
        spectra = _draw_spectra(excerpts, rng, recipe.frames_per_epoch).to(target)
        for earlier in chain[:depth]:
            _, spectra = _code(earlier, spectra)
        epoch = Epoch(recipe, getattr(recipe, STAGES[depth]), index, generator)
        optimiser.param_groups[0]["lr"] = epoch.learning_rate
        seen = []
        for loss in epoch.losses(chain[depth], spectra, excerpts.sample_rate):
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(chain[depth].parameters(), 1.0)
            optimiser.step()
            seen.append(loss.item())
        history.append(float(np.mean(seen)))
        progress.set_postfix(stage=STAGES[depth], loss=history[-1])
        checkpoint.save(
            stages=stages.state_dict(), optimiser=optimiser.state_dict(), history=history
        )

    rng = np.random.default_rng([recipe.seed, total])
    spectra = _draw_spectra(excerpts, rng, 4 * recipe.frames_per_epoch).to(target)
    save_model(out, "thesis", {**stages.state_dict(), "tables": _huffman_tables(chain, spectra)})
    checkpoint.path.unlink(missing_ok=True)
    return history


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
