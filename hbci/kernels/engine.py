"""The log-likelihood of every trial and its gradient, in one pass over each group of trials."""

import math
from typing import Any

import numpy as np

from hbci.kernels.blobs import SOFT_ROWS, fill_blobs, fill_blobs_pullback
from hbci.kernels.compilation import entry_point, inlined, kernel
from hbci.kernels.fusion import fusion, fusion_pullback
from hbci.kernels.lanes import LOG_LIMIT, NEVER, Floats, Integers, zeros_like
from hbci.kernels.layout import (
    GAIN,
    LAPSE,
    MOTOR,
    P_SAME,
    ROW,
    SAME,
    SOUND,
    STIMULI,
    TRIALS,
    UNIT,
    VISION,
    Settings,
)
from hbci.kernels.measurements import certain_weights
from hbci.kernels.posterior import likelihoods, likelihoods_pullback, posterior_pullback
from hbci.kernels.responses import (
    Cutoffs,
    Ledger,
    Weighted,
    blob_envelopes,
    choice_reports,
    location_reports,
)
from hbci.kernels.senses import Sense, Tables, noise_factors, sense, sense_pullback
from hbci.kernels.sources import (
    Sources,
    graded_sources,
    interpolate,
    interpolate_pullback,
    prior_geometry,
    published_sources,
    source_count,
)
from hbci.kernels.strategies import branches, reports, reports_pullback

# A trial is resolved if its log-likelihood is this far above the terms that were left out.
_HEADROOM = 10.0
_DEEPEST_UNISENSORY = 1e5
# About 0.9 GB of tables. Only SDs under 1/400 of the stimulus range in both senses come near it.
MOST_PAIRS = 2_000_000
_COARSENING = 1.25
# numba would compile each kernel again for a literal True or False.
_TRUE: Any = np.bool_(True)
_FALSE: Any = np.bool_(False)


@inlined
def _present(group: Integers, modality: int) -> bool:
    return bool(group[STIMULI + 2 * modality + 1] > group[STIMULI + 2 * modality])


@inlined
def _reach(depth: float) -> float:
    """How many SDs from its stimulus a measurement can lie and still add a term above `depth`."""
    return math.sqrt(2 * depth)


@inlined
def _cutoffs(depth: float, deepest: float, cell: float, settings: Settings) -> Cutoffs:
    """`cell` is a node's area in SDs: the smaller it is, the more terms lie under a cutoff."""
    uniform = -math.log(2 * settings.edge)
    usual = uniform + 5.5 - settings.depth + math.log(cell)
    least = uniform - depth + math.log(cell) if depth < deepest else 0.1 * NEVER
    return Cutoffs(usual, uniform - 1, least)


@kernel
def _depth_needed(group: Integers, trials: Integers, ledger: Ledger, edge: float) -> float:
    least = math.inf
    for trial in range(group[TRIALS], group[TRIALS + SAME + 1]):
        uniform = 0.0 if trial >= group[TRIALS + SAME] else -math.log(2 * edge)
        least = min(least, ledger.log_likelihood[trials[trial, ROW]] - uniform)
    return _HEADROOM - least


@kernel
def _sources(
    group: Integers, knots: Floats, tables: Tables, geometry: Floats, settings: Settings
) -> Sources:
    bisensory = _present(group, VISION) and _present(group, SOUND)
    if settings.published:
        return published_sources(bisensory, settings.edge, knots)
    precision, reach = np.zeros(len(knots)), 0.0
    for modality in range(2):
        if _present(group, modality):
            alpha, beta = noise_factors(tables.scalars, group, modality, bisensory)
            noise = tables.noise[modality]
            for k in range(len(knots)):
                precision[k] += (alpha * beta * noise[k]) ** -2
            reach = max(reach, tables.scalars[GAIN + modality] * settings.edge)
    count = source_count(geometry, precision, tables.log_prior, reach, settings.source_density)
    return graded_sources(count, settings.edge, knots)


@kernel
def _weighted(sensed: Sense) -> Weighted:
    return Weighted(sensed.weights, zeros_like(sensed.weights.log_weight), sensed.modality)


