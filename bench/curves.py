"""What the scripts that compare two versions of the codec share."""

from streamcodec.measure.roundtrip import round_trip
from streamcodec.measure.scores import SCORES


def curves(audio, model, rates):
    """Zimtohrli's and ViSQOL's, at `rates` kb/s a channel."""
    results = [round_trip(audio, 48_000, model, 1000 * kbps * audio.shape[1]) for kbps in rates]
    return [[(r.kbps, SCORES[s](audio, r.audio)) for r in results] for s in ("zimtohrli", "visqol")]
