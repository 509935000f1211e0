"""Streaming with a thesis model. Channels are coded one by one, and every packet stands alone."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import nn

from streamcodec.dsp.transform import dct4, hann
from streamcodec.entropy.huffman import is_prefix_code
from streamcodec.errors import FormatError, InputError, ModelError
from streamcodec.models.base import Model, State, Tensors, identity_of
from streamcodec.models.thesis import payload
from streamcodec.models.thesis.network import FRAME, HOP, OUTPUT_SCALE, STAGES, Stage, threshold
from streamcodec.models.thesis.payload import StageCode
from streamcodec.models.thesis.winograd import Workspace, fold

_WINDOW = hann(FRAME)
_CONCEALMENT_DECAY = 0.7  # per hop


class ThesisModel(Model):
    hop = HOP
    can_chain = False

    def __init__(self, name: str, tensors: Tensors, device: torch.device) -> None:
        stages = plain_stages(tensors)
        self.name = name
        self.device = device
        self.identity = identity_of(
            "thesis", {key: value for key, value in tensors.items() if ".encoder." not in key}
        )
        self.tables = _checked_tables(tensors)
        self.encoders = [fold(stage.encoder, device) for stage in stages]
        self.decoders = [fold(stage.decoder, device, OUTPUT_SCALE) for stage in stages]

    def choose_bitrate(self, requested: int | None, channels: int) -> None:
        if requested is not None:
            raise InputError(f"{self.name} has no rate control, so it takes no bitrate")

    def least_bitrate(self, channels: int) -> None:
        return None

    def frame_encoder(self, sample_rate: int, channels: int) -> "ThesisEncoder":
        return ThesisEncoder(self)

    def frame_decoder(self, sample_rate: int, channels: int) -> "ThesisDecoder":
        return ThesisDecoder(self, channels)

    def synthesise(self, workspace: Workspace, stage: int, code: StageCode) -> torch.Tensor:
        """One stage's share of a channel's spectrum."""
        if not code.norm_code:
            return torch.zeros(FRAME, dtype=torch.float32, device=self.device)
        shape = workspace.run(self.decoders[stage], payload.to_bits(code.symbols))[:, 0]
        # Bits that no encoder would send can make the network shout; the norm has the last word.
        shape = shape.nan_to_num(0, 0, 0)
        return shape * (payload.norm_of(code.norm_code) / (shape.norm() / 1.25).clamp(min=1))


class ThesisEncoder:
    def __init__(self, model: ThesisModel) -> None:
        self._model = model
        self._workspace = Workspace(model.device)

    def start(self, streams: int) -> State:
        return {}

    def encode(
        self, state: State, frames: np.ndarray, bitrates: np.ndarray, fresh: np.ndarray
    ) -> list[bytes]:
        return [self._payload(frame) for frame in frames]

    def fork(self, state: State, frames: np.ndarray, starts: np.ndarray, bitrate: int) -> State:
        return {}

    def copy(self, state: State, bitrates: np.ndarray) -> None:
        return None

    def _payload(self, frame: np.ndarray) -> bytes:
        model = self._model
        codes = []
        for spectrum in torch.from_numpy(dct4(frame * _WINDOW)).to(model.device):
            main = self._analyse(0, spectrum)
            residual = self._analyse(1, spectrum - model.synthesise(self._workspace, 0, main))
            codes += [main, residual]
        return payload.pack(codes, model.tables)

    def _analyse(self, stage: int, spectrum: torch.Tensor) -> StageCode:
        norm_code = payload.quantise_norm(float(spectrum.double().norm()))
        if not norm_code:
            return payload.SILENT
        shape = spectrum[:, None] / payload.norm_of(norm_code)
        bits = threshold(self._workspace.run(self._model.encoders[stage], shape))
        return StageCode(norm_code, payload.to_symbols(bits))


class ThesisDecoder:
    def __init__(self, model: ThesisModel, channels: int) -> None:
        self._model = model
        self._workspace = Workspace(model.device)
        self._channels = channels

    def start(self, streams: int) -> State:
        return {"spectra": np.zeros((streams, self._channels, FRAME), np.float32)}

    def decode(
        self, state: State, payloads: Sequence[bytes | None], fresh: np.ndarray, hops: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        decoded = np.zeros(len(payloads), bool)
        for stream, (data, spectra) in enumerate(zip(payloads, state["spectra"], strict=True)):
            with suppress(FormatError):
                if data is not None:
                    spectra[:], decoded[stream] = self._spectra(data), True
            if not decoded[stream]:  # the last spectrum with random signs, fading
                rng = np.random.default_rng(hops[stream])
                spectra *= rng.choice([-_CONCEALMENT_DECAY, _CONCEALMENT_DECAY], FRAME)
        frames = dct4(state["spectra"])
        frames[~decoded] *= 2 * _WINDOW  # the signs undid the window
        return frames, decoded

    def _spectra(self, data: bytes) -> np.ndarray:
        model = self._model
        shares = [
            model.synthesise(self._workspace, index % len(STAGES), code)
            for index, code in enumerate(payload.unpack(data, model.tables, self._channels))
        ]
        return torch.stack(shares).view(-1, len(STAGES), FRAME).sum(1).cpu().numpy()


def plain_stages(tensors: Tensors) -> list[Stage]:
    """The main and residual networks of a model file, ready for inference."""
    with torch.random.fork_rng(devices=[]):  # building modules draws from the caller's generator
        stages = {name: Stage() for name in STAGES}
    weights = {key: value for key, value in tensors.items() if key != "tables"}
    try:
        nn.ModuleDict(stages).eval().load_state_dict(weights)
    except RuntimeError:
        raise ModelError("its weights do not fit the thesis design") from None
    return list(stages.values())


def _checked_tables(tensors: Tensors) -> np.ndarray:
    tables = tensors.get("tables")
    if tables is None or tables.shape != (len(STAGES), 256) or tables.dtype != torch.uint8:
        raise ModelError("its Huffman tables are missing")
    if not all(table.all() and is_prefix_code(table) for table in tables.numpy()):
        raise ModelError("its Huffman tables are damaged")
    return tables.numpy()
