"""A run's figures as a picture."""

from pathlib import Path

from matplotlib.figure import Figure

from streamcodec.measure.report import save_picture
from streamcodec.training.run import History

_COLUMNS = 3


def plot_history(history: History, path: Path) -> None:
    names = [name for name in history[0] if name != "step"]
    columns, rows = min(len(names), _COLUMNS), -(-len(names) // _COLUMNS)
    figure = Figure((4 * columns, 2.8 * rows), layout="constrained")
    for number, name in enumerate(names, 1):
        panel = figure.add_subplot(
            rows, columns, number, title=name.replace("_", " "), xlabel="step"
        )
        panel.plot([point["step"] for point in history], [point[name] for point in history], ".-")
        panel.grid(alpha=0.3)
    save_picture(figure, path, dpi=80)
