"""From parameter values to the tables of numbers that the grid kernels read."""

import math
from collections.abc import Callable
from typing import NamedTuple

import pytensor.tensor as pt

from hbci.kernels import layout
from hbci.likelihood.design import Design
from hbci.observer.families import Tensor
from hbci.observer.grid import GridObserver

_EDGE, _CENTRE = map(layout.Settings._fields.index, ("edge", "centre"))


class Shapes(NamedTuple):
    """All that a compiled graph depends on."""

    expressions: tuple[Callable[..., Tensor], ...]  # of each family
    counts: tuple[int, ...]  # of its parameters
    shifted: bool


def shapes_of(observer: GridObserver) -> Shapes:
    families = observer.families
    counts = tuple(len(family.parameters) for family in families)
    return Shapes(tuple(family.expression for family in families), counts, observer.shifted)


def split_theta(shapes: Shapes, theta: Tensor) -> tuple[list[list[Tensor]], Tensor]:
    """Each family's columns, and the scalars as one matrix."""
    parts, start = [], 0
    for count in shapes.counts:
        parts.append([theta[:, start + n, None] for n in range(count)])
        start += count
    return parts, theta[:, start:]


def tabulate(shapes: Shapes, theta: Tensor, response: Tensor, design: Design) -> list[Tensor]:
    """Scalars, visual and auditory noise, log prior, and each response's log density on a lapse."""
    (visual, auditory, prior, guess), scalars = split_theta(shapes, theta)
    visual_noise, auditory_noise, log_prior, log_guess = shapes.expressions
    points = [design.visual_points, design.auditory_points]
    if shapes.shifted:
        # Knots are distances from the observer's centre already, and stimuli are not.
        centre, knots = scalars[:, layout.CENTRE, None], design.knots.shape[0]
        points = [own - centre * (pt.arange(own.shape[1]) >= knots) for own in points]
        response = response - design.settings[_CENTRE]
    guessed = log_guess(response, design.settings[_EDGE], *(p[design.unit, 0] for p in guess))
    return [
        scalars,
        visual_noise(points[0], *visual),
        auditory_noise(points[1], *auditory),
        log_prior(design.knots[None, :], *prior),
        pt.switch(design.located, guessed, -math.log(2)),
    ]
