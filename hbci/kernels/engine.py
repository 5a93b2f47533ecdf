"""The log-likelihood of every trial and its gradient, in one pass over each group of trials."""

import math

import numpy as np

from hbci.kernels.compilation import entry_point, inlined, kernel
from hbci.kernels.criterion import score_thresholds
from hbci.kernels.groups import score_bisensory, score_unisensory
from hbci.kernels.lanes import LOG_LIMIT, NEVER, Floats, Integers
from hbci.kernels.layout import (
    CENTRE,
    GAIN,
    LAPSE,
    MOTOR,
    ROW,
    SAME,
    SIDE,
    SOUND,
    TRIALS,
    UNIT,
    VISION,
    Settings,
)
from hbci.kernels.ledger import give_up, log_likelihoods, new_ledger
from hbci.kernels.senses import Tables, noise_factors, present
from hbci.kernels.sources import (
    Sources,
    graded_sources,
    interpolate,
    interpolate_pullback,
    prior_geometry,
    published_sources,
    source_count,
)
from hbci.kernels.spacing import odds_refinement, only_judges

_COARSENING = 1.25
# Relative to the edge. Noise that stays under this out to the edge would need too many sources.
_LEAST_NOISE = 1e-4


@kernel
def _sources(
    group: Integers, knots: Floats, tables: Tables, geometry: Floats, settings: Settings
) -> Sources:
    bisensory = present(group, VISION) and present(group, SOUND)
    if settings.published:
        return published_sources(bisensory, settings.flexible != 0, settings.edge, knots)
    precision, reach = np.zeros(len(knots)), 0.0
    for modality in range(2):
        if present(group, modality):
            alpha, beta = noise_factors(tables.scalars, group, modality, bisensory)
            noise = tables.noise[modality]
            for k in range(len(knots)):
                precision[k] += 1 / (alpha * beta * noise[k]) ** 2
            for k in range(len(knots) - 1 if settings.relief else 0):
                rise = 2 * (noise[k + 1] - noise[k]) / (noise[k + 1] + noise[k])
                precision[k] += (settings.relief * rise / (knots[k + 1] - knots[k])) ** 2
            reach = max(reach, tables.scalars[GAIN + modality] * settings.edge)
    density = settings.source_density
    count = source_count(geometry, precision, tables.log_prior, reach, density, bisensory)
    return graded_sources(count, settings.edge, knots)


@kernel
def _prior_mass(sources: Sources, log_prior: Floats, renormalise: bool) -> Floats:
    """The prior's log mass at each source node."""
    log_mass, peak, mass = interpolate(sources, log_prior), NEVER, 0.0
    for n in range(len(log_mass)):
        log_mass[n] += sources.log_weight[n]
        peak = max(peak, log_mass[n])
    if renormalise:
        for n in range(len(log_mass)):
            mass += sources.moments[-2, n] * math.exp(max(log_mass[n] - peak, -LOG_LIMIT))
        shift = peak + math.log(mass)
        for n in range(len(log_mass)):
            log_mass[n] -= shift
    return log_mass


@kernel
def _prior_mass_pullback(
    sources: Sources, log_mass: Floats, renormalise: bool, d_log_mass: Floats, d_log_prior: Floats
) -> None:
    if renormalise:
        d_shift = d_log_mass.sum()
        for n in range(len(log_mass)):
            share = sources.moments[-2, n] * math.exp(max(log_mass[n], -LOG_LIMIT))
            d_log_mass[n] -= d_shift * share
    interpolate_pullback(sources, d_log_mass, d_log_prior)


@kernel
def _settings(o: Floats, coarsening: float) -> Settings:
    alone, visual, auditory = coarsening * o[3], coarsening * o[4], coarsening * o[5]
    return Settings(
        o[0], o[1], o[2], alone, visual, auditory, o[6], o[7], o[8], o[9], o[10], o[11], o[12],
        o[13], o[14], o[15], o[16], o[17], o[18], o[19], o[20],
    )  # fmt: skip


@inlined
def _can_coarsen(group: Integers, scalars: Floats, settings: Settings) -> bool:
    """Whether a grid that is too large can spread out, without blobs wider than the noise."""
    step = settings.visual_step / odds_refinement(group, VISION, scalars, settings)[0]
    if not (present(group, VISION) and present(group, SOUND)):
        step = settings.unisensory_step
    return bool(not settings.fixed_grid and _COARSENING * step < 1.2)


@inlined
def _has_closed_form(group: Integers, settings: Settings) -> bool:
    if present(group, VISION) and present(group, SOUND):
        return bool(settings.criterion and only_judges(group))
    return bool(group[SIDE] >= 0)


