"""The layout of the arrays that the kernels are given.

A *unit* is a set of trials that share one set of parameters, usually a participant. A *group* is
the trials of a unit that share measurement grids: the same senses at the same reliability.
"""

from typing import NamedTuple

# The first and the second modality, whatever the user calls them.
VISION, SOUND = 0, 1

# What a trial reports. A location report has the code of its modality. Left/right judgements
# have groups of their own, in which they take the place of same/different ones.
SAME = 2

# Causal inference strategies.
SELECTION, AVERAGING, MATCHING = 0, 1, 2

# Columns of a unit's scalars. BIAS, GAIN and BETA have one column a modality, and the first gain
# is always 1. Alphas follow. P_SAME holds the criterion of an observer who has a fixed one.
LAPSE, MOTOR, P_SAME, CENTRE, BIAS, GAIN, BETA = 0, 1, 2, 3, 4, 6, 8

# Columns of the table of groups. LEVEL has each modality's alpha, as a column of the scalars.
# STIMULI has a start and a stop for each modality, into the unit's points. SIDE is the modality
# that is judged left or right, or -1. TRIALS has the start of each report, then the stop.
UNIT, LEVEL, STIMULI, SIDE, TRIALS, GROUP_COLUMNS = 0, 1, 3, 7, 8, 12

# Columns of the table of trials, after each modality's stimulus (counted within the group).
# SIGN is -1 for a trial that was mirrored.
ROW, SIGN, TRIAL_COLUMNS = 2, 3, 4


class Settings(NamedTuple):
    """What the kernels need to know beside the data. All floats, to travel as one vector."""

    strategy: float
    edge: float  # sources lie within ±edge
    published: float  # 1 for the source nodes and noise floors of Liu et al. (2026)
    unisensory_step: float  # node spacings, in sensory SDs
    visual_step: float
    auditory_step: float
    judgement_refinement: float  # the most that same/different judgements divide the spacings by
    visual_cut: float  # the most that each spacing is divided by, as `p_same` falls
    auditory_cut: float
    visual_escape: float  # and for an estimate that escapes a narrow prior abruptly
    auditory_escape: float
    widening: float  # the most, as a share, that nodes which crowd near zero spread out elsewhere
    blur: float  # variance of a node's blob, in squared node spacings
    depth: float  # terms this far below the uniform density, in logs, are left out
    source_density: float  # source nodes per posterior SD
    fixed_grid: float  # 1 for their measurement nodes and motor floor too
    flexible: float  # 1 for a prior that they treat as semiparametric
    relief: float  # source nodes for each unit that the log of the noise rises
    criterion: float  # 1 if causes are told apart by a fixed distance between the measurements
    centre: float  # of the range
    faintness: float  # as `depth`, for each term of a location report that proves likely
