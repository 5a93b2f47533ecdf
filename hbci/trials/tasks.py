"""What a trial can ask for, and the five tasks that need no explaining."""

from dataclasses import dataclass

MODALITIES = ("V", "A")
# The words of each binary judgement, in the order of their codes 0 and 1.
SAME, SIDE, ACCURACY = ("different", "same"), ("left", "right"), ("incorrect", "correct")
WORDS = {word: code for pair in (SAME, SIDE, ACCURACY) for code, word in enumerate(pair)}
ORDERED_LEVELS = ("high", "med", "medium", "low")


@dataclass(frozen=True)
class Task:
    description: str
    presented: tuple[str, ...]
    located: str | None  # the modality whose location is reported; None for same/different


TASKS = {
    "UV": Task("visual localisation", ("V",), "V"),
    "UA": Task("auditory localisation", ("A",), "A"),
    "BC": Task("same or different", ("V", "A"), None),
    "BV": Task("visual localisation with a sound", ("V", "A"), "V"),
    "BA": Task("auditory localisation with a light", ("V", "A"), "A"),
}
UNISENSORY = tuple(name for name, task in TASKS.items() if len(task.presented) == 1)
BISENSORY = tuple(name for name in TASKS if name not in UNISENSORY)
LOCALISATION = tuple(name for name, task in TASKS.items() if task.located)


def presenting(modality: str) -> list[str]:
    return [name for name, task in TASKS.items() if modality in task.presented]


def task_name(label: str) -> str:
    """As a checked table spells it."""
    label = label.strip()
    return label.upper() if label.upper() in TASKS else label.casefold()
