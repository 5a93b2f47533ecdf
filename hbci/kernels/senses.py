"""One sense within a group of trials: its noise, its grid and its unisensory inference."""

import math
from typing import NamedTuple

import numpy as np

from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import WIDTH, Floats, Integers, empty, exp, largest, load, store, zeros
from hbci.kernels.layout import (
    BETA,
    BIAS,
    CENTRE,
    GAIN,
    LEVEL,
    MOTOR,
    P_SAME,
    SIDE,
    SOUND,
    STIMULI,
    Settings,
)
from hbci.kernels.measurements import (
    BLUR_CENTRE,
    MEASUREMENT,
    Axis,
    Grid,
    Windows,
    adaptive_grid,
    adaptive_grid_pullback,
    measurement_weights,
    measurement_weights_pullback,
    published_grid,
    published_step,
)
from hbci.kernels.posterior import Posterior, likelihoods_pullback, posterior, posterior_pullback
from hbci.kernels.sources import Sources, interpolate, interpolate_pullback, signed_sources
from hbci.kernels.spacing import PROBE_SPACING, PROBES, crowding, escape_refinement, odds_refinement

# The grid's spacing follows the harmonic mean of the noise between these shares of the edge.
# It does not depend on the stimuli, so a trial's likelihood does not depend on the other trials.
_TYPICAL = 0.12, 0.55
_MOST_NODES, _MOST_TERMS = 4_000_000, 40_000_000  # each about 0.5 GB of tables


class Tables(NamedTuple):
    """One unit's parameters, or their adjoints."""

    scalars: Floats
    noise: tuple[Floats, Floats]  # each modality's SD at the knots, then at its stimuli
    log_prior: Floats  # at the knots


class Sense(NamedTuple):
    modality: int
    bisensory: bool
    stimuli: Floats
    stimulus_sd: Floats
    source_sd: Floats
    typical_sd: float
    grid: Grid
    posterior: Posterior
    probe: Posterior
    too_large: bool  # in which case the rest is a placeholder


@inlined
def present(group: Integers, modality: int) -> bool:
    return bool(group[STIMULI + 2 * modality + 1] > group[STIMULI + 2 * modality])


@inlined
def noise_factors(
    scalars: Floats, group: Integers, modality: int, bisensory: bool
) -> tuple[float, float]:
    """The factors on a sense's noise for its reliability and for divided attention."""
    return scalars[group[LEVEL + modality]], scalars[BETA + modality] if bisensory else 1.0


@inlined
def shift(scalars: Floats, modality: int) -> float:
    """From a stimulus to its mean measurement, counted from the observer's own centre."""
    return float(scalars[BIAS + modality] - scalars[CENTRE])


@inlined
def shift_pullback(d_shift: float, d_scalars: Floats, modality: int) -> None:
    d_scalars[BIAS + modality] += d_shift
    d_scalars[CENTRE] -= d_shift


@kernel
def reported_sources(group: Integers, sources: Sources) -> Sources:
    """With the moments of what the group reports: the source, or its sign."""
    return signed_sources(sources) if group[SIDE] >= 0 else sources


@kernel
def _scaled(sd: Floats, location: Floats, alpha: float, beta: float, floored: bool) -> Floats:
    scaled = np.empty(len(sd))
    for n in range(len(sd)):
        scaled[n] = alpha * max(beta * sd[n], published_step(location[n]) if floored else 1e-100)
    return scaled


@kernel
def _scaled_pullback(
    scaled: Floats, d_scaled: Floats, location: Floats, alpha: float, beta: float, floored: bool
) -> tuple[float, float]:
    """Turn `d_scaled` into the unscaled SD's adjoint; return those of log alpha and log beta."""
    d_alpha, d_beta = 0.0, 0.0
    for n in range(len(scaled)):
        d_alpha += d_scaled[n] * scaled[n]
        if floored and scaled[n] == alpha * published_step(location[n]):
            d_scaled[n] = 0.0
        d_beta += d_scaled[n] * scaled[n]
        d_scaled[n] *= alpha * beta
    return d_alpha, d_beta


