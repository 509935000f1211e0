"""Where a hop's time goes. For a short run of its own, each stage has a timer put on it."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any
from unittest import mock

from streamcodec.models.base import Model
from streamcodec.models.standard import bitstream, encoder, synthesis
from streamcodec.models.standard.model import StandardModel
from streamcodec.models.thesis import model as thesis
from streamcodec.models.thesis import payload, winograd


def stage_shares(
    model: Model, call: Callable[[Any], object], items: Sequence[Any]
) -> dict[str, float]:
    """Of the time that `call` takes over `items`. "other" is framing, checks and calls."""
    seconds = Counter[str]()

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*args: Any) -> Any:
            began = time.perf_counter()
            result = function(*args)
            seconds[stage] += time.perf_counter() - began  # type: ignore[assignment]
            return result

        return run

    with ExitStack() as stack:
        for stage, owner, names in _stages(model):
            for name in names.split():
                stack.enter_context(
                    mock.patch.object(owner, name, timed(stage, getattr(owner, name)))
                )
        timed("all", lambda: [*map(call, items)])()
    whole = seconds.pop("all")
    shares = {stage: seconds[stage] / whole for stage, _, _ in _stages(model) if stage in seconds}
    return shares | {"other": 1 - sum(shares.values())}


def _stages(model: Model) -> list[tuple[str, object, str]]:
    if not isinstance(model, StandardModel):
        return [
            ("transform", thesis, "dct4"),
            ("CAE", winograd.Workspace, "run"),
            ("Huffman", payload, "pack unpack"),
        ]
    return [
        ("blocks", encoder.StandardEncoder, "_choose_blocks"),
        ("transform", encoder, "analyse"),
        ("transform", synthesis, "noise_under to_frames"),
        ("CAE", model.networks, "encode envelope"),
        ("prior", model.networks, "references prior"),
        ("residual", model.networks, "residual"),
        ("Huffman", bitstream.Bitstream, "headers latents coefficients finish"),
        ("refine", model.networks, "reconstruct"),
    ]
