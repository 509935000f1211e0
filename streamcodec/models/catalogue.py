"""Finding a model by name, path or identity."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

import torch

from streamcodec.errors import ModelError
from streamcodec.models import DEFAULT_MODEL
from streamcodec.models.base import Model, Tensors
from streamcodec.models.compute import choose_device, streaming_mode
from streamcodec.models.standard.model import StandardModel
from streamcodec.models.store import read_model
from streamcodec.models.thesis.model import ThesisModel

ModelSource = str | os.PathLike[str]

SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*/*.safetensors"))}
_DESIGNS: dict[str, Callable[[str, Tensors, torch.device], Model]] = {
    "standard": StandardModel,
    "thesis": ThesisModel,
}


def load_model(source: ModelSource, device: str = "auto") -> Model:
    """A shipped model by name, or a trained one by the path of its file."""
    name = os.fspath(source)
    path = SHIPPED.get(name, Path(name))
    if not path.is_file():
        raise ModelError(f"no model {name!r}: give a model file or one of {', '.join(SHIPPED)}")
    status = path.stat()
    return _load(name, path.resolve(), (status.st_ino, status.st_mtime_ns), choose_device(device))


def find_model(identity: bytes, source: ModelSource | None = None, device: str = "auto") -> Model:
    """The model that a stream needs. The stream only picks among models; it never names a file."""
    if source is not None:
        model = load_model(source, device)
        if model.identity == identity:
            return model
    needed = shipped_name(identity)
    if source is not None:
        raise ModelError(
            f"wrong model: the audio was coded with {needed or identity.hex()}, not {model.name}"
        )
    if needed is None:
        raise ModelError(
            f"the audio was coded with model {identity.hex()}, which is not a shipped one: "
            "give its model file"
        )
    return load_model(needed, device)


def shipped_name(identity: bytes) -> str | None:
    likeliest_first = sorted(SHIPPED, key=lambda name: name != DEFAULT_MODEL)
    return next((n for n in likeliest_first if load_model(n, "cpu").identity == identity), None)


@functools.lru_cache(maxsize=12)
def _load(name: str, path: Path, revision: tuple[int, int], device: torch.device) -> Model:
    """`revision` is only a cache key: a file that was trained again is read again."""
    design, tensors = read_model(path)
    if design not in _DESIGNS:
        raise ModelError(
            f"{name} is of design {design!r}, which this release lacks: upgrade streamcodec"
        )
    try:
        with streaming_mode(device):
            return _DESIGNS[design](name, tensors, device)
    except ModelError as error:
        raise ModelError(f"{name} is not a usable model: {error}") from None
