"""Published data sets. They belong to their authors, and are fetched rather than shipped."""

import os

import pandas as pd
import pooch

from hbci.errors import InputError
from hbci.trials.reading import read_trials

LIU2026_URL = (
    "https://raw.githubusercontent.com/LSZ2001/Audiovisual-causal-inference/"
    "b065a1984a7a2bbc9b6df5e06c9caddc927961ea/data/alldata.mat"
)
LIU2026_SHA256 = "5abea6af11ca75cdf3c6612b59d58a5c5e515479c7cbdd919c0c78f21986d87e"


def liu2026(path: str | os.PathLike[str] | None = None) -> pd.DataFrame:
    """The 44,582 trials of Liu, Holland, Ma & Acerbi (2026).

    They are read from `path`, which is the authors' `alldata.mat` or a table of trials. Without
    it, that file is downloaded once to the user's cache folder, and its checksum is verified.
    """
    if path is None:
        try:
            path = pooch.retrieve(
                LIU2026_URL, LIU2026_SHA256, "alldata.mat", pooch.os_cache("hbci")
            )
        except (OSError, ValueError) as error:
            cause = (
                "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
            )
            raise InputError(
                f"The data could not be downloaded ({cause}). Get {LIU2026_URL} some other way, "
                "and give its path: --data alldata.mat, or hbci.datasets.liu2026('alldata.mat')."
            ) from None
    return read_trials(path)
