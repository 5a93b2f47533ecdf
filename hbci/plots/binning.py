"""Observed and simulated responses, summarised in the bins of Liu et al. (2026)."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hbci.evaluation.replications import replications
from hbci.kernels.lanes import Floats, Integers
from hbci.results.loading import Result
from hbci.trials.columns import role_columns
from hbci.trials.reading import TrialSource
from hbci.trials.selection import coded_responses

STIMULUS_BINS, RESPONSE_BIN = 7, 3.0


class Bins(NamedTuple):
    member: Integers  # the bin of each value
    centres: Floats


def observed_and_simulated(
    result: Result, trials: TrialSource | None, participant: object, draws: int, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Trials, and their coded responses: column 0 is observed and the others are simulated.

    Joint reports have such columns under the name of each response column.
    """
    table, simulated = replications(result, trials, draws, seed, participant)
    both = np.concatenate([coded_responses(table)[None], simulated])
    if both.ndim == 2:
        return table, pd.DataFrame(both.T, table.index)
    names = role_columns(table, "response")
    parts = {name: pd.DataFrame(own, table.index) for name, own in zip(names, both.T, strict=True)}
    return table, pd.concat(parts, axis=1)


def _between(values: Floats, edges: Floats) -> Bins:
    inner, values = edges[1:-1].round(5), values.round(5)
    index = (inner.searchsorted(values, "left") + inner.searchsorted(values, "right")) // 2
    return Bins(index, (edges[1:] + edges[:-1]) / 2)


def stimulus_bins(values: Floats, few: int = STIMULUS_BINS) -> Bins:
    """One for each value if there are few, and otherwise equal parts of their range."""
    distinct, index = np.unique(values, return_inverse=True)
    if len(distinct) <= few:
        return Bins(index, distinct)
    return _between(values, np.linspace(distinct[0], distinct[-1], STIMULUS_BINS + 1))


def quantile_bins(values: Floats, population: Floats, count: int) -> Bins:
    """Edges at quantiles of `population`. A value that spans several gets a bin to itself."""
    return _between(values, np.quantile(population, np.linspace(0, 1, count + 1)))


def over_participants(
    participant: pd.Series, responses: pd.DataFrame, bins: Bins, statistic: str = "mean"
) -> pd.DataFrame:
    """Mean and SEM of a statistic of each participant's `data` and `model`, by bin centre."""
    cells = responses.groupby([bins.centres[bins.member], participant.to_numpy()]).agg(statistic)
    both = pd.DataFrame({"data": cells[0], "model": cells.iloc[:, 1:].mean(axis=1)})
    return both.groupby(level=0).agg(["mean", "sem"])


def response_shares(participant: pd.Series, responses: pd.DataFrame) -> pd.DataFrame:
    """As `over_participants`, for the share of responses in bins with one centred on zero."""
    index = np.rint(responses.to_numpy() / RESPONSE_BIN).astype(int)
    lowest, size = index.min(), np.ptp(index) + 1
    shares = [
        pd.DataFrame({
            name: np.bincount(own.ravel() - lowest, minlength=size) / own.size
            for name, own in (("data", index[rows, :1]), ("model", index[rows, 1:]))
        })
        for rows in participant.groupby(participant.to_numpy()).indices.values()
    ]  # fmt: skip
    table = pd.concat(shares).groupby(level=0).agg(["mean", "sem"])
    return table.set_axis((table.index + lowest) * RESPONSE_BIN)
