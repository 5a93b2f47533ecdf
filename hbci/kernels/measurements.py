"""The grid over one sense's measurements, and each stimulus's weights on it."""

import math
from typing import NamedTuple

import numpy as np

from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import (
    NEVER,
    WIDTH,
    Floats,
    Integers,
    Lanes,
    add_to,
    broadcast,
    empty,
    exp,
    lanes_above,
    largest,
    load,
    maximum,
    minimum,
    padded,
    store,
    take_logs,
    total,
    where_above,
    zeros,
)

# Rows of `Grid.nodes`: the measurement; the centre and variance of the blur to be undone there;
# and the change in those two from one node to the next.
MEASUREMENT, BLUR_CENTRE, _VARIANCE, _CENTRE_STEP, _VARIANCE_STEP, _ROWS = range(6)
# Nodes that a five-point stencil reaches to each side.
_STENCIL = 2
# In widths: how far from zero the spacing takes to open up.
_RAMP = 7.0
_TAPER = 3.0  # in squared SDs


class Grid(NamedTuple):
    nodes: Floats
    notch_tangent: Floats  # derivative of `nodes` with respect to the log of the notch
    # The nodes that each stimulus reaches, in whole vectors.
    first: Integers
    stop: Integers
    reach: float  # in SDs


class Weights(NamedTuple):
    """Stimulus n has log weight `log_weight[offset[n] + i]` at node i, from first to stop."""

    log_weight: Floats
    offset: Integers
    first: Integers
    stop: Integers


class Axis(NamedTuple):
    """One sense's weights as trials read them, with their adjoint."""

    weights: Weights
    weight: Floats  # exp(log_weight), if a table is summed against it
    peak: Floats  # of each vector of log weights
    d_log_weight: Floats
    modality: int  # the column of the trials that picks a stimulus


@kernel
def _keep_reached(
    nodes: Floats, tangent: Floats, stimuli: Floats, sd: Floats, reach: float
) -> Grid:
    """Drop the nodes that no stimulus reaches: most of them, if stimuli are few and noise low."""
    x = nodes[MEASUREMENT]
    first, stop = np.empty(len(stimuli), np.int64), np.empty(len(stimuli), np.int64)
    opened = np.zeros(len(x) + 1, np.int64)
    low, high = 0, 0
    for n in range(len(stimuli)):
        low = _walk_to(x, low, stimuli[n] - reach * sd[n])
        high = _walk_to(x, high, stimuli[n] + reach * sd[n])
        first[n], stop[n] = low, high
        # A blob draws on one neighbour to each side.
        opened[max(0, low - 1)] += 1
        opened[min(len(x), high + 1)] -= 1
    kept, position = np.empty(len(x), np.int64), np.zeros(len(x) + 1, np.int64)
    windows = 0
    for i in range(len(x)):
        windows += opened[i]
        kept[position[i]] = i
        position[i + 1] = position[i] + (windows > 0)
    count = position[len(x)]
    kept_nodes, kept_tangent = np.zeros((_ROWS, padded(count))), np.zeros((_ROWS, padded(count)))
    for i in range(padded(count)):
        # Padding repeats the last measurement and has no weight.
        for row in range(_ROWS if i < count else 1):
            kept_nodes[row, i] = nodes[row, kept[min(i, count - 1)]]
            kept_tangent[row, i] = tangent[row, kept[min(i, count - 1)]]
    for n in range(len(stimuli)):
        first[n] = position[first[n]] // WIDTH * WIDTH
        stop[n] = padded(position[stop[n]])
    return Grid(kept_nodes, kept_tangent, first, stop, reach)


@inlined
def _walk_to(x: Floats, index: int, value: float) -> int:
    """The first index with x >= value. Stimuli are sorted, so it is near the previous one."""
    while index > 0 and x[index - 1] >= value:
        index -= 1
    while index < len(x) and x[index] < value:
        index += 1
    return index


@inlined
def _slope(table: Floats, row: int, i: int) -> float:
    near, far = table[row, i + 1] - table[row, i - 1], table[row, i + 2] - table[row, i - 2]
    return float(near * (8 / 12) - far * (1 / 12))


@inlined
def _bend(factor: float, t: float) -> tuple[float, float]:
    """asinh(factor * sinh(t)), and its derivative with respect to log(factor)."""
    if factor == 1 or abs(t) > 40:
        return t + math.copysign(1.0, t) * math.log(factor), math.tanh(t)
    growth = math.exp(abs(t))
    y = 0.5 * factor * (growth - 1 / growth)
    root = math.sqrt(1 + y * y)
    return math.copysign(math.log(y + root), t), math.copysign(y / root, t)


