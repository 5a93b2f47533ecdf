"""What the hand-drawn figures share."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure


def panels(count: int, columns: int = 3, size: float = 3.6) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(size * columns, 0.85 * size * rows + 0.3), layout="constrained")
    axes = [figure.add_subplot(rows, columns, n + 1) for n in range(count)]
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def literal(text: object) -> str:
    """Users' text, which Matplotlib would otherwise read as mathematics between dollar signs."""
    return str(text).replace("$", r"\$")
