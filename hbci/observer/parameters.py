"""A parameter's bounds and prior, and the link that frees it from its bounds."""

import math
from dataclasses import dataclass, replace
from typing import Any

from scipy.special import expit, logit

from hbci.errors import InputError


@dataclass(frozen=True)
class Prior:
    """What is believed about a parameter before sampling. Maximum likelihood ignores it.

    The group's median lies between `low` and `high`, in natural units, with probability 0.95,
    and is normal on the link scale. The SD between participants, on the link scale, is
    half-normal with scale `sd`. `effect` is the SD of the normal prior on each coefficient of a
    formula, on the link scale.
    """

    low: float
    high: float
    sd: float = 1.0
    effect: float = 1.0

    def __post_init__(self) -> None:
        if not (self.low < self.high and 0 < self.sd < math.inf and 0 < self.effect < math.inf):
            raise InputError(f"A prior needs low < high, and a positive sd and effect: {self}.")


@dataclass(frozen=True)
class Parameter:
    """A named quantity within bounds. Its link is the logit of its position between them."""

    name: str
    lower: float
    upper: float
    prior: Prior
    # The values that make sense at all, which users' bounds and fixed values must respect.
    domain: tuple[float, float] = (0.0, 1e5)
    logarithmic: bool = False  # it is a log already, so optimisers take it as it is
    follows: str | None = None  # a parameter whose group median is correlated with this one's
    power: int = 0  # of the stimulus's unit: 1 for a length, -1 for a rate

    def __post_init__(self) -> None:
        if not self.lower < self.prior.low < self.prior.high < self.upper:
            raise InputError(
                f"The prior of {self.name} ({self.prior.low:g} to {self.prior.high:g}) must lie "
                f"strictly inside its bounds ({self.lower:g} to {self.upper:g})."
            )

    def check(self, value: float) -> None:
        least, most = self.domain
        if not least <= value <= most:
            raise InputError(f"{self.name} must be between {least:g} and {most:g}, not {value:g}.")

    def to_link(self, value: Any) -> Any:
        return logit((value - self.lower) / (self.upper - self.lower))

    def from_link(self, link: Any, sigmoid: Any = expit) -> Any:
        return self.lower + (self.upper - self.lower) * sigmoid(link)

    @property
    def link_prior(self) -> tuple[float, float]:
        """Mean and SD of the group's median on the link scale."""
        low, high = self.to_link(self.prior.low), self.to_link(self.prior.high)
        return (low + high) / 2, (high - low) / (2 * 1.959964)

    @property
    def typical(self) -> float:
        return float(self.from_link(self.link_prior[0]))

    @property
    def signed(self) -> bool:
        """Whether it is a position or an offset, for which zero is nothing special."""
        return self.domain[0] < 0 and not self.logarithmic

    def scaled(self, scale: float, shift: float = 0.0) -> Parameter:
        """In units in which lengths are `scale` times as large, and then moved by `shift`."""
        lower, upper, low, high, least, most = (
            shift + scale**self.power * value
            for value in (self.lower, self.upper, self.prior.low, self.prior.high, *self.domain)
        )
        prior = replace(self.prior, low=low, high=high)
        return replace(self, lower=lower, upper=upper, prior=prior, domain=(least, most))

    def bounded(self, lower: float, upper: float) -> Parameter:
        """With other bounds, and as much of the prior's interval as fits inside them."""
        self.check(lower)
        self.check(upper)
        if not lower < upper:
            raise InputError(f"The lower bound of {self.name} must be below the upper one.")
        inset = 0.02 * (upper - lower)
        low = self.prior.low if lower < self.prior.low < upper - 2 * inset else lower + inset
        high = self.prior.high if low + inset < self.prior.high < upper else upper - inset
        return replace(
            self, lower=lower, upper=upper, prior=replace(self.prior, low=low, high=high)
        )


POSITIVE = (1e-4, 1e5)
SIGNED = (-1e5, 1e5)
PROBABILITY = (0.0, 1.0)
# Lengths are stated for a range of ±EDGE, and scale with the model's own range.
EDGE = 45.0

LAPSE = Parameter("lapse", 0, 1, Prior(0.001, 0.1), PROBABILITY)
MOTOR = Parameter("sigma_motor", 0.25, 2, Prior(0.27, 1.5), POSITIVE, power=1)
P_SAME = Parameter("p_same", 0, 1, Prior(0.1, 0.95), PROBABILITY)
KAPPA = Parameter("kappa", 0.5, 90, Prior(2, 30), POSITIVE, power=1)
GAMMA = Parameter("gamma", 0.1, 10, Prior(0.5, 2), POSITIVE)
MU = Parameter("mu", -EDGE, EDGE, Prior(-12, 12, 0.3, 0.3), SIGNED, power=1)


def recalibration(modality: str) -> Parameter:
    return Parameter(f"rho_{modality}", 1 / 3, 3, Prior(0.6, 2.2), POSITIVE)


def bias(modality: str) -> Parameter:
    return Parameter(f"bias_{modality}", -20, 20, Prior(-4, 4, 0.3, 0.3), SIGNED, power=1)


def attention(modality: str, lifted: bool) -> Parameter:
    """The factor on a sense's noise when both senses are stimulated."""
    lower, upper = (0.5, 5) if lifted else (0.7, 3)
    return Parameter(f"beta_{modality}", lower, upper, Prior(0.85, 2.3), POSITIVE)


def reliability(name: str, ordered: bool) -> Parameter:
    """The factor on a sense's noise at a level, which may be the more reliable unless `ordered`."""
    if ordered:
        return Parameter(name, 0.7, 20, Prior(1.0, 8.0), POSITIVE)
    return Parameter(name, 0.05, 20, Prior(0.2, 6.0), POSITIVE)
