"""The trials of one group, scored on the grids that they share, forwards and then backwards."""

import math

import numpy as np

from hbci.kernels.blobs import SOFT_ROWS, adjoints_from_tallies, fill_blobs, fill_blobs_pullback
from hbci.kernels.choices import choice_reports
from hbci.kernels.collapse import collapse, collapse_pullback
from hbci.kernels.compilation import FALSE, TRUE, inlined, kernel
from hbci.kernels.criterion import criterion_margin, criterion_margin_pullback
from hbci.kernels.envelopes import lines_of, sheets_of
from hbci.kernels.fusion import fusion, fusion_pullback
from hbci.kernels.lanes import (
    LOG_LIMIT,
    NEVER,
    WIDTH,
    Floats,
    Integers,
    add_to,
    broadcast,
    empty,
    load,
    total,
    zeros,
    zeros_like,
)
from hbci.kernels.layout import (
    CENTRE,
    LAPSE,
    MATCHING,
    MOTOR,
    P_SAME,
    SAME,
    SIDE,
    SOUND,
    TRIALS,
    VISION,
    Settings,
)
from hbci.kernels.ledger import Ledger, least_log_likelihood
from hbci.kernels.locations import Cutoffs, location_reports
from hbci.kernels.measurements import windows_of
from hbci.kernels.posterior import likelihoods, likelihoods_pullback, posterior_pullback
from hbci.kernels.senses import Tables, axis_of, present, reported_sources, sense, sense_pullback
from hbci.kernels.sides import sides, sides_pullback
from hbci.kernels.sources import Sources
from hbci.kernels.strategies import SEPARATE, branches, reports, reports_pullback
from hbci.kernels.tiles import retiled
from hbci.kernels.windows import answered, response_ranges

_ODDS_MARGIN = 7.0  # how much further than terms the log odds of a common cause are followed
_DEEPEST_UNISENSORY = 1e5
# About 1 GB of tables. Only SDs under 1/400 of the stimulus range in both senses come near it.
MOST_PAIRS = 1_400_000
# A trial is resolved if its log-likelihood is this far above the terms that were left out.
_HEADROOM = 7.0


@inlined
def _reach(depth: float) -> float:
    """How many SDs from its stimulus a measurement can lie and still add a term above `depth`."""
    return math.sqrt(2 * depth)


@inlined
def _cutoffs(depth: float, deepest: float, cell: float, settings: Settings) -> Cutoffs:
    """`cell` is a node's area in SDs: the smaller it is, the more terms lie under a cutoff."""
    uniform = -math.log(2 * settings.edge)
    usual = uniform - settings.faintness + math.log(cell)
    least = uniform - depth + math.log(cell)
    return Cutoffs(usual, math.exp(uniform - 1), least if depth < deepest else 0.1 * NEVER)


@kernel
def _depth_needed(group: Integers, trials: Integers, ledger: Ledger, edge: float) -> float:
    start, judged, stop = group[TRIALS], group[TRIALS + SAME], group[TRIALS + SAME + 1]
    located = least_log_likelihood(ledger, trials[start:judged]) + math.log(2 * edge)
    return _HEADROOM - min(located, least_log_likelihood(ledger, trials[judged:stop]) + math.log(2))