@kernel
def adaptive_grid(
    stimuli: Floats, sd: Floats, width: float, notch: float, step: float, blur: float, reach: float
) -> Grid:
    """Nodes `step * width` apart, and closer near zero by the factor `notch`.

    They move smoothly with `width` and `notch`, and come and go only where no stimulus reaches,
    so the likelihood has no steps for an optimiser or a sampler to find.
    """
    low, high = math.inf, -math.inf
    for n in range(len(stimuli)):
        low, high = min(low, stimuli[n] - reach * sd[n]), max(high, stimuli[n] + reach * sd[n])
    margin = 3 * _STENCIL + 1
    start = math.floor(_bend(1 / notch, low / (_RAMP * width))[0] * _RAMP / step) - margin
    count = math.ceil(_bend(1 / notch, high / (_RAMP * width))[0] * _RAMP / step) + margin - start
    nodes, tangent = np.zeros((_ROWS, count)), np.zeros((_ROWS, count))
    for i in range(count):
        x, dx = _bend(notch, (start + i) * step / _RAMP)
        nodes[MEASUREMENT, i], tangent[MEASUREMENT, i] = _RAMP * width * x, _RAMP * width * dx
    for i in range(_STENCIL, count - _STENCIL):
        for table in nodes, tangent:
            here = table[MEASUREMENT, i]
            bend = table[MEASUREMENT, i - 1] - 2 * here + table[MEASUREMENT, i + 1]
            table[BLUR_CENTRE, i] = here - 0.5 * blur * bend
        spacing = _slope(nodes, MEASUREMENT, i)
        nodes[_VARIANCE, i] = blur * spacing**2
        tangent[_VARIANCE, i] = 2 * blur * spacing * _slope(tangent, MEASUREMENT, i)
    for i in range(2 * _STENCIL, count - 2 * _STENCIL):
        for table in nodes, tangent:
            table[_CENTRE_STEP, i] = _slope(table, BLUR_CENTRE, i)
            table[_VARIANCE_STEP, i] = _slope(table, _VARIANCE, i)
    return _keep_reached(nodes, tangent, stimuli, sd, reach)


@kernel
def adaptive_grid_pullback(grid: Grid, d_nodes: Floats) -> tuple[float, float]:
    """The adjoints of log(width) and log(notch)."""
    nodes, tangent = grid.nodes, grid.notch_tangent
    d_width, d_notch = 0.0, 0.0
    for row in range(_ROWS):
        power = 2 if row in (_VARIANCE, _VARIANCE_STEP) else 1
        for i in range(nodes.shape[1]):
            d_width += power * nodes[row, i] * d_nodes[row, i]
            d_notch += tangent[row, i] * d_nodes[row, i]
    return d_width, d_notch


@inlined
def published_step(location: float) -> float:
    """The spacing of the published bisensory grid, which is also its floor on every SD."""
    return 0.5 if abs(location) > 15 else 0.25 if abs(location) > 5 else 0.1


@kernel
def published_grid(stimuli: Floats, sd: Floats, bisensory: bool, sound: bool, reach: float) -> Grid:
    """The trapezoid rule on the nodes of Liu et al. (2026)."""
    sds, extra = (4.0, 5.0 * sound) if bisensory else (5.0, 0.0)
    low, high = stimuli[0] - sds * sd[0] - extra, stimuli[-1] + sds * sd[-1] + extra
    if bisensory:
        below, above = max(0, -30 - math.floor(2 * low)), max(0, math.ceil(2 * high) - 30)
        x = np.empty(below + 181 + above)
        for i in range(len(x)):
            k = abs(i - below - 90)
            outward = k / 10 if k <= 50 else 5 + (k - 50) / 4 if k <= 90 else 15 + (k - 90) / 2
            x[i] = math.copysign(outward, i - below - 90)
    else:
        step = min(0.1, (high - low) / 1023)
        x = np.empty(1024 if step < 0.1 else math.ceil((high + 1e-9 - low) / 0.1))
        for i in range(len(x)):
            x[i] = low + i * step
    nodes = np.zeros((_ROWS, len(x)))
    for i in range(len(x)):
        nodes[MEASUREMENT, i] = nodes[BLUR_CENTRE, i] = x[i]
        nodes[_CENTRE_STEP, i] = 0.5 * (x[min(i + 1, len(x) - 1)] - x[max(i - 1, 0)])
    return _keep_reached(nodes, np.zeros((_ROWS, len(x))), stimuli, sd, reach)


