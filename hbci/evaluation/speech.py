"""The simulation of Brown & Feldman, by exact integration."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hbci.model import Model

PAPERS_GAINS = (10, 20, 30, 40, 50, 60, 70, 80)
_PAPERS = {"tuning_sd": math.sqrt(10), "word_sd": math.sqrt(3), "separation": 10.0, "lapse": 0.0}
_SUPPRESSION = {"Neurotypical": 1.0, "Autistic": 0.25}


def speech_errors(
    gains: Sequence[float] = PAPERS_GAINS, visual_gain: float = 50, **changes: float
) -> pd.DataFrame:
    """The probability of choosing the wrong word at each auditory gain, for both listeners."""
    trials = {"participant": 1, "s_aud": gains, "s_vis": visual_gain, "response": "incorrect"}
    likelihood = Model(paradigm="speech").likelihood(pd.DataFrame(trials))
    errors = {
        label: np.exp(likelihood.pointwise(_PAPERS | changes | {"suppression": suppression}))
        for label, suppression in _SUPPRESSION.items()
    }
    return pd.DataFrame(errors, pd.Index(gains, name="gain"))
