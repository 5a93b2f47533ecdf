"""Simultaneity judgements as causal inference about an offset in time (Noel et al. 2022)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from hbci.closed_forms.simultaneity import simultaneity
from hbci.errors import InputError
from hbci.kernels.lanes import Floats
from hbci.observer.experiment import ONE, Judged
from hbci.observer.parameters import LAPSE, POSITIVE, PROBABILITY, SIGNED, Parameter, Prior
from hbci.paradigms.base import Paradigm, Product
from hbci.trials.columns import role_columns
from hbci.trials.tasks import SAME

_SIGMA = Parameter("sigma", 0.02, 45, Prior(0.5, 10), POSITIVE, power=1)
_LAPSE_BIAS = Parameter("lapse_bias", 0, 1, Prior(0.1, 0.9), PROBABILITY)
_RULES = {
    "Fix": (
        Parameter("c", -45, 45, Prior(-4, 4, 0.15, 0.15), SIGNED, power=1),
        Parameter("k", 0.02, 90, Prior(1, 20), POSITIVE, power=1),
    ),
    "MS": (
        Parameter("mu", -45, 45, Prior(-15, 15, 0.5, 0.5), SIGNED, power=1),
        Parameter("sigma_p", 0.1, 180, Prior(2, 40), POSITIVE, power=1),
        Parameter("p_combined", 0, 1, Prior(0.1, 0.95), PROBABILITY),
    ),
}

# With few offsets, lapses and a shallow slope explain the same errors. Each mode has k and sigma,
# relative to the width that was judged "same", and then the lapse rate and bias.
_MODES = (
    (1, 0.4, 0.02, 0.5), (1, 0.15, 0.2, 0.5), (0.7, 0.2, 0.3, 0.9), (1.2, 0.2, 0.2, 0.1),
    (0.6, 0.8, 0.02, 0.5), (0.5, 0.3, 0.5, 0.6),
)  # fmt: skip


@dataclass(frozen=True, eq=False, kw_only=True)
class Simultaneity(Paradigm):
    """Says "same" if the measured offset is within `k` of `c`. `MS` derives both from priors."""

    STRATEGIES = tuple(_RULES)
    SENSES = (1,)

    @classmethod
    def suggested(cls, fields: Mapping[str, Any], trials: pd.DataFrame) -> dict[str, Any]:
        strategy = "MS" if _identifies_priors(trials, fields.get("fixed", {})) else "Fix"
        suggested = super().suggested(fields, trials)
        # Zero is special here, however the offsets lie around it.
        reach = max(map(abs, suggested["range"]))
        return suggested | {"strategy": strategy, "range": (-reach, reach)}

    @property
    def kernel(self) -> Callable[..., Floats]:
        return simultaneity

    def own_parameters(self) -> list[Parameter]:
        own = _SIGMA, LAPSE, _LAPSE_BIAS, *_RULES[str(self.strategy)]
        return [p.scaled(self.scale) for p in own]

    def informed(self, trials: pd.DataFrame) -> list[str]:
        rule = (p.name for p in _RULES[str(self.strategy)])
        return ["sigma", *self.all_alphas(trials)[1:], *rule, "lapse", "lapse_bias"]

    def judged(self, trials: pd.DataFrame) -> Judged:
        return [(np.ones(len(trials), bool), SAME)]

    def check(self, trials: pd.DataFrame) -> None:
        super().check(trials)
        self.check_range(trials[self.stimulus_names()[0]])

    def check_study(self, trials: pd.DataFrame) -> None:
        super().check_study(trials)
        if self.strategy == "MS" and not _identifies_priors(trials, self.fixed):
            raise InputError(
                "At a single reliability, p_combined trades off exactly with sigma_p. Fix sigma_p, "
                "or use the strategy Fix, which reports the window itself."
            )

    def values(self, trials: pd.DataFrame) -> list[Product]:
        others = ((p.name, ONE) for p in self.own_parameters()[1:])
        return [("sigma", self.alpha_of(trials, self.modalities[0])), *others]

    def conditions(self, trials: pd.DataFrame) -> Floats:
        return self.stimuli(trials)

    def starts(self, trials: pd.DataFrame) -> list[dict[str, float]]:
        offsets = self.stimuli(trials)[:, 0]
        same = offsets[(trials["response"] == "same").to_numpy()]
        same = same if len(set(same)) > 1 else offsets
        centre, reach = float(same.mean()), 1.5 * float(same.std())
        return [
            {"c": centre, "k": reach * k, "sigma": reach * sigma, "lapse": lapse}
            | {"lapse_bias": bias, "mu": 0.0, "sigma_p": 2 * reach * k, "p_combined": 0.6}
            for k, sigma, lapse, bias in _MODES
        ]

    def features(self, values: Mapping[str, Floats]) -> list[Floats]:
        guessed = values["lapse"] * values["lapse_bias"]
        floors = guessed, values["lapse"] - guessed
        return [np.log(floor + least) for floor in floors for least in (0.002, 0.03)]

    def respond(self, values: Floats, conditions: Floats, rng: np.random.Generator) -> Floats:
        sd, lapse, bias, *rule = values.T
        x = rng.normal(conditions[:, 0], sd)
        if self.strategy == "Fix":
            same = abs(x - rule[0]) < rule[1]
        else:
            mu, spread, prior = rule[0], np.hypot(sd, rule[1]), rule[2]
            evidence = 0.5 * (((x - mu) / spread) ** 2 - (x / sd) ** 2) + np.log(spread / sd)
            same = expit(evidence) > 1 - prior
        return np.where(rng.random(len(x)) < lapse, rng.random(len(x)) < bias, same).astype(float)


def _identifies_priors(trials: pd.DataFrame, fixed: Mapping[str, float]) -> bool:
    levels = (trials[name].nunique() for name in role_columns(trials, "reliability"))
    return max(levels, default=1) > 1 or bool({"sigma_p", "p_combined"} & set(fixed))


def combined_prior(p_common: Any, p_category: Any, learning: Any) -> Any:
    """`p_combined`, the one combination of these three that an observer's judgements depend on.

    `p_category` is the prior of the "same" category, and `learning` how far the observer has
    learned that it goes with a common cause.
    """
    p, q = p_common, p_category
    crossed = learning * (p * (1 - q) + q * (1 - p))
    whole = (2 * p - 1) * (2 * q - 1) + 2 * crossed
    if np.any(whole <= 0):
        raise InputError("With so little learning, one cause is no evidence for the same category.")
    return np.clip((p * (2 * q - 1) + crossed) / whole, 0, 1)


def implied_prior(sigma: Any, c: Any, k: Any, sigma_p: Any) -> Any:
    """The `p_combined` that gives a window of `k` around `c`, if two causes spread by `sigma_p`."""
    ratio = (sigma / sigma_p) ** 2
    bracket = k**2 / (sigma**2 * (1 + ratio))
    return expit((bracket - np.log1p(1 / ratio) - (c / ratio / sigma_p) ** 2) / 2)
