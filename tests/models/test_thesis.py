import pytest
import torch
from support import recording

from streamcodec.dsp.transform import dct4, hann
from streamcodec.measure.roundtrip import round_trip
from streamcodec.measure.snr import mean_snr_db
from streamcodec.models.catalogue import SHIPPED, load_model
from streamcodec.models.store import read_model
from streamcodec.models.thesis.model import plain_stages
from streamcodec.models.thesis.network import threshold
from streamcodec.models.thesis.winograd import Workspace


@pytest.mark.parametrize("name", ["thesis-low", "thesis-high"])
@torch.inference_mode()
def test_the_tuned_path_agrees_with_the_plain_modules(name):
    model, workspace = load_model(name, "cpu"), Workspace(torch.device("cpu"))
    spectrum = torch.from_numpy(dct4(recording()[9000:11048, 0] * hann(2048)))
    spectrum /= spectrum.norm()
    for number, stage in enumerate(plain_stages(read_model(SHIPPED[name])[1])):
        [logits] = stage.analyse(spectrum[None])
        tuned = workspace.run(model.encoders[number], spectrum[:, None])
        torch.testing.assert_close(tuned.T, logits, atol=1e-4 * float(logits.abs().max()), rtol=0)
        bits = threshold(logits)
        tuned = workspace.run(model.decoders[number], bits.T.contiguous())
        torch.testing.assert_close(tuned.T, stage.synthesise(bits[None]), atol=1e-5, rtol=0)


def test_both_halve_pcm_and_high_is_the_finer():
    audio = recording(1.5)
    low, high = (round_trip(audio, 48_000, name) for name in ("thesis-low", "thesis-high"))
    assert low.kbps < high.kbps < 768 / 2
    assert 12 < mean_snr_db(audio, low.audio) < mean_snr_db(audio, high.audio) - 2