@kernel
def _unisensory(
    group: Integers,
    points: tuple[Floats, Floats],
    trials: Integers,
    tables: Tables,
    sources: Sources,
    log_mass: Floats,
    depth: float,
    settings: Settings,
    ledger: Ledger,
    d_tables: Tables,
) -> tuple[float, Floats]:
    """Score one group. Returns the depth it needs and, if it had that, `log_mass`'s adjoint."""
    modality = VISION if _present(group, VISION) else SOUND
    bisensory = floored = _FALSE
    sensed = sense(
        modality, bisensory, group, points[modality], tables, sources, log_mass, _reach(depth),
        settings,
    )  # fmt: skip
    estimate, motor, blur = sensed.posterior.mean, tables.scalars[MOTOR], settings.blur
    count = len(estimate)
    blobs, d_blobs = np.empty((1, SOFT_ROWS, count)), np.zeros((1, SOFT_ROWS, count))
    always = np.ones(count)
    moments = fill_blobs(blobs[0], always, estimate, count, blur, motor, floored)
    certain = certain_weights()
    absent = Weighted(certain, np.zeros(len(certain.log_weight)), 1 - modality)
    axis = _weighted(sensed)
    cutoffs = _cutoffs(depth, _DEEPEST_UNISENSORY, 0.1 * settings.unisensory_step, settings)
    location_reports(
        blobs, blob_envelopes(blobs, count), np.zeros(1, np.int64), absent, axis,
        trials[group[TRIALS + modality] : group[TRIALS + modality + 1]], ledger,
        tables.scalars[LAPSE], cutoffs, d_blobs,
    )  # fmt: skip
    needed = min(_depth_needed(group, trials, ledger, settings.edge), _DEEPEST_UNISENSORY)
    if needed > depth or len(ledger.cotangent) == 0:
        return needed, np.empty(0)

    d_estimate, d_perceived, d_sd = np.zeros(count), np.zeros(count), np.zeros(len(log_mass))
    d_tables.scalars[MOTOR] += fill_blobs_pullback(
        blobs[0], moments, d_blobs[0], always, estimate, count, blur, motor, floored,
        np.zeros(count), d_estimate,
    )  # fmt: skip
    d_terms = posterior_pullback(sensed.posterior, sources.moments, np.zeros(count), d_estimate)
    d_log_mass = likelihoods_pullback(sensed.posterior.likelihoods, d_terms, d_perceived, d_sd)
    sense_pullback(
        sensed, axis.d_log_weight, d_perceived, d_sd, group, points[modality], tables, sources,
        settings, d_tables, d_log_mass,
    )  # fmt: skip
    return needed, d_log_mass


@kernel
def _bisensory(
    group: Integers,
    points: tuple[Floats, Floats],
    trials: Integers,
    tables: Tables,
    sources: Sources,
    log_mass: Floats,
    depth: float,
    settings: Settings,
    ledger: Ledger,
    d_tables: Tables,
) -> tuple[float, Floats]:
    """As `_unisensory`, for a group with both senses."""
    lapse, motor, p_same = tables.scalars[LAPSE], tables.scalars[MOTOR], tables.scalars[P_SAME]
    reach, count, moments = _reach(depth), len(log_mass), sources.moments
    senses = [
        sense(m, _TRUE, group, points[m], tables, sources, log_mass, reach, settings)
        for m in range(2)
    ]
    visual, auditory = senses[VISION].posterior, senses[SOUND].posterior
    rows, columns = len(visual.mean), len(auditory.mean)
    if rows * columns > MOST_PAIRS:
        return math.nan, np.empty(0)
    perceived, sd = auditory.likelihoods.measurement, senses[SOUND].source_sd
    sound = likelihoods(perceived, sources.location, sd, np.zeros(count))
    certain = p_same <= 0 or p_same >= 1
    prior_log_odds = math.copysign(NEVER, p_same - 0.5) if certain else -math.log(1 / p_same - 1)
    fused = fusion(visual, auditory, sound, moments, prior_log_odds, -depth - 40)
    locates = group[TRIALS + SAME] > group[TRIALS]
    made = reports(
        fused.log_odds, fused.mean, visual.mean, auditory.mean, locates, motor, reach, settings
    )

    down, across = _weighted(senses[VISION]), _weighted(senses[SOUND])
    d_blobs, d_chances = zeros_like(made.blobs), zeros_like(made.chances)
    envelopes = blob_envelopes(made.blobs, columns)
    cutoffs = _cutoffs(depth, LOG_LIMIT, settings.visual_step * settings.auditory_step, settings)
    for modality in range(2):
        location_reports(
            made.blobs, envelopes, branches(settings.strategy, modality), down, across,
            trials[group[TRIALS + modality] : group[TRIALS + modality + 1]], ledger, lapse,
            cutoffs, d_blobs,
        )  # fmt: skip
    judgements = trials[group[TRIALS + SAME] : group[TRIALS + SAME + 1]]
    choice_reports(made.chances, columns, down, across, judgements, ledger, lapse, d_chances)
    needed = min(_depth_needed(group, trials, ledger, settings.edge), LOG_LIMIT)
    if needed > depth or len(ledger.cotangent) == 0:
        return needed, np.empty(0)

    d_log_odds, d_fused, d_seen, d_heard, d_motor = reports_pullback(
        made, d_blobs, d_chances, visual.mean, auditory.mean, motor, settings
    )
    d_tables.scalars[MOTOR] += d_motor
    d_evidence = np.zeros(rows), np.zeros(columns)
    for i in range(rows):
        row_total = 0.0
        for j in range(columns):
            row_total += d_log_odds[i * columns + j]
            d_evidence[SOUND][j] -= d_log_odds[i * columns + j]
        d_evidence[VISION][i] = -row_total
        if not certain:
            d_tables.scalars[P_SAME] += row_total / (p_same * (1 - p_same))
    d_terms = (
        posterior_pullback(visual, moments, d_evidence[VISION], d_seen),
        posterior_pullback(auditory, moments, d_evidence[SOUND], d_heard),
    )
    d_sound_terms = fusion_pullback(
        fused, visual.likelihoods, sound, moments, d_log_odds, d_fused, d_terms[VISION]
    )
    d_log_mass = np.zeros(count)
    for m in range(2):
        table, d_log_weight = senses[m].posterior.likelihoods, (down, across)[m].d_log_weight
        d_perceived, d_sd = np.zeros(len(table.measurement)), np.zeros(count)
        d_own = likelihoods_pullback(table, d_terms[m], d_perceived, d_sd)
        for n in range(count):
            d_log_mass[n] += d_own[n]
        if m == SOUND:
            likelihoods_pullback(sound, d_sound_terms, d_perceived, d_sd)
        sense_pullback(
            senses[m], d_log_weight, d_perceived, d_sd, group, points[m], tables, sources,
            settings, d_tables, d_log_mass,
        )  # fmt: skip
    return needed, d_log_mass


