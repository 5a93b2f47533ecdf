"""A run's progress on disk: what was learned, then each chain's stretches of draws."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from hbci.errors import InputError
from hbci.results.run import Run

_REQUEST = "request.json"


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def request(self) -> Run | None:
        path = self._folder / _REQUEST
        return Run.from_json(path.read_text(encoding="utf-8")) if path.exists() else None

    @contextmanager
    def running(self, run: Run, overwrite: bool) -> Iterator[None]:
        """Take up the stored progress if it is this run's, and remove it once the run is saved."""
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self._folder / "lock").acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"Another run is writing to {self._folder.parent}.") from None
        with lock:
            if (stored := self.request()) != run:
                if stored is not None and not overwrite:
                    raise InputError(
                        f"{self._folder.parent} holds an unfinished run with another model, data, "
                        "settings or library versions. Choose another folder, or ask to "
                        "overwrite it."
                    )
                for path in self._folder.glob("*.npz"):
                    path.unlink()
                (self._folder / "partial").write_text(run.to_json(), encoding="utf-8")
                (self._folder / "partial").replace(self._folder / _REQUEST)
            yield
        shutil.rmtree(self._folder)

    def has(self, name: str) -> bool:
        return (self._folder / f"{name}.npz").exists()

    def read(self, name: str) -> list[Any]:
        with np.load(self._folder / f"{name}.npz", allow_pickle=False) as arrays:
            return [arrays[f"arr_{n}"] for n in range(len(arrays))]

    def write(self, name: str, *arrays: Any) -> None:
        with (self._folder / "partial").open("wb") as file:
            np.savez(file, *arrays, allow_pickle=False)
        (self._folder / "partial").replace(self._folder / f"{name}.npz")
