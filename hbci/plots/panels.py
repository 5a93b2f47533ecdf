"""What the hand-drawn figures share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from hbci.observer.grid import GridObserver
from hbci.observer.observer import Observer


def panels(count: int, columns: int = 3, size: float = 3.6) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(size * columns, 0.85 * size * rows + 0.3), layout="constrained")
    axes = list(grid(figure, rows, columns).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def grid(parent: Figure | SubFigure, rows: int, columns: int, **sharing: Any) -> np.ndarray:
    axes = parent.subplots(rows, columns, squeeze=False, **sharing)
    for axis in axes.flat:
        axis.spines[["top", "right"]].set_visible(False)
    return axes


def unit_of(observer: Observer) -> str:
    """For an axis label. Only the default range says what the unit is."""
    return " (°)" if isinstance(observer, GridObserver) and observer.in_degrees else ""


def literal(text: object) -> str:
    """Users' text, which Matplotlib would otherwise read as mathematics between dollar signs."""
    return str(text).replace("$", r"\$")
