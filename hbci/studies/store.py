"""Finished fits on disk, each under a digest of everything that it depends on."""

import hashlib
import json
import uuid
from functools import cache
from importlib import metadata
from pathlib import Path

from hbci.estimation.participant import Estimate, Job
from hbci.model import Model
from hbci.results.folders import FINISHED_FITS, Location
from hbci.trials.selection import data_hash

_CODE = ("observer", "kernels", "closed_forms", "paradigms", "likelihood", "estimation")


@cache
def _code_digest() -> str:
    files = sorted(
        path for name in _CODE for path in Path(__file__).parents[1].glob(f"{name}/*.py")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def job_key(model: Model, job: Job) -> str:
    parts = (
        model.to_dict(),
        data_hash(job.trials),
        job[2:],
        _code_digest(),
        metadata.version("hbci"),
    )
    return hashlib.sha256(json.dumps(parts, default=repr).encode()).hexdigest()[:32]


class Store:
    """Only the process that hands out the jobs writes here, so workers need no shared disk."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def get(self, key: str) -> Estimate | None:
        if self._folder is None:
            return None
        try:
            return Estimate(*json.loads((self._folder / f"{key}.json").read_bytes()))
        except FileNotFoundError, ValueError, TypeError:  # A damaged file is fitted again.
            return None

    def put(self, key: str, estimate: Estimate) -> None:
        if self._folder is not None:
            self._folder.mkdir(parents=True, exist_ok=True)
            partial = self._folder / f".{uuid.uuid4().hex}"
            partial.write_text(json.dumps(estimate, default=lambda number: number.item()))
            partial.replace(self._folder / f"{key}.json")


def store_in(out: Location | None) -> Store:
    return Store(None if out is None else Path(out) / FINISHED_FITS)