@inlined
def _sharpened(
    nodes: Floats, i: int, stimulus: float, sd: float
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Offset, precision and stretch of the sharpened Gaussian, and (if positive) its validity."""
    count = nodes.shape[1]
    offset = load(nodes, BLUR_CENTRE * count + i) - stimulus
    variance = sd * sd - load(nodes, _VARIANCE * count + i)
    precision = 1.0 / where_above(variance, 0.0, variance, 1.0)
    drift = 0.5 * offset * precision * load(nodes, _VARIANCE_STEP * count + i)
    stretch = load(nodes, _CENTRE_STEP * count + i) + drift
    return offset, precision, where_above(stretch, 0.0, stretch, 1.0), minimum(variance, stretch)


@inlined
def _overshoot(squared: Lanes, reach: float) -> Lanes:
    """Weights taper by exp(-this²) where their reach ends, so that nodes leave without a step."""
    return maximum(squared - (reach * reach - _TAPER), 0.0)


@kernel
def measurement_weights(grid: Grid, stimuli: Floats, sd: Floats) -> Weights:
    """Weights that give N(x; stimulus, sd) once every node is blurred into a blob.

    They are the derivative along the grid of Φ((centre - stimulus) / sqrt(sd² - variance)):
    never negative, and exact however far into the tail where the grid is even.
    """
    nodes, first, stop = grid.nodes, grid.first, grid.stop
    start = np.empty(len(stimuli), np.int64)
    size = 0
    for n in range(len(stimuli)):
        start[n] = size - first[n]
        size += stop[n] - first[n]
    log_weight, distance = empty(size), empty(size)
    for n in range(len(stimuli)):
        for i in range(first[n], stop[n], WIDTH):
            offset, precision, stretch, valid = _sharpened(nodes, i, stimuli[n], sd[n])
            store(log_weight, start[n] + i, stretch * stretch * precision * (0.5 / math.pi))
            squared = offset * offset * precision
            over = _overshoot(squared, grid.reach)
            squared = where_above(valid, 0.0, squared + 2.0 * over * over, -2 * NEVER)
            store(distance, start[n] + i, squared)
    take_logs(log_weight, 0, size)
    for at in range(0, size, WIDTH):
        store(log_weight, at, 0.5 * (load(log_weight, at) - load(distance, at)))
    return Weights(log_weight, start, first, stop)


@kernel
def measurement_weights_pullback(
    grid: Grid, stimuli: Floats, sd: Floats, weights: Weights, d_log_weight: Floats
) -> tuple[Floats, Floats]:
    """The adjoints of the grid's nodes and of each stimulus's SD."""
    nodes, first, stop, start = grid.nodes, grid.first, grid.stop, weights.offset
    count = nodes.shape[1]
    d_nodes, d_sd = np.zeros((_ROWS, count)), np.empty(len(stimuli))
    for n in range(len(stimuli)):
        d_blur = broadcast(0.0)
        for i in range(first[n], stop[n], WIDTH):
            d_value = load(d_log_weight, start[n] + i)
            if not lanes_above(maximum(d_value, 0.0 - d_value), 0.0):
                continue
            offset, precision, stretch, _ = _sharpened(nodes, i, stimuli[n], sd[n])
            d_stretch = d_value / stretch
            pull = 0.5 * d_stretch * load(nodes, _VARIANCE_STEP * count + i)
            z = offset * precision
            fall = d_value * z * (1.0 + 4.0 * _overshoot(offset * z, grid.reach))
            d_variance = 0.5 * (d_value * precision - fall * z) + pull * z * precision
            add_to(d_nodes, BLUR_CENTRE * count + i, pull * precision - fall)
            add_to(d_nodes, _VARIANCE * count + i, d_variance)
            add_to(d_nodes, _CENTRE_STEP * count + i, d_stretch)
            add_to(d_nodes, _VARIANCE_STEP * count + i, 0.5 * d_stretch * z)
            d_blur += d_variance
        d_sd[n] = -2 * sd[n] * total(d_blur)
    return d_nodes, d_sd


@kernel
def axis_of(weights: Weights, modality: int, summed: bool, pulled_back: bool) -> Axis:
    log_weight, size = weights.log_weight, len(weights.log_weight)
    weight, peak = empty(size * summed), zeros(size // WIDTH + WIDTH)
    for at in range(0, size, WIDTH):
        peak[np.uint64(at // WIDTH)] = largest(load(log_weight, at))
    for at in range(0, len(weight), WIDTH):
        store(weight, at, exp(load(log_weight, at)))
    return Axis(weights, weight, peak, zeros(size * pulled_back), modality)
