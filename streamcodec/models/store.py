"""Model files: safetensors, with the design's name and the file's version as metadata."""

import re
from pathlib import Path

import safetensors
import safetensors.torch

from streamcodec.atomic import replacing
from streamcodec.errors import ModelError, other_version
from streamcodec.models.base import Tensors

VERSION = 1
MAX_BYTES = 64 << 20
MAX_HEADER_BYTES = 64 << 10  # safetensors itself would parse 100 MB of JSON
_DTYPES = ("U8", "I8", "I16", "I32", "I64", "F16", "F32")


def save_model(path: Path, design: str, tensors: Tensors) -> None:
    stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.torch.save(stored, {"streamcodec": f"{design}/{VERSION}"}))


def read_model(path: Path) -> tuple[str, Tensors]:
    """The name of the file's design, and its tensors."""
    if path.stat().st_size > MAX_BYTES:
        raise ModelError(f"{path} is not a model file: it is over {MAX_BYTES >> 20} MiB")
    with path.open("rb") as raw:
        if int.from_bytes(raw.read(8), "little") > MAX_HEADER_BYTES:
            raise ModelError(
                f"{path} is not a model file: it has no safetensors header "
                f"of at most {MAX_HEADER_BYTES >> 10} KiB"
            )
    try:
        with safetensors.safe_open(path, "pt") as file:
            design, tensors = _design(path, file.metadata() or {}), {}
            for name in file.keys():  # noqa: SIM118
                # Before torch sees it: safetensors allows types and empty shapes that torch cannot.
                entry = file.get_slice(name)
                if entry.get_dtype() not in _DTYPES or 0 in entry.get_shape():
                    raise ModelError(f"{path} is damaged: {name!r} is empty or of a wrong type")
                tensors[name] = file.get_tensor(name).clone()  # off the file's memory map
    except safetensors.SafetensorError as error:
        raise ModelError(f"{path} is not a model file: {error}") from None
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise ModelError(f"{path} is damaged: it holds NaN or infinite weights")
    return design, tensors


def _design(path: Path, metadata: dict[str, str]) -> str:
    if not (tag := re.fullmatch("(.+)/([0-9]{1,9})", metadata.get("streamcodec", ""))):
        raise ModelError(f"{path} is not a streamcodec model")
    if (version := int(tag[2])) != VERSION:
        raise ModelError(other_version(str(path), version, VERSION))
    return tag[1]
