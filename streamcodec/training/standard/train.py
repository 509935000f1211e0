"""Training every network of the standard design together, end to end."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from streamcodec.models.compute import choose_device
from streamcodec.models.standard.geometry import geometry_of
from streamcodec.training.checkpoint import Checkpoint
from streamcodec.training.data import Excerpts
from streamcodec.training.soap import Soap
from streamcodec.training.standard.hearing import Hearing
from streamcodec.training.standard.objective import code
from streamcodec.training.standard.parameters import initial_parameters, weights_of
from streamcodec.training.standard.recipes import Recipe
from streamcodec.training.standard.segments import SegmentPool
from streamcodec.training.standard.step import draw_batch, loss_of

_STEPS_PER_CHECKPOINT = 100
_WARM_UP_STEPS = 50
_GUIDED_STEPS = 400
# These matrices start out right, and a small change in them moves many cells at once.
_DELICATE = ("encoder.3.w", "inverse.0.w")


def fit(
    excerpts: Excerpts, recipe: Recipe, checkpoint: Checkpoint, device: str = "auto"
) -> tuple[dict[str, torch.Tensor], list[dict[str, float]]]:
    """The trained parameters, and the mean figures of each stretch between checkpoints."""
    target, geometry = choose_device(device), geometry_of(recipe.hop)
    state = checkpoint.load() or {"step": 0, "history": []}
    rng = np.random.default_rng([recipe.seed, state["step"]])
    pool = SegmentPool(excerpts, geometry, rng)
    pool.refresh(recipe.warm_excerpts)
    if not state["step"]:
        sample = pool.draw(1, 4 * recipe.warm_excerpts) + pool.draw(2, recipe.warm_excerpts)
        hops = [hop for segment in sample for hop in segment.hops]
        state["parameters"] = initial_parameters(geometry, hops, recipe.seed)
    parameters = {n: p.detach().to(target).requires_grad_() for n, p in state["parameters"].items()}
    optimiser = Soap(
        {"params": [p], "rotate": name.endswith(".w"), "share": 0.25 if name in _DELICATE else 1 if name.endswith(".w") else 2}
        for name, p in parameters.items()
    )
    if state["step"]:
        optimiser.load_state_dict(state["optimiser"])
    hearing = Hearing(recipe.colour_weight, recipe.noise_weight).to(target)

    seen = defaultdict(list)
    steps = tqdm(range(state["step"], recipe.steps), total=recipe.steps, initial=state["step"], mininterval=5)
    for step in steps:
        progress = step / recipe.steps
        pace = min((step + 1) / _WARM_UP_STEPS, 1, 1.4 * (1 - progress) + 0.01)
        for group in optimiser.param_groups:
            group["lr"] = recipe.learning_rate * group["share"] * pace
        pool.refresh(step % 2)
        weights = weights_of(parameters)
        drawn = draw_batch(weights, pool, recipe, geometry, rng)
        outcome = code(weights, drawn.batch, slope=4 * 50**progress)
        guidance = 0.05 * max(1 - step / _GUIDED_STEPS, 0)
        loss, figures = loss_of(drawn, outcome, hearing, recipe, guidance, rng)
        optimiser.zero_grad()
        loss.backward()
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
    return parameters, state["history"]