@kernel
def _prior_mass(sources: Sources, log_prior: Floats, renormalise: bool) -> Floats:
    """The prior's log mass at each source node."""
    log_mass, peak, mass = interpolate(sources, log_prior), NEVER, 0.0
    for n in range(len(log_mass)):
        log_mass[n] += sources.log_weight[n]
        peak = max(peak, log_mass[n])
    if renormalise:
        for n in range(len(log_mass)):
            mass += math.exp(max(log_mass[n] - peak, -LOG_LIMIT))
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
            d_log_mass[n] -= d_shift * math.exp(max(log_mass[n], -LOG_LIMIT))
    interpolate_pullback(sources, d_log_mass, d_log_prior)


@kernel
def _settings(o: Floats, coarsening: float) -> Settings:
    visual, auditory = coarsening * o[4], coarsening * o[5]
    return Settings(o[0], o[1], o[2], o[3], visual, auditory, o[6], o[7], o[8], o[9])


@inlined
def _can_coarsen(group: Integers, settings: Settings) -> bool:
    """Whether a grid that is too large can spread out, without blobs wider than the noise."""
    judges_only = group[TRIALS + SAME] == group[TRIALS]
    step = settings.visual_step / (settings.judgement_refinement if judges_only else 1.0)
    return bool(not settings.published and _COARSENING * step < 1.2)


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
    settings, count = _settings(options, 1.0), len(response)
    ledger = Ledger(
        response, log_guess, cotangent, np.empty(count), np.zeros(count), np.zeros(count)
    )
    d_scalars, d_log_prior = np.zeros(scalars.shape), np.zeros(log_prior.shape)
    d_visual, d_auditory = np.zeros(visual_noise.shape), np.zeros(auditory_noise.shape)
    renormalise, geometry = not settings.published, np.empty((0, 0))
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
        if not _usable(tables):
            _give_up(ledger, rows)
            continue
        if index == 0 or groups[index - 1, UNIT] != u:
            geometry = prior_geometry(knots, log_prior[u], settings.edge)
        sources = _sources(group, knots, tables, geometry, settings)
        log_mass = _prior_mass(sources, log_prior[u], renormalise)
        # Lapses nearly always keep every trial well above the terms left out. When they do not,
        # the group is scored again on a grid that reaches further.
        depth, grids = settings.depth, settings
        while True:
            job = group, points, trials, tables, sources, log_mass, depth, grids, ledger, d_tables
            if _present(group, VISION) and _present(group, SOUND):
                needed, d_log_mass = _bisensory(*job)
            else:
                needed, d_log_mass = _unisensory(*job)
            if math.isnan(needed) and _can_coarsen(group, grids):
                grids = _settings(options, _COARSENING * grids.visual_step / settings.visual_step)
            elif needed > depth:
                depth *= 1.5 if needed < 1.5 * depth else 2.25
            else:
                break
        if math.isnan(needed):
            _give_up(ledger, rows)
        elif len(cotangent):
            _prior_mass_pullback(sources, log_mass, renormalise, d_log_mass, d_log_prior[u])
            for row in rows:
                d_scalars[u, LAPSE] += ledger.d_lapse[row]
    return ledger.log_likelihood, d_scalars, d_visual, d_auditory, d_log_prior, ledger.d_log_guess


@kernel
def _usable(tables: Tables) -> bool:
    """Whether grids can be built. A sampler may propose anything, and sizes come from these."""
    usable = tables.scalars[MOTOR] > 0 and tables.scalars[LAPSE] <= 1
    for value in tables.scalars:
        usable &= 0 <= value < 1e6
    for value in tables.scalars[GAIN:]:
        usable &= value > 1e-6
    for noise in tables.noise:
        for value in noise:
            usable &= 1e-9 < value < 1e9
    for value in tables.log_prior:
        usable &= abs(value) < 1e20
    return bool(usable)


@kernel
def _give_up(ledger: Ledger, rows: Integers) -> None:
    for row in rows:
        ledger.log_likelihood[row] = math.nan
