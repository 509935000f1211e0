"""One HTML file that holds the tracks, their pictures and the player."""

import base64
import io
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import soundfile
from matplotlib.image import imsave

from streamcodec.measure import RATE
from streamcodec.measure.comparison.tracks import Track
from streamcodec.measure.snr import FRAME, decibels, frame_power, frame_snr_db
from streamcodec.measure.spectrogram import RANGE_DB, spectrogram

_WEB = Path(__file__).with_name("web")
_SCRIPTS = ("dom.js", "player.js", "plots.js", "abx.js", "main.js")


def render_page(title: str, start_s: float, original: np.ndarray, tracks: Sequence[Track]) -> str:
    """Names travel only inside the JSON, and the scripts put them on the page as text."""
    # One scale for all tracks: none clips, and a quiet recording gets all of the 16 bits.
    peak = max(float(np.abs(audio).max()) for audio in (original, *(t.audio for t in tracks)))
    data = {
        "title": title,
        "start_s": start_s,
        "seconds": len(original) / RATE,
        "channels": original.shape[1],
        "rate": RATE,
        "gain": min(peak, 1),
        "frame_s": FRAME / RATE,
        "range_db": RANGE_DB,
        "colours": _picture(np.linspace(*RANGE_DB, 64)[None]),
        "original": _sound(original, peak),
        "tracks": [_track(original, track, peak) for track in tracks],
    }
    return Template((_WEB / "page.html").read_text("utf-8")).substitute(
        style=(_WEB / "page.css").read_text("utf-8"),
        script="\n".join((_WEB / name).read_text("utf-8") for name in _SCRIPTS),
        data=json.dumps(data, allow_nan=False).replace("<", "\\u003c"),
    )


def _track(original: np.ndarray, track: Track, peak: float) -> dict[str, Any]:
    error = track.audio - original
    return {
        **asdict(track.figures),
        **_sound(track.audio, peak),
        "error": _spectrogram(error),
        "frame_snr_db": _curve(frame_snr_db(original, track.audio)),
        "frame_mse_db": _curve(decibels(frame_power(error))),
    }


def _curve(values_db: np.ndarray) -> list[float | None]:
    return np.ma.masked_invalid(values_db.round(2)).tolist()


def _sound(audio: np.ndarray, peak: float) -> dict[str, str]:
    flac = io.BytesIO()
    soundfile.write(flac, audio / peak, RATE, "PCM_16", format="FLAC")
    return {"flac": base64.b64encode(flac.getvalue()).decode(), "signal": _spectrogram(audio)}


def _spectrogram(audio: np.ndarray) -> str:
    power = spectrogram(audio)[:-1]
    return _picture(decibels(power.reshape(-1, 4, power.shape[1]).mean(axis=1)))


def _picture(levels_db: np.ndarray) -> str:
    jpeg = io.BytesIO()
    options = {"quality": 85}
    imsave(jpeg, levels_db, *RANGE_DB, "magma", "jpeg", "lower", pil_kwargs=options)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
