"""Noise, prior and lapse families: each is one PyTensor expression and its parameters."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pytensor.tensor as pt

from hbci.observer.parameters import EDGE, GAMMA, POSITIVE, PROBABILITY, Parameter, Prior

type Tensor = Any


@dataclass(frozen=True, eq=False)
class Family:
    """A function of location, `expression(s, *parameters)`, elementwise and even in `s`.

    A noise family gives the sensory SD. A prior family gives the log density, and a lapse family
    the log density of a guess; that one takes the edge of the response range after `s`.

    `modes` are rough values, one set for each distinct shape that may fit the same data. Fits
    and samplers search from all of them. A noise family's first parameter is its SD at zero, or
    the log of that. A `flexible` prior need not integrate to one. A spline has `pivots`.
    `nests` gives, for each simpler family, the values that turn this one into it. `notches` are
    further modes of a noise family, with a low SD at zero and the rise as second parameter.
    An `intricate` family may bend sharply anywhere, and gets finer grids. One that `saturates`
    ends with the height and the rate of an exponential rise.
    """

    name: str
    expression: Callable[..., Tensor]
    parameters: tuple[Parameter, ...]
    modes: tuple[Mapping[str, float], ...] = ({},)
    flexible: bool = False
    pivots: tuple[float, ...] = ()
    notches: tuple[Mapping[str, float], ...] = ()
    nests: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    intricate: bool = False
    saturates: bool = False

    def scaled(self, scale: float) -> Family:
        """For a range `scale` times the usual one."""
        factor = {p.name: scale**p.power for p in self.parameters}

        def resized(values: Mapping[str, float]) -> dict[str, float]:
            return {name: factor[name] * value for name, value in values.items()}

        periodic = isinstance(self.expression, _Eccentric)
        return replace(
            self._restated(resized),
            expression=_Eccentric(scale * EDGE) if periodic else self.expression,
            parameters=tuple(p.scaled(scale) for p in self.parameters),
        )

    def _restated(self, change: Callable[[Mapping[str, float]], dict[str, float]]) -> Family:
        return replace(
            self,
            modes=tuple(map(change, self.modes)),
            notches=tuple(map(change, self.notches)),
            nests={name: change(values) for name, values in self.nests.items()},
        )

    def for_modality(self, modality: str) -> Family:
        """With the modality appended to each parameter's name."""

        def own(name: str) -> str:
            stem, bracket, index = name.partition("[")
            return f"{stem}_{modality}{bracket}{index}"

        def renamed(values: Mapping[str, float]) -> dict[str, float]:
            return {own(name): value for name, value in values.items()}

        parameters = (
            replace(p, name=own(p.name), follows=p.follows and own(p.follows))
            for p in self.parameters
        )
        return replace(self._restated(renamed), parameters=tuple(parameters))

    def tempered(self) -> Family:
        """This prior raised to the power `gamma`."""
        expression, parameters = _Tempered(self.expression), (*self.parameters, GAMMA)
        return replace(self, expression=expression, parameters=parameters, flexible=True)


@dataclass(frozen=True)
class _Tempered:
    log_density: Callable[..., Tensor]

    def __call__(self, s: Tensor, *parameters: Tensor) -> Tensor:
        return parameters[-1] * self.log_density(s, *parameters[:-1])


def _constant(s: Tensor, sigma0: Tensor) -> Tensor:
    return sigma0 * pt.ones_like(s)


def _exponential(s: Tensor, sigma0: Tensor, k1: Tensor, k2: Tensor) -> Tensor:
    return sigma0 + k1 * (1 - pt.exp(-k2 * abs(s)))


@dataclass(frozen=True)
class _Eccentric:
    """Acerbi et al. (2018). The noise rises with slope `w` in proportion, and peaks at the edge."""

    edge: float

    def __call__(self, s: Tensor, sigma0: Tensor, w: Tensor) -> Tensor:
        radius = self.edge / math.pi
        return sigma0 * pt.sqrt(1 + 2 * (w * radius) ** 2 * (1 - pt.cos(s / radius)))


def _gaussian(s: Tensor, sd: Tensor) -> Tensor:
    return -0.5 * (s / sd) ** 2 - pt.log(sd) - 0.5 * math.log(2 * math.pi)


def _mixture(first: Tensor, second: Tensor, omega: Tensor) -> Tensor:
    """log((1 - omega) e^first + omega e^second), with a finite slope at omega = 0 and 1."""
    top = pt.switch(pt.eq(omega, 0) | ((first > second) & (omega < 1)), first, second)
    # The cap can only bite on a component with no weight.
    scaled = [pt.exp(pt.clip(part - top, -700, 200)) for part in (first, second)]
    return top + pt.log((1 - omega) * scaled[0] + omega * scaled[1])