@kernel
def score_unisensory(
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
    modality = VISION if present(group, VISION) else SOUND
    bisensory = floored = FALSE
    sensed = sense(
        modality, bisensory, group, points[modality], tables, sources, log_mass, _reach(depth),
        settings,
    )  # fmt: skip
    if sensed.too_large:
        return math.nan, np.empty(0)
    estimate, motor, blur = sensed.posterior.mean, tables.scalars[MOTOR], settings.blur
    count = len(estimate)
    blobs = empty(SOFT_ROWS * count).reshape(1, SOFT_ROWS, count)
    always, pulled_back = np.empty(0), len(ledger.cotangent) > 0
    moments = fill_blobs(blobs[0], always, estimate, count, blur, motor, floored)
    line = lines_of(blobs, windows_of(np.zeros(1, np.int64), np.full(1, count)), pulled_back)
    cutoffs = _cutoffs(depth, _DEEPEST_UNISENSORY, 0.01 * settings.unisensory_step, settings)
    own = trials[group[TRIALS + modality] : group[TRIALS + modality + 1]]
    ranges = response_ranges(estimate, motor, cutoffs.least, settings)
    stimuli, centre = len(sensed.stimuli), tables.scalars[CENTRE]
    used = answered(ranges, sensed.grid.windows, modality, modality, stimuli, own, ledger, centre)
    axis = axis_of(sensed, used, FALSE, pulled_back)
    location_reports(
        sheets_of(blobs[:0], count, FALSE), np.empty(0, np.int64), line, axis, axis, axis, own,
        ledger, tables.scalars[LAPSE], centre, cutoffs,
    )  # fmt: skip
    needed = min(_depth_needed(group, trials, ledger, settings.edge), _DEEPEST_UNISENSORY)
    if needed > depth or len(ledger.cotangent) == 0:
        return needed, np.empty(0)

    d_tables.scalars[CENTRE] += adjoints_from_tallies(blobs, line.d_blobs)
    d_estimate, d_perceived, d_sd = np.zeros(count), np.zeros(count), np.zeros(len(log_mass))
    d_tables.scalars[MOTOR] += fill_blobs_pullback(
        blobs[0], moments, line.d_blobs[0], always, estimate, count, blur, motor, floored,
        always, d_estimate,
    )  # fmt: skip
    d_terms = posterior_pullback(sensed.posterior, sources.moments, np.zeros(count), d_estimate)
    d_log_mass = likelihoods_pullback(sensed.posterior.likelihoods, d_terms, d_perceived, d_sd)
    sense_pullback(
        sensed, axis, d_perceived, d_sd, group, points[modality], tables, sources,
        settings, d_tables, d_log_mass,
    )  # fmt: skip
    return needed, d_log_mass


@kernel
def score_bisensory(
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
    """As `score_unisensory`, for a group with both senses."""
    lapse, motor, p_same = tables.scalars[LAPSE], tables.scalars[MOTOR], tables.scalars[P_SAME]
    reach, count, moments = _reach(depth), len(log_mass), reported_sources(group, sources).moments
    senses = [
        sense(m, TRUE, group, points[m], tables, sources, log_mass, reach, settings)
        for m in range(2)
    ]
    visual, auditory = senses[VISION].posterior, senses[SOUND].posterior
    rows, columns = len(visual.mean), len(auditory.mean)
    if rows * columns > MOST_PAIRS or senses[VISION].too_large or senses[SOUND].too_large:
        return math.nan, np.empty(0)
    perceived, sd = auditory.likelihoods.measurement, senses[SOUND].source_sd
    sound = likelihoods(perceived, sources.location, sd, np.zeros(count))
    fixed = settings.criterion != 0
    belief = 1.0 if fixed else p_same  # A criterion may fuse any pair of measurements.
    certain = belief <= 0 or belief >= 1
    prior_log_odds = math.copysign(NEVER, belief - 0.5) if certain else -math.log(1 / belief - 1)
    fused = fusion(visual, auditory, sound, moments, prior_log_odds, -depth - _ODDS_MARGIN)
    locates = group[TRIALS + SAME] > group[TRIALS]
    measured = visual.likelihoods.measurement, perceived
    margin = criterion_margin(measured, p_same, settings.edge) if fixed else fused.log_odds
    made = reports(margin, fused.mean, visual.mean, auditory.mean, locates, motor, reach, settings)

    pulled_back, centre = len(ledger.cotangent) > 0, tables.scalars[CENTRE]
    summed = settings.strategy == MATCHING or group[TRIALS + SAME + 1] > group[TRIALS + SAME]
    down = axis_of(senses[VISION], senses[VISION].grid.windows, summed, pulled_back)
    across = axis_of(senses[SOUND], senses[SOUND].grid.windows, summed, pulled_back)
    sheets = sheets_of(made.blobs, columns, pulled_back)
    cutoffs = _cutoffs(depth, LOG_LIMIT, settings.visual_step * settings.auditory_step, settings)
    axes, alone, collapsed = (down, across), (visual.mean, auditory.mean), []
    for m in range(2):
        own = trials[group[TRIALS + m] : group[TRIALS + m + 1]]
        line = collapse(
            made.weights[SEPARATE], alone[m], axes[m], axes[1 - m],
            own if settings.strategy == MATCHING else own[:0], ledger, centre, motor,
            cutoffs.least, settings,
        )  # fmt: skip
        collapsed.append(line)
        location_reports(
            sheets, branches(settings.strategy, m), line.lines, axes[m], down, across, own,
            ledger, lapse, centre, cutoffs,
        )  # fmt: skip
    d_chances = zeros(made.chances.size * pulled_back).reshape(2, -1)
    judgements = trials[group[TRIALS + SAME] : group[TRIALS + SAME + 1]]
    sided, judged = group[SIDE] >= 0, sides(made, group[SIDE], columns, settings)
    d_judged = zeros_like(judged.chances) if sided else d_chances
    choice_reports(
        judged.chances, columns, down, across, judgements, ledger, lapse, sided, d_judged
    )
    needed = min(_depth_needed(group, trials, ledger, settings.edge), LOG_LIMIT)
    if needed > depth or len(ledger.cotangent) == 0:
        return needed, np.empty(0)

    d_separate = zeros(rows * columns * (settings.strategy == MATCHING))
    d_alone = np.zeros(rows), np.zeros(columns)
    d_estimates = zeros_like(made.estimates)
    sides_pullback(made, judged, d_judged, columns, settings, d_chances, d_estimates)
    d_blobs = retiled(sheets.d_blobs, columns, TRUE)
    d_tables.scalars[CENTRE] += adjoints_from_tallies(made.blobs, d_blobs)
    for m in range(2):
        lines = collapsed[m].lines
        d_tables.scalars[CENTRE] += adjoints_from_tallies(lines.blobs, lines.d_blobs)
        d_tables.scalars[MOTOR] += collapse_pullback(
            collapsed[m], axes[1 - m], motor, settings, d_separate, d_alone[m]
        )
    d_log_odds, d_fused, d_motor = reports_pullback(
        made, d_blobs, d_chances, d_separate, d_estimates, alone, d_alone, motor, settings
    )
    d_tables.scalars[MOTOR] += d_motor
    d_evidence, d_measured = (
        (np.zeros(rows), np.zeros(columns)),
        (np.zeros(rows), np.zeros(columns)),
    )
    if fixed:
        d_tables.scalars[P_SAME] += criterion_margin_pullback(
            measured, p_same, settings.edge, d_log_odds, d_measured
        )
    for i in range(rows):
        d_row = broadcast(0.0)
        for j in range(0, columns, WIDTH):
            d_row -= load(d_log_odds, i * columns + j)
            add_to(d_evidence[SOUND], j, 0.0 - load(d_log_odds, i * columns + j))
        d_evidence[VISION][i] = total(d_row)
        if not certain:
            d_tables.scalars[P_SAME] -= total(d_row) / (p_same * (1 - p_same))
    d_terms = (
        posterior_pullback(visual, moments, d_evidence[VISION], d_alone[VISION]),
        posterior_pullback(auditory, moments, d_evidence[SOUND], d_alone[SOUND]),
    )
    d_sound_terms = fusion_pullback(
        fused, visual.likelihoods, sound, moments, d_log_odds, d_fused, d_terms[VISION]
    )
    d_log_mass = np.zeros(count)
    for m in range(2):
        table, d_perceived, d_sd = senses[m].posterior.likelihoods, d_measured[m], np.zeros(count)
        d_own = likelihoods_pullback(table, d_terms[m], d_perceived, d_sd)
        for n in range(count):
            d_log_mass[n] += d_own[n]
        if m == SOUND:
            likelihoods_pullback(sound, d_sound_terms, d_perceived, d_sd)
        sense_pullback(
            senses[m], axes[m], d_perceived, d_sd, group, points[m], tables, sources,
            settings, d_tables, d_log_mass,
        )  # fmt: skip
    return needed, d_log_mass
