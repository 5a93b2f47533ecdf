"""The paper's fits, recovery and figures, in one folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from hbci import plots
from hbci.errors import InputError
from hbci.replication.page import page
from hbci.replication.totals import (
    BEST,
    DISTILLED,
    HEADLINE,
    LIFTED,
    PARAMETRIC_BEST,
    VANILLA,
    scores_of,
)
from hbci.results.folders import FINISHED_FITS, Location
from hbci.results.recoveries import Recovery
from hbci.results.studies import StudyFit
from hbci.studies.files import StudySource
from hbci.studies.recovery import recover
from hbci.studies.runner import fit_study

PAGE = "replication.md"
RECOVERED = (
    f"{VANILLA}_1", VANILLA, "Const-GaussianLaplace", "Exp-SingleGaussian", f"{BEST}_1", BEST,
)  # fmt: skip
_OF_FITS: dict[int, tuple[Callable[..., Figure], str]] = {
    2: (plots.unisensory, f"{VANILLA}_1"),
    4: (plots.shapes, "Semiparametric"),
    5: (plots.unisensory, "Semiparametric"),
    6: (plots.bisensory, LIFTED),
    8: (plots.unisensory, BEST),
    10: (plots.unisensory, HEADLINE),
    11: (plots.bisensory, HEADLINE),
}
_RANKED = {
    7: [VANILLA, *DISTILLED, "Semiparametric"],
    9: [*(f"{name}-PM" for name in (VANILLA, *DISTILLED)), LIFTED, PARAMETRIC_BEST],
}


def replicate(
    trials: pd.DataFrame,
    out: Location,
    study: StudySource = "liu2026",
    *,
    protocol: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> StudyFit:
    """`settings` are those of `fit_study`. A `study` with fewer models gives fewer figures."""
    folder = Path(out)
    if not (overwrite or (folder / FINISHED_FITS).exists()):
        for name in PAGE, "figures", "recovery":
            if (folder / name).exists():
                raise InputError(
                    f"{folder} already holds {name}. Choose another folder, or ask to overwrite it."
                )
    fits = fit_study(study, trials, protocol=protocol, out=folder, overwrite=overwrite, **settings)
    recovery = None
    if models := [fits[name].model for name in RECOVERED if name in fits]:
        settings |= {"numerics": fits.run.grids, "tasks": "unisensory", "out": folder / "recovery"}
        recovery = recover(models, trials, fits, overwrite=overwrite, **settings)
    write_figures_and_page(fits, recovery, folder)
    return fits


def write_figures_and_page(fits: StudyFit, recovery: Recovery | None, folder: Path) -> None:
    (folder / "figures").mkdir(exist_ok=True)
    files = {}
    for number, draw in sorted(_drawings(fits, recovery).items()):
        files[number] = f"figures/figure-{number:02}.png"
        draw().savefig(folder / files[number], dpi=130)
    (folder / PAGE).write_text(page(fits, recovery, files), encoding="utf-8")


def _drawings(fits: StudyFit, recovery: Recovery | None) -> dict[int, Callable[[], Figure]]:
    drawings: dict[int, Callable[[], Figure]] = {13: plots.families}
    drawings |= {
        n: partial(plot, fits[name]) for n, (plot, name) in _OF_FITS.items() if name in fits
    }
    scores = scores_of(fits.summary)
    for number, names in _RANKED.items():
        if len(own := scores[scores["model"].isin(names)]):
            drawings[number] = partial(plots.comparison, own)
    if HEADLINE in fits:
        # The example is the participant in the middle by goodness of fit.
        summary = fits[HEADLINE].summary
        typical = (summary["nll"] / summary["n_trials"]).argsort().iloc[len(summary) // 2]
        drawings[12] = partial(
            plots.all_tasks, fits[HEADLINE], summary["participant"].iloc[typical]
        )
    if recovery is not None:
        drawings[14] = partial(plots.model_recovery, recovery)
        drawings[15] = partial(plots.parameter_recovery, recovery)
    return drawings
