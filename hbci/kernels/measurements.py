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
    log,
    maximum,
    minimum,
    padded,
    sqrt,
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


class Windows(NamedTuple):
    """Stretches of nodes in whole vectors, packed into one array of `size` values.

    Window n has its value for node i at `offset[n] + i`, from first to stop. It may be empty.
    """

    offset: Integers
    first: Integers
    stop: Integers
    size: int


class Grid(NamedTuple):
    nodes: Floats
    tangents: Floats  # of `nodes`, with respect to the logs of the notch and of the step
    windows: Windows  # the nodes that each stimulus reaches
    reach: float  # in SDs


class Axis(NamedTuple):
    """One sense's weights as trials read them, with their adjoint."""

    windows: Windows  # one for each stimulus
    log_weight: Floats
    weight: Floats  # exp(log_weight), if a table is summed against it
    peak: Floats  # of each vector of log weights
    d_log_weight: Floats
    modality: int  # the column of the trials that picks a stimulus


@kernel
def windows_of(first: Integers, stop: Integers) -> Windows:
    offset, size = np.empty(len(first), np.int64), 0
    for n in range(len(first)):
        offset[n] = size - first[n]
        size += max(stop[n] - first[n], 0)
    return Windows(offset, first, stop, size)


@kernel
def _keep_reached(layers: Floats, stimuli: Floats, sd: Floats, reach: float) -> Grid:
    """Drop the nodes that no stimulus reaches: most of them, if stimuli are few and noise low.

    `layers` are the nodes, then any tangents.
    """
    x = layers[0, MEASUREMENT]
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
    out = np.zeros((len(layers), _ROWS, padded(count)))
    for layer in range(len(layers)):
        for row in range(_ROWS):
            # Padding repeats the last measurement and has no weight.
            for i in range(padded(count) if row == MEASUREMENT else count):
                out[layer, row, i] = layers[layer, row, np.uint64(kept[min(i, count - 1)])]
    for n in range(len(stimuli)):
        first[n] = position[first[n]] // WIDTH * WIDTH
        stop[n] = padded(position[stop[n]])
    return Grid(out[0], out[1:], windows_of(first, stop), reach)


@inlined
def _walk_to(x: Floats, index: int, value: float) -> int:
    """The first index with x >= value. Stimuli are sorted, so it is near the previous one."""
    while index > 0 and x[index - 1] >= value:
        index -= 1
    while index < len(x) and x[index] < value:
        index += 1
    return index


@inlined
def _slope(layers: Floats, at: int) -> Lanes:
    near = load(layers, at + 1) - load(layers, at - 1)
    return near * (8 / 12) - (load(layers, at + 2) - load(layers, at - 2)) * (1 / 12)


