"""What a solver returns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rl_triad.compiled import Flags, Floats, Ints
from rl_triad.mdp import FiniteMDP
from rl_triad.settings.text import counted

ROUNDING = 8 * np.finfo(float).eps
"""A relative error that a backup's floating-point sums stay within."""


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    mdp: FiniteMDP
    objective: str
    gamma: float
    method: str
    v: Floats
    """The optimal values. For average reward, the bias."""
    q: Floats
    """(state, action), and −∞ where the action is not allowed."""
    actions: Ints
    """One optimal action for each state. With γ = 1, they end the episode."""
    error_bound: float
    """No entry of `v` or `q` (for average reward, of `gain`) is further from the truth."""
    residuals: Floats
    """The largest change that a backup made, or would make, in each iteration."""
    gain: Floats | None = None
    """For average reward: the best reward per step in the long run, from each state."""

    @property
    def bias(self) -> Floats | None:
        return None if self.gain is None else self.v

    @property
    def iterations(self) -> int:
        return len(self.residuals)

    @cached_property
    def policy(self) -> Floats:
        """`actions` as probabilities (state, action)."""
        policy = np.zeros(self.q.shape)
        policy[np.arange(len(policy)), self.actions] = 1
        return policy

    @cached_property
    def optimal_actions(self) -> Flags:
        """(state, action): every action that the error bound cannot tell from the best."""
        q = self.q
        margin = 2 * self.error_bound
        if self.gain is not None:
            next_gain = (self.mdp.transitions @ self.gain).reshape(q.shape)
            q = np.where(next_gain >= self.gain[:, None] - margin, q, -np.inf)
            margin += 1e-10 * np.abs(self.v).max()
        return (q >= q.max(1, keepdims=True) - margin) | (self.policy > 0)

    @property
    def start_value(self) -> float:
        """The value, or the gain, averaged over the start distribution."""
        return float(self.mdp.start @ (self.v if self.gain is None else self.gain))

    def __repr__(self) -> str:
        return (
            f"<Solution by {self.method} in {counted(self.iterations, 'iteration')}: "
            f"{self.start_value:.6g} from the start, within {self.error_bound:.1g}>"
        )
