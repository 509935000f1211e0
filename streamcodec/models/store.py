"""Model files: safetensors, with the design's name and the file's version as metadata."""

from pathlib import Path

import safetensors
import safetensors.torch

from streamcodec.atomic import replacing
from streamcodec.errors import ModelError
from streamcodec.models.base import Tensors

VERSION = "1"
MAX_BYTES = 64 << 20


def save_model(path: Path, design: str, tensors: Tensors) -> None:
    stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.torch.save(stored, {"streamcodec": f"{design}/{VERSION}"}))


def read_model(path: Path) -> tuple[str, Tensors]:
    """The name of the file's design, and its tensors."""
    if path.stat().st_size > MAX_BYTES:
        raise ModelError(f"{path} is not a model: it is over {MAX_BYTES >> 20} MB")
    try:
        with safetensors.safe_open(path, "pt") as file:
            design, _, version = (file.metadata() or {}).get("streamcodec", "").partition("/")
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ModelError(f"{path} is not a model file: {error}") from None
    if not design:
        raise ModelError(f"{path} is not a streamcodec model")
    if version != VERSION:
        raise ModelError(f"{path} has model format {version!r}; this release reads {VERSION}")
    if not all(tensor.float().isfinite().all() for tensor in tensors.values()):
        raise ModelError(f"{path} is damaged: it holds NaN or infinite weights")
    return design, tensors
