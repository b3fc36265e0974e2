"""What a mean update does when it is repeated: where it goes, and whether it gets there."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from rl_triad.analysis.mean_updates import MeanUpdate
from rl_triad.analysis.task import Chain, Task
from rl_triad.compiled import Floats

NEGLIGIBLE = 1e-13
"""An eigenvalue this small beside the size of the matrices is taken to be 0."""


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """One method on one task, in expectation. Sampled runs can still be wrecked by variance."""

    name: str
    task: Task
    update: MeanUpdate
    initial: Floats

    @property
    def A(self) -> Floats:
        """The mean update is b − Aw; with two weight vectors, of w and h stacked."""
        return self.update.G

    @property
    def b(self) -> Floats:
        return self.update.g

    @cached_property
    def eigenvalues(self) -> Any:
        """Of A, by rising real part. They are real numbers if all of them are real."""
        values = (
            np.linalg.eigvals(self.A) if len(self._directions.T) < len(self.A) else self._moving
        )
        values = np.where(np.abs(values) > self._tolerance, values, 0)
        is_real = np.abs(values.imag).max() <= 1e-9 * np.abs(values).max()
        return np.sort(values.real if is_real else values)

    @cached_property
    def stable(self) -> bool:
        """Whether small enough steps converge, from any start."""
        if self.update.at_once:
            return self.fixed_point is not None
        rates = self._moving[np.abs(self._moving) > self._tolerance]
        return bool((rates.real > self._tolerance / 10).all()) and self.fixed_point is not None

    @cached_property
    def max_step_size(self) -> float:
        """Expected updates converge for α below this. Sampled ones may need far less."""
        rates = self._moving[np.abs(self._moving) > self._tolerance]
        if not self.stable or self.update.at_once or not rates.size:
            return np.inf if self.stable else 0.0
        if not self.update.extragradient:
            return float((2 * rates.real / np.abs(rates) ** 2).min())
        low, high = 0.0, 2 / np.abs(rates).max()
        for _ in range(60):
            step = (low + high) / 2 * rates
            is_stable = (np.abs(1 - step + step**2) <= 1).all()
            low, high = ((low + high) / 2, high) if is_stable else (low, (low + high) / 2)
        return low

    @cached_property
    def fixed_point(self) -> Floats | None:
        """Where w ends up from the initial weights; if not `stable`, the point that it flees.

        None if there is no such point, so that the weights drift for ever.
        """
        start = np.zeros(len(self.b))
        start[: len(self.initial)] = self.initial
        # A single point of rest is found in units that do not depend on the features' sizes.
        W = linalg.block_diag(*[self.task.whitening] * (len(self.b) // len(self.initial)))
        whitened = W.T @ self.A @ W
        gains = linalg.svdvals(whitened)
        if gains.min() > max(1e-9, NEGLIGIBLE * gains.max()):
            move = W @ np.linalg.solve(whitened, W.T @ (self.b - self.A @ start))
            return (start + move)[: len(self.initial)]
        G, pull = self._reduced, self._directions.T @ (self.b - self.A @ start)
        resting = int((np.abs(self._moving) <= self._tolerance).sum())
        if not resting:
            move = np.linalg.solve(G, pull)
        else:  # The weights move only within the range of G, and must find their rest there.
            reach = np.linalg.svd(G)[0][:, : len(G) - resting]
            move = reach @ np.linalg.lstsq(G @ reach, pull)[0]
            scale = np.abs(self.b).max() + np.abs(self.task.C).max() * np.abs(start).max()
            if np.abs(G @ move - pull).max() > 1e-7 * scale:
                return None
        return (start + self._directions @ move)[: len(self.initial)]

    @cached_property
    def error(self) -> float:
        """The RMSVE at the fixed point, or NaN if there is none, or no finite true values."""
        try:
            return np.nan if self.fixed_point is None else self.task.error(self.fixed_point)
        except ValueError:
            return np.nan

    @cached_property
    def best_error(self) -> float:
        """The least RMSVE that the features allow."""
        try:
            return self.task.error(self.task.best_weights)
        except ValueError:
            return np.nan

    @cached_property
    def _directions(self) -> Floats:
        """Those in which weights change some value. No method moves w in any other."""
        return linalg.block_diag(*[self.task.basis[1]] * (len(self.b) // len(self.initial)))

    @cached_property
    def _reduced(self) -> Floats:
        return self._directions.T @ self.A @ self._directions

    @cached_property
    def _moving(self) -> Any:
        return np.linalg.eigvals(self._reduced)

    @cached_property
    def _tolerance(self) -> float:
        return NEGLIGIBLE * max(np.abs(self.A).sum(1).max(), self.task.basis[0].max())

    def __repr__(self) -> str:
        return f"<{self.name}: {'stable' if self.stable else 'unstable'} in expectation>"


def second_moment_growth(chain: Chain, decay: Floats) -> float:
    """The factor by which the second moment of a product of decay × ρ grows each step.

    Its variance is finite when this is below 1.
    """
    covered = np.where(chain.behavior > 0, chain.behavior, np.inf)
    M = chain.links(chain.target**2 / covered) @ sparse.diags_array(decay**2)
    if M.shape[0] <= 500:
        return float(np.abs(np.linalg.eigvals(M.toarray())).max())
    x, growth = np.ones(M.shape[0]), 0.0
    for _ in range(300):  # Power iteration, on M + I so that periodic chains settle too.
        last, x = x, x + M @ x
        growth = x.max()
        x /= growth
        if np.abs(x - last).max() < 1e-13:
            break
    return float(growth - 1)