@kernel
def _set_apart(groups: Integers, scalars: Floats, settings: Settings) -> Integers:
    """Give judgements their own group where they need a finer grid than location reports."""
    parts, count = np.empty((2 * len(groups), groups.shape[1]), np.int64), 0
    for n in range(len(groups)):
        located, judged = parts[count], parts[count + 1]
        for column in range(groups.shape[1]):
            located[column] = judged[column] = groups[n, column]
        start = judged[TRIALS + VISION] = judged[TRIALS + SOUND] = located[TRIALS + SAME]
        own = scalars[located[UNIT]]
        coarser = odds_refinement(located, VISION, own, settings)[0]
        finer = odds_refinement(judged, VISION, own, settings)[0] > coarser
        if finer and located[TRIALS] < start < located[TRIALS + SAME + 1]:
            located[TRIALS + SAME + 1] = start
            count += 1
        count += 1
    return parts[:count]


@entry_point
def log_likelihood(
    scalars: Floats,
    visual_noise: Floats,
    auditory_noise: Floats,
    log_prior: Floats,
    log_guess: Floats,
    response: Floats,
    visual_points: Floats,
    auditory_points: Floats,
    groups: Integers,
    trials: Integers,
    options: Floats,
    cotangent: Floats,
) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats]:
    """Each trial's log-likelihood, then the adjoints of the first five arguments.

    The adjoints are the gradient of `cotangent @ log_likelihood`, and are skipped if `cotangent`
    is empty. Matrices have one row a unit; `layout` describes their columns. Trials get NaN if
    their parameters are impossible or their grid would be too large.
    """
    settings, ledger = _settings(options, 1.0), new_ledger(response, log_guess, cotangent)
    d_scalars, d_log_prior = np.zeros(scalars.shape), np.zeros(log_prior.shape)
    d_visual, d_auditory = np.zeros(visual_noise.shape), np.zeros(auditory_noise.shape)
    renormalise, geometry = not settings.published or settings.flexible != 0, np.empty((0, 0))
    usable, checked, measured = False, -1, -1  # the units that `usable` and `geometry` describe
    groups = _set_apart(groups, scalars, settings)
    for index in range(len(groups)):
        group = groups[index]
        u = group[UNIT]
        points, knots = (
            (visual_points[u], auditory_points[u]),
            visual_points[u, : len(log_prior[u])],
        )
        tables = Tables(scalars[u], (visual_noise[u], auditory_noise[u]), log_prior[u])
        d_tables = Tables(d_scalars[u], (d_visual[u], d_auditory[u]), d_log_prior[u])
        rows = trials[group[TRIALS] : group[TRIALS + SAME + 1], ROW]
        if checked != u:
            usable, checked = _usable(tables, settings.edge), u
        if not usable:
            give_up(ledger, rows)
            continue
        if _has_closed_form(group, settings):
            score_thresholds(group, points, trials, tables, ledger, d_tables)
            continue
        if measured != u:
            geometry, measured = prior_geometry(knots, log_prior[u], settings.edge), u
        sources = _sources(group, knots, tables, geometry, settings)
        log_mass = _prior_mass(sources, log_prior[u], renormalise)
        # Lapses nearly always keep every trial well above the terms left out. When they do not,
        # the group is scored again on a grid that reaches further.
        depth, grids = settings.depth, settings
        while True:
            job = group, points, trials, tables, sources, log_mass, depth, grids, ledger, d_tables
            if present(group, VISION) and present(group, SOUND):
                needed, d_log_mass = score_bisensory(*job)
            else:
                needed, d_log_mass = score_unisensory(*job)
            if math.isnan(needed) and _can_coarsen(group, tables.scalars, grids):
                grids = _settings(options, _COARSENING * grids.visual_step / settings.visual_step)
            elif needed > depth:
                depth *= 1.5 if needed < 1.5 * depth else 2.25
            else:
                break
        if math.isnan(needed):
            give_up(ledger, rows)
        elif len(cotangent):
            _prior_mass_pullback(sources, log_mass, renormalise, d_log_mass, d_log_prior[u])
            for row in rows:
                d_scalars[u, LAPSE] += ledger.d_lapse[row]
    return log_likelihoods(ledger), d_scalars, d_visual, d_auditory, d_log_prior, ledger.d_log_guess


@kernel
def _usable(tables: Tables, edge: float) -> bool:
    """Whether grids can be built. A sampler may propose anything, and sizes come from these."""
    usable = tables.scalars[MOTOR] > 0 and tables.scalars[LAPSE] <= 1
    for n in range(len(tables.scalars)):
        usable &= (-1e6 if CENTRE <= n < GAIN else 0) <= tables.scalars[n] < 1e6
    for value in tables.scalars[GAIN:]:
        usable &= value > 1e-6
    for noise in tables.noise:
        usable &= noise[len(tables.log_prior) - 1] > _LEAST_NOISE * edge
        for value in noise:
            usable &= 1e-9 < value < 1e9
    for value in tables.log_prior:
        usable &= abs(value) < 1e20
    return bool(usable)
