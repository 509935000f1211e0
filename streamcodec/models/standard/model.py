"""A model of the standard design, loaded and checked. docs/standard-model.md describes it."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch

from streamcodec.entropy.integers import CLASSES, STATES, TABLE_SIZES, make_codebook, make_codes
from streamcodec.errors import InputError, ModelError
from streamcodec.models.base import Model, Tensors, identity_of
from streamcodec.models.graphs import Graphs
from streamcodec.models.standard.bitstream import Tables
from streamcodec.models.standard.compiled import CompiledNetworks
from streamcodec.models.standard.cuda import CudaNetworks
from streamcodec.models.standard.decoder import StandardDecoder
from streamcodec.models.standard.encoder import StandardEncoder
from streamcodec.models.standard.fields import FIELD_SIZES
from streamcodec.models.standard.geometry import geometry_of
from streamcodec.models.standard.network import EXACT
from streamcodec.models.standard.weights import checked_weights

MAX_BITRATE = 256_000
# By hop, in bits a second: the least for a channel, and the defaults for one and for a pair.
_BITRATES = {1024: (12_000, 48_000, 80_000), 256: (32_000, 80_000, 160_000)}


class StandardModel(Model):
    can_chain = True

    def __init__(self, name: str, tensors: Tensors, device: torch.device) -> None:
        self.name = name
        self.device = device
        self.hop = int(_table(tensors, "hop", (), torch.int32))
        if self.hop not in _BITRATES:
            raise ModelError(f"its hop of {self.hop} is not one of the standard design's")
        geometry = geometry_of(self.hop)
        weights = {name: w.numpy() for name, w in checked_weights(tensors, geometry).items()}
        self.identity = identity_of(
            "standard", {n: t for n, t in tensors.items() if n.startswith((*EXACT, "tables"))}
        )
        self.networks = (
            CompiledNetworks(weights, geometry)
            if device.type == "cpu"
            else CudaNetworks(weights, geometry, device, Graphs(device))
        )
        self.tables = _tables(tensors)

    def streaming(self) -> AbstractContextManager[object]:
        return nullcontext()  # no hop runs torch's own code: on a GPU it replays graphs

    def choose_bitrate(self, requested: int | None, channels: int) -> int:
        least, single, pair = _BITRATES[self.hop]
        if requested is None:
            return channels // 2 * pair + channels % 2 * single
        if not least * channels <= requested <= MAX_BITRATE * channels:
            raise InputError(
                f"{self.name} takes {least * channels} to {MAX_BITRATE * channels} bits a second "
                f"for {channels} channel(s), not {requested}"
            )
        return int(requested)

    def least_bitrate(self, channels: int) -> int:
        return _BITRATES[self.hop][0] * channels

    def frame_encoder(self, sample_rate: int, channels: int) -> StandardEncoder:
        return StandardEncoder(self.networks, self.tables, sample_rate, channels)

    def frame_decoder(self, sample_rate: int, channels: int) -> StandardDecoder:
        return StandardDecoder(self.networks, self.tables, sample_rate, channels)


def _table(tensors: Tensors, name: str, shape: tuple[int, ...], dtype: torch.dtype) -> np.ndarray:
    tensor = tensors.get(f"tables.{name}")
    if tensor is None or tensor.shape != shape or tensor.dtype != dtype:
        raise ModelError(f"its table {name} is missing or of the wrong shape")
    return tensor.numpy()


def _tables(tensors: Tensors) -> Tables:
    fields = _table(tensors, "fields", (len(FIELD_SIZES), FIELD_SIZES.max()), torch.uint8)
    books = [
        (
            _table(tensors, f"{name}.lengths", (states, int(TABLE_SIZES.sum())), torch.uint8),
            _table(tensors, f"{name}.hazards", (2, CLASSES), torch.int32),
        )
        for name, states in (("envelope", 1), ("residual", STATES))
    ]
    try:
        return Tables(make_codes(fields, FIELD_SIZES), *(make_codebook(*book) for book in books))
    except ValueError as error:
        raise ModelError(f"its tables are damaged: {error}") from None
