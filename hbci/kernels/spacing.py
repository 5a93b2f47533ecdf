"""How close a sense's measurement nodes must lie, as smooth functions of the parameters.

A blob treats the estimate as locally linear. So the estimate is probed at a few measurements, and
nodes lie closer where it bends. The constants were chosen on simulated and scattered observers.
"""

from typing import NamedTuple

import numpy as np

from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import WIDTH, Floats, Integers
from hbci.kernels.layout import P_SAME, SAME, SIDE, SOUND, TRIALS, Settings
from hbci.kernels.posterior import Posterior

PROBES, PROBE_SPACING = 2 * WIDTH, 0.8  # in typical SDs
_NEAR_PROBES = WIDTH
# Nodes crowd by (1 + weight * bend ** inner) ** outer.
_BEND_WEIGHT, _INNER, _OUTER = 800.0, 1.4, 0.2
# From no refinement to all of it.
_SLIVERS, _CUTS = (0.55, 0.495), (0.8, 0.6)  # in `p_same`
_ESCAPES, _JUMPS = (0.6, 1.1), (1.0, 2.0)  # in the estimate's relative and absolute bend
_JUMP_REFINEMENT = 1.35


class Crowding(NamedTuple):
    """Factors on the node density, from how the estimate bends over the near probes."""

    near_zero: float
    d_mean: Floats  # of log `near_zero`, with respect to the probes' means
    d_spacing: float  # and to the log of their spacing
    jump: float  # everywhere, for two senses, if the estimate leaps from one prior peak to another
    elasticity: float  # of `jump` with respect to `near_zero`


@inlined
def only_judges(group: Integers) -> bool:
    """Whether a group has same/different judgements and nothing else."""
    return bool(group[TRIALS + SAME] == group[TRIALS] and group[SIDE] < 0)


@inlined
def _ramp(x: float, ends: tuple[float, float], most: float) -> tuple[float, float]:
    """A smooth rise from 1 at the first end to `most` at the second, and its slope."""
    t = min(max((x - ends[0]) / (ends[1] - ends[0]), 0.0), 1.0)
    return 1 + (most - 1) * t * t * (3 - 2 * t), (most - 1) * 6 * t * (1 - t) / (ends[1] - ends[0])


@inlined
def odds_refinement(
    group: Integers, modality: int, scalars: Floats, settings: Settings
) -> tuple[float, float]:
    """A factor on the node density for two senses, and the slope of its log in `p_same`.

    Under a hard threshold, the region judged "same" can be a sliver. But the Bayes factor averages
    one along every row and column of the table, so that takes prior odds near or below even.
    Somewhat before that, separate causes start to win where a narrow prior bends the estimate.
    """
    sliver = settings.judgement_refinement if only_judges(group) else 1.0
    cut = settings.auditory_cut if modality == SOUND else settings.visual_cut
    slivers, cuts = _ramp(scalars[P_SAME], _SLIVERS, sliver), _ramp(scalars[P_SAME], _CUTS, cut)
    factor = slivers[0] + cuts[0] - 1
    return factor, (slivers[1] + cuts[1]) / factor


@kernel
def escape_refinement(probe: Posterior, motor: float, most: float) -> tuple[float, Floats, float]:
    """A factor on the node density, for an estimate that escapes a narrow prior abruptly.

    The blobs there are skewed, which biases the total if the parameters fit badly. Also returns
    the derivatives of the log factor with respect to the probes' means and to the motor SD.
    """
    mean, bend, d_mean, d_motor = probe.mean, 0.0, np.zeros(PROBES), 0.0
    for k in range(PROBES - 1):
        before = mean[k - 1] if k else 0.0
        second, slope = max(mean[k + 1] - 2 * mean[k] + before, 0.0), (mean[k + 1] - before) / 2
        relative = second / (slope**2 + 3 * motor**2)
        bend += second * relative
        d_motor -= 6 * motor * relative**2
        d_mean[k + 1] += relative * (2 - slope * relative)
        d_mean[k] -= 4 * relative
        if k:
            d_mean[k - 1] += relative * (2 + slope * relative)
    factor, d_bend = _ramp(bend, _ESCAPES, most)
    for k in range(PROBES):
        d_mean[k] *= d_bend / factor
    return factor, d_mean, d_motor * d_bend / factor


@kernel
def crowding(probe: Posterior) -> Crowding:
    mean, spacing = probe.mean, probe.likelihoods.measurement[0]
    bend, d_mean = 0.0, np.zeros(PROBES)
    for k in range(_NEAR_PROBES - 1):
        second = (mean[k + 1] - 2 * mean[k] + (mean[k - 1] if k else 0.0)) / spacing
        bend += second**2
        for n, tap in (k - 1, 1.0), (k, -2.0), (k + 1, 1.0):
            if n >= 0:
                d_mean[n] += 2 * second * tap / spacing
    # Saturates, so that no prior can ask for an unbounded grid.
    share = bend / (1 + bend)
    excess = _BEND_WEIGHT * share**_INNER
    slope = _OUTER * _INNER * _BEND_WEIGHT * share ** (_INNER - 1) / (1 + bend) ** 2 / (1 + excess)
    for n in range(PROBES):
        d_mean[n] *= slope
    jump, d_jump = _ramp(bend, _JUMPS, _JUMP_REFINEMENT)
    elasticity = d_jump / jump / slope if d_jump else 0.0
    return Crowding((1 + excess) ** _OUTER, d_mean, -2 * bend * slope, jump, elasticity)
