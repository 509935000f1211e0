"""Quality against bitrate, as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter

from streamcodec.measure.quality import ClipResult
from streamcodec.measure.report import save_picture

_AXES = {"zimtohrli": "-log Zimtohrli distance", "visqol": "ViSQOL"}
_PEER_LABELS = {
    "opus": "Opus",
    "opus-lowdelay": "Opus, 5 ms",
    "mp3": "MP3 (LAME)",
    "aac": "AAC (FFmpeg)",
}


def plot_curves(results: Sequence[ClipResult], model: str, path: Path) -> None:
    """Each point is the mean over the clips at one setting of a codec. Higher is better."""
    layouts = sorted({clip.channels for clip in results})
    scores = [score for score in _AXES if score in results[0].curves["live"]]
    figure = Figure((5.5 * len(layouts), 3.4 * max(len(scores), 1)), layout="constrained")
    panels = figure.subplots(max(len(scores), 1), len(layouts), squeeze=False)
    for row, score in zip(panels, scores, strict=False):
        for panel, channels in zip(row, layouts, strict=True):
            clips = [clip for clip in results if clip.channels == channels]
            for codec in clips[0].curves:
                kbps, values = np.array([clip.curves[codec][score] for clip in clips]).T
                label = _PEER_LABELS.get(codec, f"{model}, {codec}").replace("$", r"\$")
                width = 1 if codec in _PEER_LABELS else 2.2
                panel.semilogx(
                    np.exp(np.log(kbps).mean(1)), values.mean(1), ".-", lw=width, label=label
                )
            panel.set(xlabel="payload kb/s", ylabel=_AXES[score])
            panel.set_xticks(channels * np.array([8, 16, 32, 64, 128]))
            panel.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
            panel.set_title(f"{len(clips)} {'mono' if channels == 1 else 'stereo'} clips")
            panel.grid(alpha=0.3)
            panel.legend(fontsize=9)
    save_picture(figure, path)
