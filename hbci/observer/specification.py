"""A model as plain data: from a name, a TOML file or keywords, and back."""

import re
import tomllib
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any, Literal

import msgspec

from hbci.errors import InputError, choose
from hbci.observer.families import LAPSES, NOISES, PRIORS, STRATEGIES
from hbci.observer.observer import EDGE, Observer
from hbci.observer.parameters import Prior
from hbci.observer.splines import PIVOTS, SEMIPARAMETRIC, checked_pivots, spline_noise, spline_prior

_NAME = re.compile(
    r"(?P<lifted>lifted)?(semiparam(etric)?(?!-(semi|single|two|gauss))|"
    r"(?P<noise>[a-z]+)-(?P<prior>[a-z]+))(-(?P<strategy>[a-z]+))?"
    r"(_(?P<over>\d+(\.\d+)?)(/(?P<under>[1-9]\d*))?)?(\+(?P<lapse>[a-z]+))?",
    re.IGNORECASE | re.ASCII,
)
_NOISE_NAMES, _PRIOR_NAMES = [*NOISES, SEMIPARAMETRIC], [*PRIORS, SEMIPARAMETRIC]
_MOST_BYTES = 1_000_000


class PriorFields(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The fields of a `Prior` that a user sets; the rest keep the parameter's defaults."""

    low: float | None = None
    high: float | None = None
    sd: float | None = None
    effect: float | None = None


class Specification(msgspec.Struct, forbid_unknown_fields=True):
    """The keys of a model file, which are also the keywords of `Model`."""

    noise: str
    prior: str
    strategy: str | None = None
    lapse: str = "UniformLapse"
    name: str = ""
    pivots: tuple[float, ...] | None = None
    lifted: bool = False
    fixed: dict[str, float] = {}
    bounds: dict[str, tuple[float, float]] = {}
    priors: dict[str, PriorFields] = {}
    pooling: dict[str, Literal["pooled", "shared", "independent"]] = {}
    formulas: list[str] = []

    def observer(self) -> Observer:
        noise = choose("noise family", self.noise, _NOISE_NAMES)
        prior = choose("prior family", self.prior, _PRIOR_NAMES)
        lapse = choose("lapse family", self.lapse, LAPSES)
        strategy = None if self.strategy is None else choose("strategy", self.strategy, STRATEGIES)
        if self.pivots is not None and SEMIPARAMETRIC not in (noise, prior):
            raise InputError(f"Only {SEMIPARAMETRIC} noise and priors have pivots.")
        pivots = PIVOTS if self.pivots is None else checked_pivots(self.pivots, EDGE)
        suffix = "" if lapse == "UniformLapse" else f"+{lapse}"
        plain = Observer(
            self.name or _stem(noise, prior, strategy, self.lifted) + suffix,
            NOISES.get(noise) or spline_noise(pivots),
            PRIORS.get(prior) or spline_prior(pivots),
            LAPSES[lapse],
            strategy,
            self.fixed,
            self.bounds,
            lifted=self.lifted,
        )
        priors = {
            key: Prior(**vars(plain.parameter(key).prior) | msgspec.to_builtins(fields))
            for key, fields in self.priors.items()
        }
        return replace(plain, priors=priors)


def _stem(noise: str, prior: str, strategy: str | None, lifted: bool) -> str:
    shapes = f"{noise}-{prior}"
    if noise == prior == SEMIPARAMETRIC:
        shapes = "Semiparam" if lifted else SEMIPARAMETRIC
    return "Lifted" * lifted + shapes + (f"-{strategy}" if strategy else "")


def specify(source: str | Path | None, keywords: dict[str, Any]) -> Specification:
    """The model that `source` names, amended by `keywords`. Tables are merged key by key."""
    fields = {} if source is None else _fields(str(source).strip())
    for key, value in keywords.items():
        merges = isinstance(value, dict) and isinstance(fields.get(key), dict)
        fields[key] = fields[key] | value if merges else value
    if keywords.get("lifted") and "name" in fields and "name" not in keywords:
        fields["name"] = "Lifted" + str(fields["name"]).removeprefix("Lifted")
    try:
        # `item` turns NumPy's numbers into Python's.
        return msgspec.convert(msgspec.to_builtins(fields, enc_hook=_item), Specification)
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f"The model cannot be used: {error}.") from None


def _item(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"{value!r} is not text, a number, a list or a table")
    return value.tolist()


def bundled_file(name: str) -> Path:
    """A file of the `models` folder, wherever the package is installed."""
    return Path(str(resources.files("hbci.model_files") / name))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is larger than the limit of 1 MB for a model file.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def _fields(source: str) -> dict[str, Any]:
    if source.casefold().endswith(".toml"):
        return read_toml(Path(source))
    try:
        return _parse_name(source)
    except InputError as error:
        raise InputError(f"Unknown model {source!r}. {error}") from None


def _parse_name(name: str) -> dict[str, Any]:
    if not (match := _NAME.fullmatch(name)):
        raise InputError(
            "Give a .toml file, or a name such as Exp-GaussianLaplace-PM: a noise family "
            f"({', '.join(NOISES)}), a prior ({', '.join(PRIORS)}) and, for bisensory trials, a "
            f"strategy ({', '.join(STRATEGIES)}). {SEMIPARAMETRIC} can stand for either or both."
        )
    fields: dict[str, Any] = {
        "noise": choose("noise family", match["noise"] or SEMIPARAMETRIC, _NOISE_NAMES),
        "prior": choose("prior family", match["prior"] or SEMIPARAMETRIC, _PRIOR_NAMES),
        "strategy": match["strategy"] and choose("strategy", match["strategy"], STRATEGIES),
        "lifted": bool(match["lifted"]),
    }
    fields["name"] = _stem(**fields)
    if match["over"]:
        fields["fixed"] = {"rho_A": float(match["over"]) / float(match["under"] or 1)}
        fields["name"] += "_" + "/".join(filter(None, [match["over"], match["under"]]))
    if match["lapse"]:
        fields["lapse"] = choose("lapse family", match["lapse"], LAPSES)
        fields["name"] += "+" + fields["lapse"]
    return fields
