"""Training every network of the standard design together, end to end."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from streamcodec.models.compute import choose_device
from streamcodec.models.standard.analysis import Analysed, analyse
from streamcodec.models.standard.geometry import Geometry, geometry_of
from streamcodec.models.store import save_model
from streamcodec.training.checkpoint import Checkpoint
from streamcodec.training.data import Excerpts
from streamcodec.training.soap import Soap
from streamcodec.training.standard.choices import Trials
from streamcodec.training.standard.export import export
from streamcodec.training.standard.hearing import Hearing
from streamcodec.training.standard.noise import smooth_noise
from streamcodec.training.standard.objective import code
from streamcodec.training.standard.parameters import BatchNetworks, initial_parameters, weights_of
from streamcodec.training.standard.recipes import Recipe
from streamcodec.training.standard.segments import Clip, ClipPool
from streamcodec.training.standard.step import draw_batch, loss_of

_STEPS_PER_CHECKPOINT = 100
_WARM_UP_STEPS = 50
_GUIDED_STEPS = 400
_NOISE_STEPS = 1500
_BLIND_STEPS = 1000
# These matrices start out right, and a small change in them moves many cells at once.
_DELICATE = ("encoder.3.w", "inverse.0.w")


def train_standard(
    excerpts: Excerpts, recipe: Recipe, out: Path, device: str = "auto"
) -> list[dict[str, float]]:
    """Trains a model into `out`, and returns the mean figures of each stretch between checkpoints.

    A run that was stopped goes on from `out`.checkpoint.
    """
    checkpoint = Checkpoint(out.with_name(out.name + ".checkpoint"), recipe)
    parameters, pool, history = fit(excerpts, recipe, checkpoint, device)
    save_model(out, "standard", export(parameters, pool, recipe))
    checkpoint.path.unlink(missing_ok=True)
    return history


def fit(
    excerpts: Excerpts, recipe: Recipe, checkpoint: Checkpoint, device: str = "auto"
) -> tuple[dict[str, torch.Tensor], ClipPool, list[dict[str, float]]]:
    target, geometry = choose_device(device), geometry_of(recipe.hop)
    state = checkpoint.load() or {"step": 0, "history": []}
    rng = np.random.default_rng([recipe.seed, state["step"]])
    pool = ClipPool(excerpts, geometry, rng)
    pool.refresh(recipe.warm_excerpts)
    if not state["step"]:
        sample = pool.draw(1, 4 * recipe.warm_excerpts) + pool.draw(2, recipe.warm_excerpts)
        hops = [_any_hop(clip, geometry, rng) for clip in sample for _ in range(8)]
        hops = [hop for hop in hops if hop.header.gains]
        noise = smooth_noise(min(recipe.steps, _NOISE_STEPS), recipe.seed)
        state["parameters"] = initial_parameters(geometry, hops, noise, recipe.seed)
    parameters = {n: p.detach().to(target).requires_grad_() for n, p in state["parameters"].items()}
    optimiser = Soap(
        {"params": [p], "rotate": name.endswith(".w"), "share": _share(name, parameters)}
        for name, p in parameters.items()
    )
    if state["step"]:
        optimiser.load_state_dict(state["optimiser"])
    hearing = Hearing(recipe.colour_weight, recipe.noise_weight).to(target)

    seen, trials = defaultdict(list), Trials(recipe.steps * recipe.twins // 3 + 100)
    steps = tqdm(
        range(state["step"], recipe.steps), total=recipe.steps, initial=state["step"], mininterval=5
    )
    for step in steps:
        progress = step / recipe.steps
        pace = min((step + 1) / _WARM_UP_STEPS, 1, 1.4 * (1 - progress) + 0.01)
        for group in optimiser.param_groups:
            group["lr"] = recipe.learning_rate * group["share"] * pace
        pool.refresh(step % 2)
        weights = weights_of(parameters)
        # Blocks are picked at random at first: one that is never tried never gets good.
        daring = (
            2
            + 6 * (1 - progress)
            + 150 * max(1 - step / min(_BLIND_STEPS, recipe.steps / 3), 0) ** 2
        )
        drawn = draw_batch(weights, pool, recipe, geometry, rng, daring)
        outcome = code(weights, drawn.batch, slope=4 * 50**progress, opening=recipe.opening)
        guidance = 0.05 * max(1 - step / _GUIDED_STEPS, 0)
        loss, costs, figures = loss_of(drawn, outcome, hearing, recipe, guidance, rng)
        trials.add(drawn.choices, costs, recipe.twins)
        regret = trials.loss(BatchNetworks(weights, geometry, [1]), rng)
        figures["block_miss"] = regret.item()
        optimiser.zero_grad()
        (loss + 1e-3 * regret).backward()
        if torch.nn.utils.clip_grad_norm_(parameters.values(), 1.0).isfinite():
            optimiser.step()
            for name, value in figures.items():
                seen[name].append(value)
        if (step + 1) % _STEPS_PER_CHECKPOINT == 0 or step + 1 == recipe.steps:
            state["history"].append({name: float(np.mean(values)) for name, values in seen.items()})
            seen.clear()
            steps.set_postfix(state["history"][-1])
            checkpoint.save(
                step=step + 1,
                history=state["history"],
                parameters=parameters,
                optimiser=optimiser.state_dict(),
            )
    return parameters, pool, state["history"]


def _share(name: str, parameters: dict[str, torch.Tensor]) -> float:
    """Of the learning rate."""
    if name in _DELICATE:
        return 0.25
    return (1 if name.endswith(".w") else 2) * (0.5 if f"shared.{name}" in parameters else 1)


def _any_hop(clip: Clip, geometry: Geometry, rng: np.random.Generator) -> Analysed:
    frame = clip.frame(int(rng.integers(len(clip.features) - 1)), geometry.hop)
    left, right = rng.integers(len(geometry.overlaps), size=2).tolist()
    return analyse(
        frame, left, right, int(rng.integers(len(geometry.tilings))), clip.loudness, geometry
    )
