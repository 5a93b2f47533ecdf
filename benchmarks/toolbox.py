"""Against the BCI Toolbox on its own example files, on one core. Needs bcitoolbox 0.3.0."""

import time

import bcitoolbox
import numpy as np
import pandas as pd
from real_data import real_file

import hbci

FILES = {"localisation": "Continuous_SL_1.csv", "numerosity": "Discrete_sifi_1.csv"}
STRATEGIES = {"MA": "averaging", "MS": "selection", "PM": "matching"}
THEIR_NAMES = {
    "p_same": "p_common", "mu": "mu_prior", "sigma_s": "sigma_prior", "sigma0_vis": "sigma_vis",
    "sigma0_aud": "sigma_aud",
}  # fmt: skip
SEEDS, DRAWS = range(1, 11), 200_000


def timed(function, *arguments, **keywords):
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def fits(name, path, data):
    """Both have a free prior mean and lapse, and are otherwise at their defaults."""
    model = hbci.Model(name, offsets=["mu"])
    hbci.fit(model, path, progress=False)  # compiles
    ours = [timed(hbci.fit, model, path, seed=seed, progress=False) for seed in SEEDS]
    theirs = []
    for seed in SEEDS[:2]:
        (own := bcitoolbox.Model.from_data(data)).add_lapse()
        theirs.append(timed(own.fit, data, seed=seed))
    seconds = [np.median([taken for _, taken in runs]) for runs in (ours, theirs)]
    print(f"{name}: {seconds[0]:.2f} s to {seconds[1]:.1f} s, {seconds[1] / seconds[0]:.0f} times")
    print(f"  Our NLL spans {np.ptp([fit.summary.nll[0] for fit, _ in ours]):.4f} over 10 seeds")
    print(f"  Theirs at two seeds: {[round(-fit.log_likelihood, 2) for fit, _ in theirs]}")
    return ours[0][0]


def distributions(name, fit, data):
    """The largest gap between our likelihood's CDF and that of their simulator, for each sense."""
    values = fit.values(fit.summary.participant[0]) | {"lapse": 0.0}
    theirs = {THEIR_NAMES[k]: value for k, value in values.items() if k in THEIR_NAMES}
    theirs |= {f"sigma_motor_{m}": values.get("sigma_motor", 0) for m in ("vis", "aud")}
    grid = np.array(fit.model.observer.options or np.linspace(-50, 50, 1001))
    step, simulator = grid[1] - grid[0], bcitoolbox.Model(["vis", "aud"], ["value"])
    if name == "numerosity":
        simulator.set_response("discrete", levels=grid)
    else:
        simulator.set_response("continuous", support=(-50, 50), bandwidth=1)
    for strategy, their_strategy in STRATEGIES.items():
        model, gaps = hbci.Model(**fit.model.to_dict() | {"strategy": strategy}), []
        for stimuli in data.conditions[:, :, 0]:
            drawn = simulator.simulate([tuple(stimuli)], theirs, DRAWS, their_strategy).responses
            shown = np.nan_to_num(stimuli) if name == "numerosity" else stimuli
            for m in np.flatnonzero(~np.isnan(stimuli)):
                row = {"participant": 1, "s_vis": shown[0], "s_aud": shown[1]}
                table = pd.DataFrame(row | {f"response_{('vis', 'aud')[m]}": grid})
                ours = step * np.exp(model.likelihood(table).pointwise(values)).cumsum()
                below = np.searchsorted(np.sort(drawn[0, :, m, 0]), grid + step / 2) / DRAWS
                gaps.append(abs(ours - below).max())
        print(f"  {strategy}: largest CDF gap {max(gaps):.4f} over {len(gaps)} distributions")


if __name__ == "__main__":
    for name, file in FILES.items():
        path = real_file(f"shams_{name}", file)
        # By default it takes 0 for "absent", and would drop a fifth of the locations.
        absent = 0 if name == "numerosity" else np.nan
        data = bcitoolbox.read_data(
            str(path), layout="legacy", missing=absent, modalities=["vis", "aud"]
        )
        distributions(name, fits(name, path, data), data)
