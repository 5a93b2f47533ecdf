"""The error that users are meant to read."""

from collections.abc import Iterable


class InputError(ValueError):
    """A table, model, option or saved result cannot be used; the message says why."""


def choose(kind: str, value: object, known: Iterable[str]) -> str:
    """The one of `known` that `value` names, in any letter case."""
    options = list(known)
    for option in options:
        if isinstance(value, str) and option.casefold() == value.strip().casefold():
            return option
    raise InputError(f"Unknown {kind} {value!r}. Choose from {', '.join(options)}.")
