"""A report on each sense in one trial: locations, buttons or counts (Shams & Beierholm)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from hbci.closed_forms import layout
from hbci.closed_forms.reports import continuous_reports, discrete_reports
from hbci.errors import InputError
from hbci.kernels.lanes import Floats, Integers
from hbci.observer.experiment import ONE
from hbci.observer.parameters import LAPSE, P_SAME, POSITIVE, Parameter, Prior
from hbci.paradigms.base import Paradigm, Product
from hbci.trials.cells import refuse
from hbci.trials.coding import Codes
from hbci.trials.columns import has_five_tasks, stimulus_columns

MOST_OPTIONS = 40
_CAUSAL = {"MS": layout.SELECTION, "MA": layout.AVERAGING, "PM": layout.MATCHING}
_WIDTH = Parameter("sigma_s", 0.3, 300, Prior(3, 60), POSITIVE, power=1)
_MOTOR = Parameter("sigma_motor", 0.1, 20, Prior(0.3, 4), POSITIVE, power=1)
_CORRELATION = Parameter("correlation", 0, 0.999, Prior(0.2, 0.97), (0.0, 1.0))
# Continuous responses take more distinct values than this.
_FEW_VALUES, _TELLING_REPORTS = 12, 60


def nearest(options: Floats, values: Floats) -> Integers:
    """The position among sorted `options` of the one nearest each value."""
    return np.searchsorted((options[1:] + options[:-1]) / 2, values)


@dataclass(frozen=True, eq=False, kw_only=True)
class Reports(Paradigm):
    """Constant noise and an uncut Gaussian prior. All reports share the trial's measurements."""

    STRATEGIES = (*_CAUSAL, "Fusion", "Segregation", "Implicit")
    SENSES = (1, 2, 3)

    response: str = "continuous"
    options: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.modalities) > 2 and self.strategy in _CAUSAL:
            raise InputError("Explicit causal inference is for two senses. Use Implicit for three.")
        ordered = 2 <= len(self.options) <= MOST_OPTIONS and np.diff(self.options).min() > 0
        if self.options if self.response == "continuous" else not ordered:
            raise InputError(
                f"Buttons and counts need 2 to {MOST_OPTIONS} `options` in rising order, and "
                "continuous responses have none."
            )

    @classmethod
    def suggested(cls, fields: Mapping[str, Any], trials: pd.DataFrame) -> dict[str, Any]:
        if has_five_tasks(trials):
            raise InputError(
                "The tasks UV to BA have one report a trial, and are for a model such as "
                "Const-SingleGaussian-MA."
            )
        stimuli = trials[list(stimulus_columns(trials))].to_numpy(float)
        shown = np.unique(stimuli[~np.isnan(stimuli)])
        counts = np.arange(min(shown[-1], MOST_OPTIONS) + 1)
        options = {"button": shown, "count": counts}.get(fields.get("response", ""))
        return super().suggested(fields, trials) | ({} if options is None else {"options": options})

    @property
    def kernel(self) -> Callable[..., Floats]:
        return discrete_reports if self.options else continuous_reports

    @property
    def possible_offsets(self) -> dict[str, Parameter]:
        return super(Paradigm, self).possible_offsets

    @property
    def response_names(self) -> list[str]:
        return [f"response_{modality}" for modality in self.modalities]

    @property
    def _coupling(self) -> list[Parameter]:
        implicit = self.strategy == "Implicit"
        return [P_SAME] if self.strategy in _CAUSAL else [_CORRELATION] if implicit else []

    @property
    def _coupling_name(self) -> str:
        return self._coupling[0].name if self._coupling else "certainty"

    def own_parameters(self) -> list[Parameter]:
        return [
            *(self.noise_parameter(f"sigma0_{m}") for m in self.modalities),
            _WIDTH.scaled(self.scale),
            *self._coupling,
            *([] if self.options else [_MOTOR.scaled(self.scale)]),
            LAPSE,
        ]

    def present(self, trials: pd.DataFrame, modality: str) -> np.ndarray:
        stimulus = self.stimuli(trials)[:, self.modalities.index(modality)]
        return np.asarray(stimulus > 0 if self.response == "count" else ~np.isnan(stimulus))

    def informed(self, trials: pd.DataFrame) -> list[str]:
        several = (np.sum([self.present(trials, m) for m in self.modalities], axis=0) > 1).any()
        own = [p.name for p in self.own_parameters()[len(self.modalities) :]]
        return [
            *self.informed_noise(trials),
            *(k for k in own if several or k != self._coupling_name),
        ]

    def columns(self, trials: pd.DataFrame) -> dict[str, float]:
        return {"certainty": float(self.strategy == "Fusion")} | super().columns(trials)

    def values(self, trials: pd.DataFrame) -> list[Product]:
        spare = [(ONE, ONE)] * (layout.SENSES - len(self.modalities))
        motor = ONE if self.options else "sigma_motor"
        return [
            *(self.noise(trials, m) for m in self.modalities), *spare,
            *((f"bias_{m}", ONE) for m in self.modalities), *spare,
            *((name, ONE) for name in ("mu", "sigma_s", self._coupling_name, motor, "lapse")),
        ]  # fmt: skip

    def conditions(self, trials: pd.DataFrame) -> Floats:
        """A trial without reports asks for all that it could: every count, or each sense shown."""
        present = np.column_stack([self.present(trials, m) for m in self.modalities])
        asked = trials.reindex(columns=self.response_names).notna().to_numpy()
        asked = np.where(asked.any(axis=1)[:, None], asked, present | (self.response == "count"))
        parts = np.nan_to_num(self.stimuli(trials)), present, asked
        spare = [(0, 0), (0, layout.SENSES - len(self.modalities))]
        return np.hstack([np.pad(part, spare) for part in parts], dtype=float)

    def constants(self, refinement: float) -> Floats:
        guess = 1 / (len(self.options) or 2 * self.edge)
        strategy = _CAUSAL.get(str(self.strategy), layout.LINEAR)
        return np.array([strategy, refinement, guess, *self.options], float)

    def conformed(self, trials: pd.DataFrame, codes: Codes) -> pd.DataFrame:
        if "response" in trials:
            reason = f"each sense's report has its own column: {', '.join(self.response_names)}"
            refuse(trials["response"], trials["response"].notna(), reason)
        reports = trials.reindex(columns=self.response_names).to_numpy(float, copy=True)
        if self.options:
            # A button may be written with fewer digits than its stimulus.
            nearest = self._nearest(reports)
            reports = np.where(abs(nearest - reports) < 1e-4 * self.edge, nearest, reports)
        return self.with_responses(trials, reports)

    def with_responses(self, trials: pd.DataFrame, coded: Floats) -> pd.DataFrame:
        blank = trials.drop(columns=self.response_names, errors="ignore")
        return self._holding(blank, dict(zip(self.response_names, coded.T, strict=True)))

    def placeholders(self, trials: pd.DataFrame) -> Floats:
        asked = self.conditions(trials)[:, layout.ASKED :][:, : len(self.modalities)]
        stimuli = np.nan_to_num(self.stimuli(trials))
        return np.where(asked, self._nearest(stimuli) if self.options else stimuli, np.nan)

    def check(self, trials: pd.DataFrame) -> None:
        super().check(trials)
        table = trials.reindex(columns=[*self.stimulus_names(), *self.response_names])
        for m in self.modalities:
            stimulus, response = table[f"s_{m}"], table[f"response_{m}"]
            if self.response == "count":
                refuse(stimulus, (stimulus < 0) | (stimulus % 1 > 0), "that is not a count")
            else:
                self.check_range(stimulus)
                reason = "that sense had no stimulus, so it has no location to report"
                refuse(response, response.notna() & stimulus.isna(), reason)
            if self.options:
                listed = ", ".join(f"{option:g}" for option in self.options)
                reason = f"that is not among the model's `options`, which are {listed}"
                refuse(response, response.notna() & ~response.isin(self.options), reason)
            else:
                self.check_range(response, reported=True)

    def check_study(self, trials: pd.DataFrame) -> None:
        super().check_study(trials)
        stimuli, reports = self.stimuli(trials), trials[self.response_names].to_numpy()
        given = reports[~np.isnan(reports)]
        few = len(set(given)) <= _FEW_VALUES and len(given) >= _TELLING_REPORTS
        if few and not self.options and not np.array_equal(reports, stimuli, equal_nan=True):
            raise InputError(
                f"The responses take only {len(set(given))} values, so they are not continuous. "
                "Use the model numerosity for counts, or set `response` to 'button'."
            )
        counted = (
            set(stimuli.ravel()) == set(range(len(self.options))) and stimuli.any(axis=1).all()
        )
        if counted and self.response == "button":
            raise InputError(
                "The stimuli look like counts, in which 0 is an absent sense. Use the model "
                "numerosity, or number the locations from 1."
            )

    def starts(self, trials: pd.DataFrame) -> list[dict[str, float]]:
        stimuli, noise = self.stimuli(trials), {}
        errors = trials[self.response_names].to_numpy() - stimuli
        for m, own in zip(self.modalities, errors.T, strict=True):
            own = own[self.present(trials, m) & ~np.isnan(own)]
            if len(own):
                noise[f"sigma0_{m}"] = 0.7 * float(np.sqrt(np.mean(own**2))) + self.scale / 2
        spread, motor = float(np.nanstd(stimuli)) or self.scale, min(noise.values(), default=1.0)
        modes = (0.7, 1.5, 0.5), (0.25, 4.0, 0.8), (0.95, 4.0, 0.3)
        return [
            noise | {"sigma_s": width * spread, "sigma_motor": share * motor, "lapse": 0.02}
            | {"p_same": coupling, "correlation": coupling}
            for coupling, width, share in modes
        ]  # fmt: skip

    def features(self, values: Mapping[str, Floats]) -> list[Floats]:
        """What the mean and the spread of the reports depend on."""
        prior, motor = values["sigma_s"] ** 2, values.get("sigma_motor", 0) ** 2
        noises = [values[f"sigma0_{m}"] ** 2 for m in self.modalities]
        precision, features = sum(1 / v for v in noises), []
        for m, v in zip(self.modalities, noises, strict=True):
            keep = prior / (prior + v)
            shift = keep * values[f"bias_{m}"] + (1 - keep) * (values["mu"] - self.centre)
            features += [keep, shift / self.scale, np.log(keep**2 * v + motor)]
            features.append(1 / v / (precision + 1 / prior))
        if self.strategy in _CAUSAL:
            occam = 0.5 * np.log1p(prior**2 / (np.prod(noises, axis=0) + prior * sum(noises)))
            odds = logit(np.clip(values["p_same"], 1e-6, 1 - 1e-6)) + occam
            features += [expit(odds), np.logaddexp(0, odds)]
        if self.strategy == "Implicit":
            own = prior * (1 - values["correlation"])
            features += [own / (own + v) for v in noises]
        return features

    def _nearest(self, estimates: Floats) -> Floats:
        options = np.array(self.options)
        return options[nearest(options, estimates)]

    def respond(self, values: Floats, conditions: Floats, rng: np.random.Generator) -> Floats:
        senses, count = len(self.modalities), len(values)
        stimuli, present, asked = (part[:, :senses] for part in np.hsplit(conditions, 3))
        sd, bias = values[:, :senses], values[:, layout.BIAS :][:, :senses]
        mu, width, coupling, motor, lapse = values[:, layout.MU :].T
        x = present * (rng.normal(stimuli + bias, sd) - mu[:, None])
        shown, identity = present[:, :, None] * present[:, None], np.eye(senses)

        def infer(correlation: Any) -> tuple[Floats, Floats]:
            """The posterior means and the log evidence, by plain linear algebra."""
            alike = np.broadcast_to(correlation, count)[:, None, None]
            prior = shown * width[:, None, None] ** 2 * (alike + (1 - alike) * identity)
            marginal = prior + identity * sd[:, None] ** 2
            scores = np.linalg.solve(marginal, x[..., None])[..., 0]
            evidence = -0.5 * (np.vecdot(x, scores) + np.linalg.slogdet(marginal)[1])
            return np.matvec(prior, scores), evidence

        if self.strategy in _CAUSAL:
            (fused, together), (own, apart) = infer(1.0), infer(0.0)
            common = expit(together - apart + logit(coupling))
            chosen = common > (rng.random(count) if self.strategy == "PM" else 0.5)
            estimates = own + (common if self.strategy == "MA" else chosen)[:, None] * (fused - own)
        else:
            estimates = infer(coupling)[0]
        estimates = estimates + mu[:, None]
        if self.options:
            reports, guesses = present * self._nearest(estimates), rng.choice(self.options, x.shape)
        else:
            reports = rng.normal(estimates, motor[:, None])
            guesses = rng.uniform(*self.range, x.shape)
        reports = np.where((rng.random(count) < lapse)[:, None], guesses, reports)
        return np.where(asked, reports, np.nan)