@inlined
def _typical_weight(knots: Floats, k: int, edge: float) -> float:
    """Knot k's weight in a mean over the typical eccentricities."""
    low, high = _TYPICAL[0] * edge, _TYPICAL[1] * edge
    return float(max(min(knots[k + 1], high) - max(knots[k], low), 0.0) / (high - low))


@kernel
def _escape(
    probe: Posterior, modality: int, scalars: Floats, settings: Settings
) -> tuple[float, Floats, float]:
    most = settings.auditory_escape if modality == SOUND else settings.visual_escape
    return escape_refinement(probe, scalars[MOTOR], most)


@kernel
def sense(
    modality: int,
    bisensory: bool,
    group: Integers,
    points: Floats,
    tables: Tables,
    sources: Sources,
    log_mass: Floats,
    reach: float,
    settings: Settings,
) -> Sense:
    noise, gain = tables.noise[modality], tables.scalars[GAIN + modality]
    alpha, beta = noise_factors(tables.scalars, group, modality, bisensory)
    floored = bisensory and settings.published != 0
    start, stop = group[STIMULI + 2 * modality], group[STIMULI + 2 * modality + 1]
    stimuli = np.empty(stop - start)
    for n in range(start, stop):
        stimuli[n - start] = points[n] + shift(tables.scalars, modality)
    stimulus_sd = _scaled(noise[start:stop], stimuli, alpha, beta, floored)
    source_sd = _scaled(interpolate(sources, noise), sources.location, alpha, beta, floored)

    inverse = 0.0
    for k in range(len(tables.log_prior) - 1):
        inverse += _typical_weight(points, k, settings.edge) / noise[k]
    probes = np.empty(PROBES)
    for k in range(PROBES):
        probes[k] = PROBE_SPACING * (k + 1) * alpha * beta / inverse
    probe = posterior(probes, sources, source_sd, log_mass)
    # The weights change over one SD, and the observer's inference over one SD / gain.
    width = alpha * beta / inverse / math.sqrt((1 + gain**2) / 2)
    # A notch in the noise bends the estimate too, so the two reasons to crowd add up.
    crowded = crowding(probe)
    notch = 1 / (1 / (noise[0] * inverse) + crowded.near_zero - 1)
    step = settings.unisensory_step
    if bisensory:
        step = settings.auditory_step if modality == SOUND else settings.visual_step
        step *= 1 + settings.widening * (1 - notch)
        step /= odds_refinement(group, modality, tables.scalars, settings)[0]
        step /= _escape(probe, modality, tables.scalars, settings)[0] * crowded.jump

    span = stimuli[-1] - stimuli[0] + 2 * reach * stimulus_sd.max()
    too_large = not span < _MOST_NODES * (0.1 if settings.fixed_grid else width * step)
    if not too_large:
        if settings.fixed_grid:
            grid = published_grid(stimuli, stimulus_sd, bisensory, modality == SOUND, reach)
        else:
            grid = adaptive_grid(stimuli, stimulus_sd, width, notch, step, settings.blur, reach)
        too_large = grid.nodes.shape[1] * len(log_mass) + grid.windows.size > _MOST_TERMS
    if too_large:
        grid = adaptive_grid(stimuli, stimulus_sd, span, 1.0, 1.0, settings.blur, reach)

    perceived = np.empty(grid.nodes.shape[1])
    for i in range(len(perceived)):
        perceived[i] = gain * grid.nodes[MEASUREMENT, i]
    inferred = posterior(perceived, reported_sources(group, sources), source_sd, log_mass)
    return Sense(
        modality, bisensory, stimuli, stimulus_sd, source_sd, 1 / inverse, grid, inferred, probe,
        too_large,
    )  # fmt: skip


