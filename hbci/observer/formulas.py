"""A user's own noise or prior family, written as arithmetic. The text is parsed, and never run."""

import ast
import math
import operator
import warnings
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pytensor.tensor as pt
from scipy.special import erf

from hbci.errors import InputError
from hbci.observer.families import Family, Tensor
from hbci.observer.parameters import POSITIVE, PROBABILITY, SIGNED, Parameter, Prior

MOST_CHARACTERS, MOST_PARAMETERS = 400, 12
_OPERATORS = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}  # fmt: skip
_ARITIES = dict.fromkeys(("exp", "log", "log1p", "sqrt", "abs", "cos", "sin", "tanh", "erf"), 1)
_ARITIES |= dict.fromkeys(("logaddexp", "minimum", "maximum"), 2)
# Keeps slopes finite in terms such as s**a and sqrt(s).
_LEAST_DISTANCE = 1e-12


class ParameterFields(msgspec.Struct, forbid_unknown_fields=True):
    bounds: tuple[float, float]
    low: float
    high: float
    sd: float = 1.0


class FamilyFields(msgspec.Struct, forbid_unknown_fields=True):
    """`formula` is the SD, or the log prior up to a constant, at a distance `s` from the centre."""

    name: str
    formula: str
    parameters: dict[str, ParameterFields]
    modes: list[dict[str, float]] = []

    def family(self, noise: bool, edge: float) -> Family:
        names = tuple(self.parameters)
        if not 1 <= len(names) <= MOST_PARAMETERS or len(self.formula) > MOST_CHARACTERS:
            raise InputError(
                f"A family has 1 to {MOST_PARAMETERS} parameters, and a formula of at most "
                f"{MOST_CHARACTERS} characters."
            )
        expression = _Formula(" ".join(self.formula.split()), names)
        parameters = tuple(_parameter(*pair) for pair in self.parameters.items())
        for mode in [{}, *self.modes]:
            if unknown := [name for name in mode if name not in names]:
                raise InputError(f"A mode of {self.name} names {unknown[0]!r}, not a parameter.")
            values = {p.name: mode.get(p.name, p.typical) for p in parameters}
            s = np.linspace(_LEAST_DISTANCE, edge, 200)
            with np.errstate(all="ignore"):
                curve = expression.evaluate(np, s, *map(np.float64, values.values()))
            if not (usable := np.isfinite(curve) & ((curve > 0) | (not noise))).all():
                raise InputError(
                    f"{self.name} must be finite{' and positive' * noise} over the whole range, "
                    f"but is {curve[~usable][0]:g} at s = {s[~usable][0]:.3g} with {values}."
                )
        modes = tuple(self.modes) or ({},)
        return Family(self.name, expression, parameters, modes, not noise, intricate=True)


def _parameter(name: str, fields: ParameterFields) -> Parameter:
    lower, upper = fields.bounds
    domain = SIGNED if lower < 0 else (0.0, POSITIVE[1])
    domain = PROBABILITY if fields.bounds == PROBABILITY else domain
    parameter = Parameter(name, lower, upper, Prior(fields.low, fields.high, fields.sd), domain)
    parameter.check(lower)
    parameter.check(upper)
    return parameter


@dataclass(frozen=True)
class _Formula:
    text: str
    names: tuple[str, ...]

    def __call__(self, s: Tensor, *parameters: Tensor) -> Tensor:
        return self.evaluate(pt, pt.maximum(abs(s), _LEAST_DISTANCE), *parameters)

    def evaluate(self, library: Any, s: Any, *parameters: Any) -> Any:
        """With NumPy or PyTensor as the `library`."""
        known = {"s": s, "pi": np.float64(math.pi)} | dict(zip(self.names, parameters, strict=True))
        unused = set(self.names)

        def value(node: ast.expr) -> Any:
            match node:
                case ast.Constant(float() | int() as number):
                    return np.float64(number)
                case ast.Name(name) if name in known:
                    unused.discard(name)
                    return known[name]
                case ast.UnaryOp(ast.USub(), operand):
                    return -value(operand)
                case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                    return _OPERATORS[type(sign)](value(left), value(right))
                case ast.Call(ast.Name(name), arguments, []) if _ARITIES.get(name) == len(
                    arguments
                ):
                    return getattr(library, name, erf)(*map(value, arguments))
            raise InputError(
                f"The formula cannot have {ast.unparse(node)!r}. It may use numbers, "
                f"{', '.join(known)}, + - * / ** and {', '.join(_ARITIES)}."
            )

        try:
            with warnings.catch_warnings(action="error", category=SyntaxWarning):
                tree = ast.parse(self.text, mode="eval")
            result = value(tree.body)
        except (SyntaxError, OverflowError, RecursionError, UnicodeError) as error:
            raise InputError(f"The formula {self.text!r} cannot be read: {error}.") from None
        if wrong := sorted(unused | ({"s", "pi"} & set(self.names))):
            raise InputError(f"The formula {self.text!r} has no use for a parameter {wrong[0]!r}.")
        return result + 0 * s * sum(parameters)