@inlined
def _bend(factor: float, t: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """asinh(factor * sinh(t)), and its derivatives with respect to log(factor) and log(t)."""
    sign = where_above(t, 0.0, 1.0, -1.0)
    curved = minimum(sign * t, 40.0)  # Further out it is a straight line.
    growth = exp(curved)
    sinh, cosh = 0.5 * factor * (growth - 1.0 / growth), 0.5 * factor * (growth + 1.0 / growth)
    root = sqrt(1.0 + sinh * sinh)
    return t + sign * (log(sinh + root) - curved), sign * sinh / root, t * cosh / root


@kernel
def adaptive_grid(
    stimuli: Floats, sd: Floats, width: float, notch: float, step: float, blur: float, reach: float
) -> Grid:
    """Nodes `step * width` apart, and closer near zero by the factor `notch`.

    They move smoothly with all three, and come and go only where no stimulus reaches, so the
    likelihood has no steps for an optimiser or a sampler to find.
    """
    low, high = math.inf, -math.inf
    for n in range(len(stimuli)):
        low, high = min(low, stimuli[n] - reach * sd[n]), max(high, stimuli[n] + reach * sd[n])
    margin = 3 * _STENCIL + 1
    low = largest(_bend(1 / notch, broadcast(low / (_RAMP * width)))[0]) * _RAMP / step
    high = largest(_bend(1 / notch, broadcast(high / (_RAMP * width)))[0]) * _RAMP / step
    start = math.floor(low) - margin
    count = padded(math.ceil(high) + margin - start)
    layers, size = np.zeros((3, _ROWS, count)), _ROWS * count
    for i in range(count):
        layers[0, MEASUREMENT, i] = (start + i) * step / _RAMP
    for i in range(0, count, WIDTH):
        bent = _bend(notch, load(layers, i))
        for layer in range(3):
            store(layers, layer * size + i, _RAMP * width * bent[layer])
    # Stencils run over the ends of a row, which spoils only nodes in the margin.
    for layer in range(3):
        for i in range(_STENCIL, count - _STENCIL, WIDTH):
            at = layer * size + i
            bend = load(layers, at - 1) - 2.0 * load(layers, at) + load(layers, at + 1)
            store(layers, at + BLUR_CENTRE * count, load(layers, at) - 0.5 * blur * bend)
            variance = blur * _slope(layers, i) * _slope(layers, at)
            store(layers, at + _VARIANCE * count, 2.0 * variance if layer else variance)
        for at in range(layer * size, layer * size + count, WIDTH):
            store(layers, at + _CENTRE_STEP * count, _slope(layers, at + BLUR_CENTRE * count))
            store(layers, at + _VARIANCE_STEP * count, _slope(layers, at + _VARIANCE * count))
    return _keep_reached(layers, stimuli, sd, reach)


@kernel
def adaptive_grid_pullback(grid: Grid, d_nodes: Floats) -> tuple[float, float, float]:
    """The adjoints of the logs of the width, the notch and the step."""
    nodes, count = grid.nodes, grid.nodes.shape[1]
    d_width = d_notch = d_step = broadcast(0.0)
    for row in range(_ROWS):
        power = 2.0 if row in (_VARIANCE, _VARIANCE_STEP) else 1.0
        for at in range(row * count, (row + 1) * count, WIDTH):
            d_width += power * load(nodes, at) * load(d_nodes, at)
            d_notch += load(grid.tangents, at) * load(d_nodes, at)
            d_step += load(grid.tangents, nodes.size + at) * load(d_nodes, at)
    return total(d_width), total(d_notch), total(d_step)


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
    nodes = np.zeros((1, _ROWS, len(x)))
    for i in range(len(x)):
        nodes[0, MEASUREMENT, i] = nodes[0, BLUR_CENTRE, i] = x[i]
        nodes[0, _CENTRE_STEP, i] = 0.5 * (x[min(i + 1, len(x) - 1)] - x[max(i - 1, 0)])
    return _keep_reached(nodes, stimuli, sd, reach)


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
def measurement_weights(grid: Grid, windows: Windows, stimuli: Floats, sd: Floats) -> Floats:
    """Log weights that give N(x; stimulus, sd) once every node is blurred into a blob.

    They are the derivative along the grid of Φ((centre - stimulus) / sqrt(sd² - variance)):
    never negative, and exact however far into the tail where the grid is even.
    """
    nodes, (start, first, stop, size) = grid.nodes, windows
    log_weight, distance = empty(size), empty(size)
    for n in range(len(stimuli)):
        for i in range(first[n], stop[n], WIDTH):
            offset, precision, stretch, valid = _sharpened(nodes, i, stimuli[n], sd[n])
            store(log_weight, start[n] + i, stretch * stretch * precision * (0.5 / math.pi))
            squared = offset * offset * precision
            over = _overshoot(squared, grid.reach)
            squared = where_above(valid, 0.0, squared + 2.0 * over * over, -2 * NEVER)
            store(distance, start[n] + i, squared)
    take_logs(log_weight, 0, size, 0.5)
    for at in range(0, size, WIDTH):
        store(log_weight, at, load(log_weight, at) - 0.5 * load(distance, at))
    return log_weight


@kernel
def measurement_weights_pullback(
    grid: Grid, stimuli: Floats, sd: Floats, axis: Axis
) -> tuple[Floats, Floats]:
    """The adjoints of the grid's nodes and of each stimulus's SD."""
    nodes, (start, first, stop, _), d_log_weight = grid.nodes, axis.windows, axis.d_log_weight
    count = nodes.shape[1]
    d_nodes, d_sd = zeros(_ROWS * count).reshape(_ROWS, count), np.empty(len(stimuli))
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
            tapered = d_value * _overshoot(offset * z, grid.reach)
            fall = z * (d_value + 4.0 * tapered)
            d_variance = 0.5 * (d_value * precision - fall * z) + pull * z * precision
            add_to(d_nodes, BLUR_CENTRE * count + i, pull * precision - fall)
            add_to(d_nodes, _VARIANCE * count + i, d_variance)
            add_to(d_nodes, _CENTRE_STEP * count + i, d_stretch)
            add_to(d_nodes, _VARIANCE_STEP * count + i, 0.5 * d_stretch * z)
            d_blur += d_variance
        d_sd[n] = -2 * sd[n] * total(d_blur)
    return d_nodes, d_sd
