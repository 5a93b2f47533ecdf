"""From a model's name, a TOML file or keywords to its specification."""

import re
import tomllib
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec

from hbci.errors import InputError, choose
from hbci.observer.families import LAPSES, NOISES, PRIORS
from hbci.observer.grid import GridObserver
from hbci.observer.splines import SEMIPARAMETRIC
from hbci.specification import NOISE_NAMES, PRIOR_NAMES, Specification, stem_of

BUNDLED = (
    "localisation", "numerosity", "heading", "simultaneity", "discrimination", "oddity", "speech",
)  # fmt: skip
_NAME = re.compile(
    r"(?P<lifted>lifted)?(semiparam(etric)?(?!-(semi|single|two|gauss))|"
    r"(?P<noise>[a-z]+)-(?P<prior>[a-z]+))(-(?P<strategy>[a-z]+))?"
    r"(_(?P<over>\d+(\.\d+)?)(/(?P<under>[1-9]\d*))?)?(\+(?P<lapse>[a-z]+))?",
    re.IGNORECASE | re.ASCII,
)
_MOST_BYTES = 1_000_000


def specify(source: str | Path | None, keywords: dict[str, Any]) -> Specification:
    """The model that `source` names, amended by `keywords`. Tables are merged key by key."""
    fields = {} if source is None else _fields(str(source).strip(), keywords)
    for key, value in keywords.items():
        merges = isinstance(value, dict) and isinstance(fields.get(key), dict)
        fields[key] = fields[key] | value if merges and key not in ("noise", "prior") else value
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
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def _fields(source: str, keywords: dict[str, Any]) -> dict[str, Any]:
    if source.casefold().endswith(".toml"):
        return read_toml(Path(source))
    stem, *choices = source.split("-")
    try:
        if stem.casefold() in BUNDLED:
            return _bundled(stem.casefold(), choices, keywords)
        return _parse_name(source)
    except InputError as error:
        raise InputError(f"Unknown model {source!r}. {error}") from None


def _bundled(stem: str, choices: list[str], keywords: dict[str, Any]) -> dict[str, Any]:
    """`stem[-Noise][-Strategy]`: a file of the `models` folder, with those two changed."""
    fields = read_toml(bundled_file(f"{stem}.toml"))
    strategies = Specification(paradigm=fields.get("paradigm")).kind.STRATEGIES
    noises = NOISE_NAMES if "noise" in fields else []
    chosen = [choose("variant", choice, [*noises, *strategies]) for choice in choices]
    changes = {"noise" if name in noises else "strategy": name for name in chosen}
    if len(changes) < len(chosen):
        raise InputError("A name has one noise family and one strategy.")
    shown = changes | {key: keywords[key] for key in ("noise", "strategy") if key in keywords}
    labels = (v.get("name") if isinstance(v, dict) else v for _, v in sorted(shown.items()))
    return fields | changes | {"name": "-".join([stem, *map(str, labels)])}


def _parse_name(name: str) -> dict[str, Any]:
    strategies = GridObserver.STRATEGIES
    if not (match := _NAME.fullmatch(name)):
        raise InputError(
            "Give a .toml file, or a name such as Exp-GaussianLaplace-PM: a noise family "
            f"({', '.join(NOISES)}), a prior ({', '.join(PRIORS)}) and, for bisensory trials, a "
            f"strategy ({', '.join(strategies)}). `hbci models` lists the others."
        )
    fields: dict[str, Any] = {
        "noise": choose("noise family", match["noise"] or SEMIPARAMETRIC, NOISE_NAMES),
        "prior": choose("prior family", match["prior"] or SEMIPARAMETRIC, PRIOR_NAMES),
        "strategy": match["strategy"] and choose("strategy", match["strategy"], strategies),
        "lifted": bool(match["lifted"]),
    }
    fields["name"] = stem_of(**fields)
    if match["over"]:
        fields["fixed"] = {"rho_A": float(match["over"]) / float(match["under"] or 1)}
        fields["name"] += "_" + "/".join(filter(None, [match["over"], match["under"]]))
    if match["lapse"]:
        fields["lapse"] = choose("lapse family", match["lapse"], LAPSES)
        fields["name"] += "+" + fields["lapse"]
    return fields
