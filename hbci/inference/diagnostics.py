"""Whether a posterior can be trusted, in numbers and in words."""

from dataclasses import dataclass

import arviz_stats
import numpy as np
import pandas as pd
import xarray as xr

GROUP_RHAT, PARTICIPANT_RHAT, LEAST_ESS, MOST_DIVERGING = 1.01, 1.05, 400, 0.01


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    """`table` has each variable's worst R-hat and bulk ESS, and whether it is the group's."""

    table: pd.DataFrame
    divergences: int
    draws: int

    @property
    def problems(self) -> list[str]:
        group, people = self.table[self.table["group"]], self.table[~self.table["group"]]
        failures = {
            f"R-hat is above {GROUP_RHAT} for": group[~(group["r_hat"] <= GROUP_RHAT)],
            f"ESS is below {LEAST_ESS} for": group[~(group["ess_bulk"] >= LEAST_ESS)],
            f"R-hat is above {PARTICIPANT_RHAT} for a participant's": people[
                ~(people["r_hat"] <= PARTICIPANT_RHAT)
            ],
        }
        found = [f"{text} {', '.join(rows.index)}" for text, rows in failures.items() if len(rows)]
        if self.divergences >= MOST_DIVERGING * self.draws:
            found.append(f"{self.divergences / self.draws:.0%} of draws diverged")
        return found

    @property
    def converged(self) -> bool:
        return not self.problems

    def __repr__(self) -> str:
        lines = [
            f"{label}: worst R-hat {rows['r_hat'].max():.3f}, "
            f"least bulk ESS {rows['ess_bulk'].min():.0f}"
            for label, rows in self.table.groupby(
                np.where(self.table["group"], "Group parameters", "Participant parameters")
            )
        ]
        verdict = "Converged: the chains agree, and there are enough independent draws."
        if self.problems:
            verdict = f"NOT CONVERGED: {'; '.join(self.problems)}. Do not report these estimates."
        return "\n".join(
            [*lines, f"Divergences: {self.divergences} of {self.draws} draws", verdict]
        )


def diagnose(posterior: xr.DataTree) -> Diagnosis:
    """R-hat, ESS and divergences. Print the result for a verdict."""
    draws = posterior["posterior"].to_dataset()
    r_hat, ess = arviz_stats.rhat(draws), arviz_stats.ess(draws, method="bulk")
    table = pd.DataFrame(
        [
            (float(r_hat[name].max(skipna=False)), float(ess[name].min(skipna=False)),
             "participant" not in draws[name].dims)
            for name in draws
        ],
        list(draws),
        ["r_hat", "ess_bulk", "group"],
    )  # fmt: skip
    diverging = posterior["sample_stats"]["diverging"]
    return Diagnosis(table, int(diverging.sum()), diverging.size)
