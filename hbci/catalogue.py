"""The models that come with hbci, in words."""

import pandas as pd

from hbci.model import Model, ModelSource
from hbci.model_sources import BUNDLED, bundled_file, read_toml
from hbci.observer.grid import GridObserver
from hbci.paradigms import PARADIGMS
from hbci.trials.reading import TrialSource

_FAMILIES = """\
Noise-Prior[-Strategy], such as Exp-GaussianLaplace-PM
  One location, same/different or left/right report a trial (Liu et al. 2026).
  Noise:    Const, Exp, Eccentric, Semiparametric
  Prior:    SingleGaussian, TwoGaussians, GaussianLaplace, Semiparametric
  Strategy: {}
"""
STRATEGIES = {
    "MS": "model selection, which adopts the more probable causal structure",
    "MA": "model averaging, which weights the two causal structures by their probability",
    "PM": "probability matching, which draws a causal structure by its probability",
    "Fix": "a fixed criterion on the measurements",
    "Fusion": "forced fusion, which always combines the senses by their reliability",
    "Segregation": "segregation, which keeps the senses apart",
    "Implicit": "implicit causal inference, with a correlated Gaussian prior",
    "Free": "a free bisensory threshold and weight at each reliability",
    "Normalisation": "a population code with divisive normalisation",
}


def listing() -> str:
    """Every kind of model, with its strategies."""
    parts = [_FAMILIES.format(", ".join(GridObserver.STRATEGIES))]
    for name in BUNDLED:
        path = bundled_file(f"{name}.toml")
        about = path.read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
        kind = PARADIGMS.get(read_toml(path).get("paradigm", ""), GridObserver)
        parts.append(f"{name}[-Strategy]\n  {about}\n  Strategy: {', '.join(kind.STRATEGIES)}\n")
    return "\n".join([*parts, *(f"{name}: {text}" for name, text in STRATEGIES.items())])


def parameter_table(model: ModelSource, trials: TrialSource | None = None) -> pd.DataFrame:
    """Bounds and priors: of the parameters that `trials` inform, or of all that a model has."""
    model = Model.of(model)
    if trials is None:
        observer = model.observer
        names = [*(p.name for p in observer.own_parameters()), *observer.offsets]
        parameters = [observer.parameter(name) for name in names if name not in observer.fixed]
    else:
        model, design = model.design(trials)
        parameters = model.observer.free_parameters(design)
    rows = {p.name: (p.lower, p.upper, p.prior.low, p.prior.high, p.prior.sd) for p in parameters}
    columns = ["lower", "upper", "prior_low", "prior_high", "prior_sd"]
    return pd.DataFrame(rows.values(), pd.Index(list(rows), name="parameter"), columns)
