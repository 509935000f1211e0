"""Resumable training state."""

import io
from pathlib import Path
from typing import Any

import torch

from streamcodec.atomic import replacing
from streamcodec.errors import InputError


class Checkpoint:
    """A file of tensors and plain values that belongs to one set of training settings."""

    def __init__(self, path: Path, settings: object) -> None:
        self.path = path
        self._settings = repr(settings)

    def save(self, **state: Any) -> None:
        buffer = io.BytesIO()  # torch's own writer does not name a full disk
        torch.save({"settings": self._settings, **state}, buffer)
        with replacing(self.path) as draft:
            draft.write_bytes(buffer.getbuffer())

    def load(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            state: dict[str, Any] = torch.load(self.path, map_location="cpu", weights_only=True)
        except Exception:  # torch promises no narrower class
            raise InputError(f"{self.path} is damaged; delete it to start again") from None
        if state["settings"] != self._settings:
            raise InputError(f"{self.path} was made with other settings; delete it to start again")
        return state
