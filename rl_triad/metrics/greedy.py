"""A gauge for the true value of the policy that a learner would follow if it stopped exploring."""

import math
from typing import ClassVar

import numpy as np

from rl_triad.approximation import AgentState, Estimate
from rl_triad.approximation.features import EARLIER
from rl_triad.approximation.least_squares import eliminate
from rl_triad.approximation.maxima import first_largest
from rl_triad.compiled import Fixed, Flag, Flags, Floats, Ints, blank, constant, kernel
from rl_triad.mdp import FiniteMDP
from rl_triad.metrics.gauges import Gauge
from rl_triad.planning.sweeps import rows_of

MAX_STATES = 3000


@kernel
class GreedyValue(Gauge):
    """The start's value under the first best actions; NaN if γ is 1 and they may never finish."""

    fits_lanes: ClassVar = False
    depends_on_draws: ClassVar = True

    actions: Fixed
    masked: Flag
    gamma: float
    allowed: Flags
    offsets: Ints
    successor: Ints
    weight: Floats
    reward: Floats
    starts: Ints
    start_chance: Floats
    reached: Ints
    place: Ints
    """Each state's place in `reached`, or −1."""
    choice: Ints
    system: Floats
    count: int = 0
    value: float = 0.0

    def read(self, values: Estimate) -> float:
        if self.trace_policy(values):
            self.value = self.solve()
        return self.value

    def trace_policy(self, values: Estimate) -> bool:
        """Find the states that the policy reaches. Returns whether it has changed on any."""
        for k in range(self.count):
            self.place[self.reached[k]] = -1
        self.count, done, has_changed = 0, 0, False
        for k in range(len(self.starts)):
            self.reach(self.starts[k])
        while done < self.count:
            state = self.reached[done]
            allowed = self.allowed[state * self.actions : (state + 1) * self.actions]
            s = AgentState(state, values.coder.encode(state, EARLIER), allowed, self.masked)
            action = first_largest(values.values(s), self.actions, s)
            has_changed |= action != self.choice[state]
            self.choice[state] = action
            row = state * self.actions + action
            for k in range(self.offsets[row], self.offsets[row + 1]):
                if self.weight[k]:
                    self.reach(self.successor[k])
            done += 1
        return has_changed

    def reach(self, state: int) -> None:
        if self.place[state] < 0:
            self.place[state], self.reached[self.count] = self.count, state
            self.count += 1

    def solve(self) -> float:
        """Solve (I − γP)v = r, which is singular only where there is no way out."""
        n, M = self.count, self.system
        width = n + 1
        for k in range(n * width):
            M[k] = 0.0
        for i in range(n):
            row = self.reached[i] * self.actions + self.choice[self.reached[i]]
            M[i * width + i], M[i * width + n] = 1.0, self.reward[row]
            for k in range(self.offsets[row], self.offsets[row + 1]):
                if self.weight[k]:
                    M[i * width + self.place[self.successor[k]]] -= self.gamma * self.weight[k]
        if not eliminate(M, n, 1e-13):
            return math.nan
        value = 0.0
        for i in range(len(self.starts)):
            value += self.start_chance[i] * M[i * width + n]
        return value


def greedy_value(mdp: FiniteMDP, gamma: float) -> GreedyValue:
    if mdp.states > MAX_STATES:
        raise ValueError(f"greedy_value is for problems of at most {MAX_STATES:,} states")
    rows, starts = rows_of(mdp), np.flatnonzero(mdp.start)
    return GreedyValue(
        mdp.actions,
        not mdp.allowed.all(),
        gamma,
        constant(mdp.allowed, bool),
        constant(rows.offsets, np.int64),
        constant(rows.successor, np.int32),
        constant(rows.weight),
        constant(rows.reward),
        constant(starts, np.int64),
        constant(mdp.start[starts]),
        np.zeros(mdp.states, np.int64),
        np.full(mdp.states, -1),
        np.full(mdp.states, -1),
        blank(mdp.states * (mdp.states + 1)),
    )
