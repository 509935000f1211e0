"""The networks as streams run them where there is a GPU.

The CAE and its inverse always run there. The networks that see a coefficient at a time alternate
with Huffman coding, so each pass is a round trip: they go there once a batch is large enough to
pay for that. The small networks for blocks, rate and the prior stay on the CPU.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np
import torch

from streamcodec.models.graphs import Graphs
from streamcodec.models.standard.compiled import CompiledNetworks
from streamcodec.models.standard.geometry import Geometry
from streamcodec.models.standard.header import Rows
from streamcodec.models.standard.tensors import TensorNetworks

_LEAST_ROWS = 8


class CudaNetworks(CompiledNetworks):
    def __init__(
        self,
        weights: Mapping[str, np.ndarray],
        geometry: Geometry,
        device: torch.device,
        graphs: Graphs,
    ) -> None:
        super().__init__(weights, geometry)
        moved = {name: torch.from_numpy(weight).to(device) for name, weight in weights.items()}
        self._gpu = TensorNetworks(moved, geometry, exact=True)
        self._graphs = graphs

    def encode(self, energies: np.ndarray, features: np.ndarray, rows: Rows) -> np.ndarray:
        def encode(
            energies: torch.Tensor, features: torch.Tensor, *rows: torch.Tensor
        ) -> torch.Tensor:
            return self._gpu.encode(energies, features, Rows(*rows))

        return self._graphs.run("encode", encode, energies, features, *rows)

    def envelope(self, latents: np.ndarray, rows: Rows) -> np.ndarray:
        def envelope(latents: torch.Tensor, *rows: torch.Tensor) -> torch.Tensor:
            return self._gpu.envelope(latents, Rows(*rows))

        return self._graphs.run("envelope", envelope, latents, *rows)

    def residual(self, number: int, *arrays: np.ndarray) -> np.ndarray:
        if len(arrays[0]) < _LEAST_ROWS:
            return super().residual(number, *arrays)
        return self._graphs.run(number, partial(self._gpu.residual, number), *arrays)

    def reconstruct(self, *arrays: np.ndarray) -> np.ndarray:
        if len(arrays[0]) < _LEAST_ROWS:
            return super().reconstruct(*arrays)
        return self._graphs.run("reconstruct", self._gpu.reconstruct, *arrays)
