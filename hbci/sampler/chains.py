"""Several chains, advanced in stretches that reach disk as they finish."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from tqdm.auto import tqdm

from hbci.hierarchy.structure import Hierarchy
from hbci.likelihood.numerics import Numerics
from hbci.parallel import as_finished
from hbci.sampler.chain import Draws, Plan, State, advance
from hbci.sampler.checkpoints import Checkpoints
from hbci.sampler.population import Position
from hbci.sampler.preparation import Learned, learn, plan_of, start_in_mode, warm_up
from hbci.sampler.target import Everyone

# The first stretch of each chain is its warm-up.
STRETCH = 250


def _stretch(plan: Plan, start: Position | State, seed: Sequence[int]) -> tuple[State, Draws]:
    # Each stretch has its own seed, so a resumed run repeats an undisturbed one exactly.
    rng = np.random.default_rng(seed)
    if isinstance(start, State):
        return advance(plan, start, STRETCH, rng)
    return warm_up(plan, start, STRETCH, rng)


class Chains:
    """One chain from each of `modes`."""

    def __init__(
        self,
        hierarchy: Hierarchy,
        numerics: Numerics,
        modes: Sequence[Mapping[str, float]],
        seed: int,
        store: Checkpoints,
        cores: int,
        progress: bool,
    ) -> None:
        if not store.has("learned"):
            store.write("learned", *learn(hierarchy, numerics, seed, cores, progress))
        learned = Learned(*store.read("learned"))
        everyone = Everyone(hierarchy, numerics, math.ceil(cores / len(modes)))
        self._plan = plan_of(hierarchy, learned, everyone)
        self._starts = [start_in_mode(hierarchy, learned, mode) for mode in modes]
        self._seed, self._store, self._cores, self._progress = seed, store, cores, progress

    def draws(self, count: int, thin: int) -> Draws:
        """Every `thin`th sweep of each chain, running further if need be."""
        stretches, chains = 1 + -(-count * thin // STRETCH), range(len(self._starts))
        pending = [
            [chain for chain in chains if not self._store.has(f"{chain}-{number}")]
            for number in range(stretches)
        ]
        total, done = (STRETCH * n for n in (stretches * len(chains), sum(map(len, pending))))
        with tqdm(
            desc="Sampling",
            total=total,
            initial=total - done,
            unit="sweep",
            disable=not self._progress,
        ) as bar:
            for number, behind in enumerate(pending):
                jobs = [
                    (self._plan, self._start(c, number), (self._seed, 99, c, number))
                    for c in behind
                ]
                for job, (state, draws) in as_finished(_stretch, jobs, self._cores):
                    self._store.write(f"{behind[job]}-{number}", *draws, *state[1:])
                    bar.update(STRETCH)
        kept = [self._kept(chain, count, thin) for chain in chains]
        return Draws(*map(np.array, zip(*kept, strict=True)))

    def _start(self, chain: int, number: int) -> Position | State:
        if number == 0:
            return self._starts[chain]
        beta, tau, w, _, step_sizes, share = self._store.read(f"{chain}-{number - 1}")
        return State(Position(beta[-1], tau[-1], w[-1]), step_sizes, float(share))

    def _kept(self, chain: int, count: int, thin: int) -> Draws:
        stretch, sweep = np.divmod(np.arange(count) * thin, STRETCH)
        parts = [
            [
                field[sweep[stretch == number]]
                for field in self._store.read(f"{chain}-{number + 1}")[:4]
            ]
            for number in np.unique(stretch)
        ]
        return Draws(*map(np.concatenate, zip(*parts, strict=True)))
