"""Whole spectrograms through a trained autoencoder: their errors, and pictures of samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.ndimage
import torch
from matplotlib.figure import Figure

from streamcodec.measure.report import save_picture
from streamcodec.training.spectrogram.features import Scaling
from streamcodec.training.spectrogram.network import Autoencoder

_SAMPLES_DRAWN = 10


@dataclass(frozen=True)
class Reconstruction:
    """Both are (samples, rows, 50) in the scaled space."""

    original: np.ndarray
    decoded: np.ndarray

    @classmethod
    @torch.no_grad()
    def of(cls, network: Autoencoder, samples: torch.Tensor) -> "Reconstruction":
        codes = network.encode(samples)
        return cls(samples.numpy(), network.decode(codes).numpy())

    def levels(self, scaling: Scaling) -> np.ndarray:
        """The decoded samples side by side: (rows, columns) in dB."""
        return scaling.undo(np.concatenate(list(self.decoded), axis=1))

    def errors(self, scaling: Scaling) -> dict[str, float]:
        blurred = scipy.ndimage.gaussian_filter(self.original, (0, 1, 1))
        error = self.decoded - self.original
        return {
            "MSE": float(np.mean(error**2)),
            "RMS error in dB": float(np.sqrt(np.mean((error * scaling.deviation_db) ** 2))),
            "MSE of the training mean": float(np.mean(self.original**2)),
            "MSE of each column's mean": float(np.mean(self.original.var(axis=1))),
            "MSE against the blurred input": float(np.mean((self.decoded - blurred) ** 2)),
        }


def plot_samples(sets: Mapping[str, Reconstruction], path: Path) -> None:
    """Ten random samples of each set, above their reconstructions and in the same colours."""
    figure = Figure((10, 2.3 * len(sets)), layout="constrained")
    parts = figure.subfigures(len(sets), squeeze=False)[:, 0]
    for part, (name, result) in zip(parts, sets.items(), strict=True):
        part.suptitle(name)
        picks = np.random.default_rng(0).permutation(len(result.original))[:_SAMPLES_DRAWN]
        low, high = np.quantile(result.original[picks], (0.01, 0.999))
        rows = part.subplots(2, len(picks), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
        shown = {"original": result.original, "decoded": result.decoded}
        for panels, (label, samples) in zip(rows, shown.items(), strict=True):
            panels[0].set_ylabel(label)
            for panel, sample in zip(panels, samples[picks], strict=True):
                panel.imshow(sample, "magma", aspect="auto", origin="lower", vmin=low, vmax=high)
    save_picture(figure, path, dpi=80)
