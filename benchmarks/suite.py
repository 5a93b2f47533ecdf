"""Every feature's time and peak memory, through Python, the command line and PyMC."""

import argparse
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
from real_data import ROOT, real_table, values_for
from timing import command, measured, seconds

import hbci

RICH, PLAIN, ALONE = "Exp-GaussianLaplace", "Const-SingleGaussian", "UV,UA"
SHORT = {"chains": 2, "draws": 250, "thin": 1}


def tenfold(trials, people):
    copies = (trials.assign(participant=trials.participant + 100 * n * people) for n in range(10))
    return pd.concat(copies, ignore_index=True)


def distinct(trials):
    jitter = np.random.default_rng(0).uniform(-0.5, 0.5, (len(trials), 2))
    return trials.assign(s_V=trials.s_V + jitter[:, 0], s_A=trials.s_A + jitter[:, 1])


INPUTS = {
    "small": lambda: pd.read_csv(ROOT / "data/demo.csv").query("participant <= 3"),
    "real": lambda: real_table("trials"),
    "people": lambda: tenfold(real_table("trials"), True),
    "trials": lambda: tenfold(real_table("trials"), False),
    "distinct": lambda: distinct(real_table("trials")),
    "distinct-trials": lambda: distinct(tenfold(real_table("trials"), False)),
}


class Quick(partial):
    """A case that is timed as the median of several calls."""


class Features:
    """Each method yields cases as (interface, name, call), and is sent what the call returned."""

    def __init__(self, trials, folder):
        self.trials, self.folder, self.file = trials, folder, folder / "trials.csv"
        self.first = trials[trials.participant == trials.participant.iloc[0]]
        trials.to_csv(self.file, index=False)
        self.first.to_csv(folder / "first.csv", index=False)

    def reading(self):
        yield "Python", "read_trials", partial(hbci.read_trials, self.file)
        yield "command", "--help", partial(command, "--help")
        yield "command", "check", partial(command, "check", self.file)

    def tasks(self):
        for task, own in self.first.groupby("task"):
            for ending in ["-PM", "-MA", "-MS"] if task[0] == "B" else [""]:
                model = hbci.Model(RICH + ending)
                for numerics in "accurate", "published":
                    call = model.likelihood(own, numerics).value_and_grad
                    yield (
                        "Python",
                        f"{task}{ending} {numerics}",
                        Quick(call, values_for(model, own)),
                    )

    def gradient(self):
        model = hbci.Model(f"{RICH}-PM")
        values = values_for(model, self.trials)
        parts = [model.likelihood(own) for _, own in self.trials.groupby("participant")]
        yield "Python", "gradient", Quick(lambda: [own.value_and_grad(values) for own in parts])
        built = hbci.build_model(model, self.trials)
        joint = built.compile_fn([built.logp(), built.dlogp()], inputs=built.value_vars)
        yield "PyMC", "gradient", Quick(joint, built.initial_point())

    def simulation(self):
        model = hbci.Model(f"{RICH}-PM")
        values = values_for(model, self.trials)
        yield "Python", "simulate", Quick(model.simulate, self.trials, values, 1)
        settings = [word for pair in values.items() for word in ("--set", *pair)]
        arguments = self.file, "--model", model.name, *settings, "--out", self.folder / "drawn.csv"
        yield "command", "simulate", partial(command, "simulate", *arguments)

    def fitting(self):
        fit = partial(hbci.fit, f"{PLAIN}-PM", seed=1, progress=False)
        fit(self.trials.groupby("participant").head(50)[:100])  # Workers start.
        yield "Python", "fit", partial(fit, self.trials)
        arguments = (
            self.folder / "first.csv",
            "--model",
            f"{PLAIN}-PM",
            "--out",
            self.folder / "fit",
        )
        yield "command", "fit, one participant", partial(command, "fit", *arguments)

    def optimizers(self):
        fit = partial(hbci.fit, PLAIN, self.first, seed=1, tasks=ALONE, starts=1, progress=False)
        for optimizer in "lbfgs", "bads", "cma":
            yield "Python", f"{optimizer}, one start", partial(fit, optimizer)

    def sampling(self):
        out = self.folder / "posterior"
        arguments = self.file, "--model", PLAIN, "--tasks", ALONE, "--seed", 1, "--out", out
        yield "command", "sample, to convergence", partial(command, "sample", *arguments)
        print(hbci.diagnose(hbci.load(out)))

    def evaluation(self):
        options = {"tasks": ALONE, "progress": False, **SHORT}
        posterior = yield (
            "Python",
            "sample, short",
            partial(hbci.sample, PLAIN, self.trials, 1, **options),
        )
        yield "Python", "LOO and WAIC", partial(hbci.compare, [posterior])
        yield "Python", "predictive", partial(hbci.posterior_predictive, posterior, 50, 1)
        yield "Python", "plot", partial(hbci.plots.predictions, posterior)
        hbci.save(posterior, out := self.folder / "saved")
        yield "command", "report", partial(command, "report", out, "--out", self.folder / "r.html")

    def pymc(self):
        built = hbci.build_model(PLAIN, self.trials, tasks=ALONE)
        yield "PyMC", "prior predictive", partial(pm.sample_prior_predictive, 50, built)
        steps = {"chains": 1, "max_treedepth": 4, "nuts_sampler": "pymc", "progressbar": False}
        yield "PyMC", "40 NUTS draws", partial(pm.sample, 20, tune=20, model=built, **steps)


FEATURES = [name for name in vars(Features) if not name.startswith("_")]


def run(cases):
    result = None
    while True:
        try:
            interface, name, call = cases.send(result)
        except StopIteration:
            return
        if isinstance(call, Quick):
            taken, _, memory = measured(partial(seconds, call, repeats=5))
        else:
            result, taken, memory = measured(call)
        yield interface, name, taken, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=INPUTS)
    parser.add_argument("--features", nargs="+", choices=FEATURES, default=FEATURES)
    chosen, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")  # Short chains do not converge.
    for size in chosen.inputs:
        with tempfile.TemporaryDirectory() as folder:
            features = Features(INPUTS[size](), Path(folder))
            for feature in chosen.features:
                for row in run(getattr(features, feature)()):
                    rows.append((size, *row))
                    print("{}, {}, {}: {:.3g} s, {:.2f} GB".format(*rows[-1]), flush=True)
    table = pd.DataFrame(rows, columns=["input", "interface", "case", "seconds", "GB"])
    for measure in "seconds", "GB":
        wide = table.pivot_table(measure, ["interface", "case"], "input", sort=False)
        print(f"\n{measure}\n{wide.to_string(float_format='{:.3g}'.format)}")


if __name__ == "__main__":
    main()
