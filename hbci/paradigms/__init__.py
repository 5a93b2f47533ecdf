"""Observers with Gaussian noise whose likelihood needs no grid, one for each kind of experiment."""

from hbci.paradigms.base import Paradigm
from hbci.paradigms.intervals import Discrimination, Oddity
from hbci.paradigms.reports import Reports
from hbci.paradigms.simultaneity import Simultaneity, combined_prior, implied_prior
from hbci.paradigms.speech import Speech

PARADIGMS: dict[str, type[Paradigm]] = {
    "reports": Reports,
    "simultaneity": Simultaneity,
    "discrimination": Discrimination,
    "oddity": Oddity,
    "speech": Speech,
}

__all__ = ["PARADIGMS", "Paradigm", "combined_prior", "implied_prior"]
