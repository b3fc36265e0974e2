"""Regret and optimal actions on a bandit whose arms drift."""

import math
from typing import ClassVar

from rl_triad.approximation import AgentState, Estimate
from rl_triad.compiled import Flag, Floats, constant, kernel
from rl_triad.envs.dynamics import RewardWalk, reward_walk
from rl_triad.mdp import FiniteMDP
from rl_triad.metrics.gauges import Gauge


@kernel
class DriftingRegret(Gauge):
    """Retraces the arms' walk, to know which is best at each pull."""

    is_share: Flag
    """Read the share of optimal pulls since the last reading, and not the regret so far."""
    first_means: Floats
    walk: RewardWalk
    total: float = 0.0
    steps: int = 0

    depends_on_draws: ClassVar = True

    def watch(self, values: Estimate, s: AgentState, action: int) -> None:
        best = -math.inf
        for arm in range(len(self.first_means)):
            best = max(best, self.first_means[arm] + self.walk.shifts[arm])
        gap = best - (self.first_means[action] + self.walk.shifts[action])
        self.total += 1.0 * (gap == 0.0) if self.is_share else gap
        self.steps += 1
        self.walk.advance()

    def read(self, values: Estimate) -> float:
        if not self.is_share:
            return self.total
        share = self.total / max(self.steps, 1)
        self.total, self.steps = 0.0, 0
        return share


def drifting_gauge(mdp: FiniteMDP, metric: str) -> Gauge:
    return DriftingRegret(metric == "optimal_action", constant(mdp.mean_reward), reward_walk(mdp))
