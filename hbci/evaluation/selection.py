"""Random-effects model selection, in which participants may each follow a different model."""

import numpy as np
import pandas as pd
from scipy.integrate import quad
from scipy.special import digamma, entr, expit, gammainc, gammaincinv, gammaln, logsumexp, softmax

from hbci.errors import InputError, choose
from hbci.evaluation.scores import FACTORS, Results, score
from hbci.kernels.lanes import Floats

# The factor that turns each criterion into an estimate of the log evidence.
_EVIDENCE = {"bic": -0.5, "aic": -0.5, "elpd_loo": 1.0, "elpd_waic": 1.0}


def select_models(
    results: Results | pd.DataFrame, criterion: str | None = None, by: str = "model"
) -> pd.DataFrame:
    """How common each model, or each level of one factor, is in the population.

    The method is that of Stephan et al. (2009). `exceedance` is the probability of being the most
    common. `protected_exceedance` allows for the `omnibus_risk` that all are equally common
    (Rigoux et al. 2014). `criterion` defaults to "bic" for fits and "elpd_loo" for posteriors.
    """
    scores = results if isinstance(results, pd.DataFrame) else score(results)
    known = [name for name in _EVIDENCE if name in scores and scores[name].notna().all()]
    if not known:
        raise InputError("No criterion is there for every model. Do not mix fits with posteriors.")
    criterion = choose("criterion", criterion or known[0], known)
    by = choose("factor", by, ("model", *FACTORS))
    # Within a level, a participant is equally likely to follow each of its models.
    evidence = (
        (_EVIDENCE[criterion] * scores[criterion])
        .groupby([scores["participant"], scores[by]])
        .agg(lambda logs: logsumexp(logs) - np.log(len(logs)))
        .unstack()
    )
    if evidence.shape[1] < 2:
        raise InputError(f"The results have only one {by}, so there is nothing to select.")
    counts, risk = _variational(evidence.to_numpy())
    exceedance = exceedance_probabilities(counts)
    columns = {
        "frequency": counts / counts.sum(),
        "exceedance": exceedance,
        "protected_exceedance": (1 - risk) * exceedance + risk / len(counts),
        "omnibus_risk": risk,
        "criterion": criterion,
    }
    return pd.DataFrame(columns, evidence.columns).sort_values("frequency", ascending=False)


def _variational(evidence: Floats) -> tuple[Floats, float]:
    """The Dirichlet posterior under a uniform prior, and the risk that frequencies are equal."""
    size = evidence.shape[1]
    counts = np.ones(size)
    for _ in range(100_000):
        expected = digamma(counts) - digamma(counts.sum())
        assigned = softmax(evidence + expected, axis=1)
        counts, before = 1 + assigned.sum(axis=0), counts
        if abs(counts - before).max() < 1e-10:
            break
    # At the optimum, the expected log frequencies cancel from the free energy.
    differing = (assigned * evidence + entr(assigned)).sum()
    differing += gammaln(counts).sum() - gammaln(counts.sum()) + gammaln(size)
    equal = (logsumexp(evidence, axis=1) - np.log(size)).sum()
    return counts, float(expit(equal - differing))


def exceedance_probabilities(counts: Floats) -> Floats:
    """The chance that each share of a Dirichlet is the largest, from its gamma variables."""

    def beats_rest(quantile: float, k: int) -> float:
        return float(gammainc(np.delete(counts, k), gammaincinv(counts[k], quantile)).prod())

    return np.array([quad(beats_rest, 0, 1, (k,), epsabs=1e-6)[0] for k in range(len(counts))])