@kernel
def axis_of(sensed: Sense, windows: Windows, summed: bool, pulled_back: bool) -> Axis:
    log_weight = measurement_weights(sensed.grid, windows, sensed.stimuli, sensed.stimulus_sd)
    weight, peak = empty(windows.size * summed), zeros(windows.size // WIDTH + WIDTH)
    for at in range(0, windows.size, WIDTH):
        peak[np.uint64(at // WIDTH)] = largest(load(log_weight, at))
    for at in range(0, len(weight), WIDTH):
        store(weight, at, exp(load(log_weight, at)))
    d_log_weight = zeros(windows.size * pulled_back)
    return Axis(windows, log_weight, weight, peak, d_log_weight, sensed.modality)


@kernel
def sense_pullback(
    sensed: Sense,
    axis: Axis,
    d_perceived: Floats,
    d_source_sd: Floats,
    group: Integers,
    points: Floats,
    tables: Tables,
    sources: Sources,
    settings: Settings,
    d_tables: Tables,
    d_log_mass: Floats,
) -> None:
    modality, bisensory, stimuli, stimulus_sd, source_sd, typical_sd, grid, _, probe, _ = sensed
    noise, gain = tables.noise[modality], tables.scalars[GAIN + modality]
    d_noise, d_scalars = d_tables.noise[modality], d_tables.scalars
    alpha, beta = noise_factors(tables.scalars, group, modality, bisensory)
    floored = bisensory and settings.published != 0

    d_nodes, d_sd = measurement_weights_pullback(grid, stimuli, stimulus_sd, axis)
    for i in range(len(d_perceived)):
        shift_pullback(-d_nodes[BLUR_CENTRE, i], d_scalars, modality)
        d_nodes[MEASUREMENT, i] += gain * d_perceived[i]
        d_scalars[GAIN + modality] += grid.nodes[MEASUREMENT, i] * d_perceived[i]
    d_width = 0.0
    if not settings.fixed_grid:
        d_width, d_notch, d_step = adaptive_grid_pullback(grid, d_nodes)
        d_scalars[GAIN + modality] -= d_width * gain / (1 + gain**2)
        d_step *= bisensory
        d_scalars[P_SAME] -= d_step * odds_refinement(group, modality, tables.scalars, settings)[1]
        _, d_escape, d_motor = _escape(probe, modality, tables.scalars, settings)
        d_scalars[MOTOR] -= d_step * d_motor
        crowded, d_mean, d_spacing, _, elasticity = crowding(probe)
        nearness = typical_sd / noise[0] + crowded - 1
        d_notch -= d_step * settings.widening / (nearness + settings.widening * (nearness - 1))
        d_nearness = -d_notch / nearness
        d_crowding = d_nearness * crowded - d_step * elasticity
        d_notch = -d_nearness * typical_sd / noise[0]
        d_noise[0] += d_notch / noise[0]
        for k in range(PROBES):
            d_mean[k] = d_crowding * d_mean[k] - d_step * d_escape[k]
        d_terms = posterior_pullback(probe, sources.moments, np.zeros(PROBES), d_mean)
        d_probes = np.zeros(PROBES)
        d_log_mass += likelihoods_pullback(probe.likelihoods, d_terms, d_probes, d_source_sd)
        # From here on, the adjoint of the log typical SD, which the probes follow too.
        d_width += d_crowding * d_spacing
        for k in range(PROBES):
            d_width += d_probes[k] * probe.likelihoods.measurement[k]
        for k in range(len(tables.log_prior) - 1):
            pull = _typical_weight(points, k, settings.edge) * typical_sd / noise[k] ** 2
            d_noise[k] += (d_width - d_notch) * pull

    at_stimuli = _scaled_pullback(stimulus_sd, d_sd, stimuli, alpha, beta, floored)
    at_sources = _scaled_pullback(source_sd, d_source_sd, sources.location, alpha, beta, floored)
    for n in range(len(stimuli)):
        d_noise[group[STIMULI + 2 * modality] + n] += d_sd[n]
    interpolate_pullback(sources, d_source_sd, d_noise)
    d_scalars[group[LEVEL + modality]] += (d_width + at_stimuli[0] + at_sources[0]) / alpha
    if bisensory:
        d_scalars[BETA + modality] += (d_width + at_stimuli[1] + at_sources[1]) / beta