def _two_gaussians(s: Tensor, sigma_s: Tensor, sigma_delta: Tensor, omega: Tensor) -> Tensor:
    return _mixture(_gaussian(s, sigma_s), _gaussian(s, sigma_s + sigma_delta), omega)


def _gaussian_laplace(s: Tensor, sigma_s: Tensor, b: Tensor, omega: Tensor) -> Tensor:
    return _mixture(_gaussian(s, sigma_s), -abs(s) / b - pt.log(2 * b), omega)


def _uniform_guess(r: Tensor, edge: Tensor) -> Tensor:
    return -pt.log(2 * edge) * pt.ones_like(r)


def _gaussian_guess(r: Tensor, edge: Tensor, sd: Tensor) -> Tensor:
    return _gaussian(r, sd) - pt.log(pt.erf(edge / (sd * math.sqrt(2))))


def _by_name(*families: Family) -> dict[str, Family]:
    return {family.name: family for family in families}


_SIGMA0 = Parameter("sigma0", 0.1, 10, Prior(0.3, 7), POSITIVE, power=1)
_OMEGA = Parameter("omega", 0, 1, Prior(0.1, 0.9), PROBABILITY)
# Wide enough for either component of a mixture to be the narrow one, in any participant.
_COMPONENT = Parameter("sigma_s", 0.1, 30, Prior(0.3, 20, sd=1.5), POSITIVE, power=1)

NOISES = _by_name(
    Family("Const", _constant, (_SIGMA0,)),
    Family(
        "Exp",
        _exponential,
        (
            _SIGMA0,
            Parameter("k1", 0, 20, Prior(0.3, 10), power=1),
            Parameter("k2", 0, 10, Prior(0.02, 4, sd=1.5), power=-1),
        ),
        # A slope, a bowl and a notch.
        ({"k1": 3.0, "k2": 0.03}, {"k1": 1.2, "k2": 0.4}, {"k1": 1.0, "k2": 4.0}),
        notches=({"sigma0": 0.25, "k1": 1.0, "k2": 0.7}, {"sigma0": 0.15, "k1": 1.0, "k2": 8.0}),
        nests={"Const": {"k1": 0.0}},
        saturates=True,
    ),
    Family(
        "Eccentric",
        _Eccentric(EDGE),
        (_SIGMA0, Parameter("w", 0, 2, Prior(0.01, 0.4), power=-1)),
        nests={"Const": {"w": 0.0}},
    ),
)

PRIORS = _by_name(
    Family("SingleGaussian", _gaussian, (replace(_COMPONENT, prior=Prior(2, 24)),)),
    Family(
        "TwoGaussians",
        _two_gaussians,
        (_COMPONENT, Parameter("sigma_delta", 0, 20, Prior(1, 17), power=1), _OMEGA),
        (
            {"sigma_s": 0.3, "sigma_delta": 8.0, "omega": 0.7},
            {"sigma_s": 2.5, "sigma_delta": 8.0, "omega": 0.4},
            {"sigma_s": 6.0, "sigma_delta": 12.0, "omega": 0.1},
        ),
        nests={"SingleGaussian": {"omega": 0.0}},
    ),
    Family(
        "GaussianLaplace",
        _gaussian_laplace,
        (_COMPONENT, Parameter("b", 0.1, 20, Prior(0.3, 14, sd=1.5), POSITIVE, power=1), _OMEGA),
        # Either component can be a spike, or the narrower of two broad ones.
        (
            {"sigma_s": 0.3, "b": 5.0, "omega": 0.6},
            {"sigma_s": 9.0, "b": 0.3, "omega": 0.4},
            {"sigma_s": 2.5, "b": 7.0, "omega": 0.5},
            {"sigma_s": 10.0, "b": 2.5, "omega": 0.7},
        ),
        nests={"SingleGaussian": {"omega": 0.0}},
    ),
)

LAPSES = _by_name(
    Family("UniformLapse", _uniform_guess, ()),
    Family(
        "GaussianLapse",
        _gaussian_guess,
        (Parameter("sigma_lapse", 1, 90, Prior(4, 60), POSITIVE, power=1),),
        ({"sigma_lapse": 20.0}, {"sigma_lapse": 4.0}),
        nests={"UniformLapse": {"sigma_lapse": 90.0}},  # nearly
    ),
)
