"""Policy iteration that evaluates each policy only as well as the next improvement needs.

Where nothing ends, values are kept relative to their common level, which grows as 1/(1 − γ) and
would drown them in rounding. The least and most change of a backup then bracket that level
(MacQueen 1966), or with γ = 1 the gain (Odoni 1969).
"""

import math
from collections.abc import Generator

import numpy as np

from rl_triad.compiled import Block, Floats, Ints, blank, constant, kernel, select
from rl_triad.planning.goal import ROUNDING, Answer, Goal, Iterate
from rl_triad.planning.krylov import ChainSolver
from rl_triad.planning.sweeps import rows_of

NEARLY_ONE = 1 - 1e-8
"""Corrections are discounted by at most this, so that every policy has one."""


@kernel
class Improver:
    actions: int
    gamma: float
    offsets: Ints
    successor: Ints
    weight: Floats
    reward: Floats
    v: Floats
    rows: Ints
    """Each state's chosen row."""
    change: Floats
    """What a backup by the chosen row adds to v."""
    ceiling: Floats
    """Each row's q when it was last worked out, less the rise until then."""
    order: Ints

    def q(self, row: int) -> float:
        total = 0.0
        for k in range(self.offsets[row], self.offsets[row + 1]):
            total += self.weight[k] * self.v[self.successor[k]]
        return self.reward[row] + self.gamma * total

    def improve(self, rise: float, slack: float) -> tuple[float, float, int]:
        """Returns the least and most of Tv − v, and how many choices gained more than `slack`.

        No q can have gone up by more than `rise` has, so most rows need not be read.
        """
        least, most, switches = math.inf, -math.inf, 0
        for state in range(len(self.v)):
            old = self.rows[state] + 0
            held = self.q(old)
            self.ceiling[old] = held - rise
            best, choice = held, old
            for row in range(state * self.actions, (state + 1) * self.actions):
                if (self.ceiling[row] + rise > best) & (row != old):
                    q = self.q(row)
                    self.ceiling[row] = q - rise
                    choice, best = select(q > best, row, choice), select(q > best, q, best)
            gains = best > held + slack
            switches += gains
            self.rows[state] = select(gains, choice, old)
            self.change[state] = select(gains, best, held) - self.v[state]
            change = best - self.v[state]
            least, most = select(change < least, change, least), select(change > most, change, most)
        return least, most, switches

    def spread(self, level: float, backward: bool) -> None:
        """Back up the states in place and in `order`, so that news crosses many in one sweep."""
        size = len(self.v)
        for i in range(size):
            state = self.order[size - 1 - i if backward else i]
            here, best = self.v[state], -math.inf
            for row in range(state * self.actions, (state + 1) * self.actions):
                total, stay = 0.0, 0.0
                for k in range(self.offsets[row], self.offsets[row + 1]):
                    after = self.successor[k]
                    total += self.weight[k] * self.v[after]
                    stay += select(after == state, self.weight[k], 0.0)
                change = self.reward[row] - level + self.gamma * total - here
                change /= max(1.0 - self.gamma * stay, 0.01)
                best = select(change > best, change, best)
            self.v[state] = here + best


def inexact_policy_iteration(
    goal: Goal, start: Floats | None = None
) -> Generator[Iterate, None, Answer | Ints]:
    """Returns the answer or, if it cannot prove one, the best actions that it found."""
    return _Search(goal, start).run()


class _Search:
    def __init__(self, goal: Goal, start: Floats | None) -> None:
        self.goal, mdp = goal, goal.mdp
        rows = self.model = rows_of(mdp)
        self.firsts = np.arange(0, mdp.allowed.size, mdp.actions)
        work = Improver(
            mdp.actions,
            goal.gamma,
            constant(rows.offsets, np.int64),
            constant(rows.successor, np.int32),
            constant(rows.weight),
            constant(rows.reward),
            v=blank(mdp.states),
            rows=blank(mdp.states, np.int32),
            change=blank(mdp.states),
            ceiling=blank(mdp.allowed.size),
            order=blank(mdp.states, np.int32),
        )
        self.block = Block(work)
        self.v, self.rows, self.change, ceiling, self.order = (
            self.block.view(work, name) for name in ("v", "rows", "change", "ceiling", "order")
        )
        ceiling[:] = rows.reward.ravel()
        self.rows[:] = self.firsts
        self.rise, self.level = 0.0, 0.0
        if start is not None:
            self.move(start)

    def move(self, step: Floats) -> None:
        v = self.v
        v += step
        least, most, rise = v.min(), v.max(), step.max()
        if self.goal.is_endless:
            v -= (least + most) / 2
            rise -= (least + most) / 2
        else:
            rise = max(rise, 0.0)
        self.rise += self.goal.gamma * rise
        self.rise += ROUNDING * (abs(self.rise) + abs(rise) + max(most, -least))

    def actions(self) -> Ints:
        return self.rows - self.firsts

    def values(self) -> Floats:
        gamma = self.goal.gamma
        return self.v + (self.level / (1 - gamma) if gamma < 1 else 0.0)

    def answer(self, bound: float) -> Answer:
        if self.goal.objective == "average":
            return Answer(None, self.actions(), bound, np.full(len(self.v), self.level))
        return Answer(self.values(), self.actions(), bound)

    def run(self) -> Generator[Iterate, None, Answer | Ints]:
        goal, v = self.goal, self.v
        improve = self.block.bind(Improver.improve, 0.0, 0.0, long=True)
        solver: ChainSolver | None = None
        slack, previous, previous_switches = 0.0, math.inf, len(v)
        seen: set[int] = set()
        repeats = rounds = 0
        while True:
            least, most, switches = improve(self.rise, slack)
            self.level = (least + most) / 2 if goal.is_endless else 0.0
            residual = max(most - self.level, self.level - least)
            yield Iterate(residual, self.values, self.actions)

            rounding = goal.rounding(v, self.level)
            reach = 1.0 if goal.objective == "average" else goal.reach(v.min(), residual)
            bound = (residual + rounding) * reach
            if bound <= goal.tol:
                return self.answer(bound)
            has_stalled = not switches and not residual < previous / 2
            if has_stalled or residual <= rounding / 4 or repeats > 3:
                is_rounding = residual <= 4 * rounding and goal.gamma < 1
                return self.answer(bound) if is_rounding else self.actions()

            final = max((goal.tol / reach - rounding) / 2, rounding / 8)
            slack = max(final / 2, rounding / 2) if rounding < residual / 100 else final / 2
            if solver is None or switches:
                solver = solver or self.solver()
                solver.follow(self.rows)
                key = hash(self.rows.tobytes())
                repeats += key in seen
                seen.add(key)
            share = switches / len(v) if rounds else 1.0
            forcing = 0.0 if repeats else min(0.03, share)
            if solver.is_factorising:
                forcing = min(forcing, 0.003)
            step, _, level = solver.solve(
                self.change, max(final, forcing * residual, 1e-9 * residual)
            )
            is_cheap = goal.mdp.actions <= 4
            is_crawling = rounds > 3 and switches > previous_switches / 2
            if switches and ((solver.is_factorising and is_cheap and rounds) or is_crawling):
                step = self.spread(step, level, solver.order)
            self.move(step)
            previous, previous_switches, rounds = residual, switches, rounds + 1

    def solver(self) -> ChainSolver:
        rows, gamma = self.model, min(self.goal.gamma, NEARLY_ONE)
        parts = rows.offsets, rows.successor, rows.weight
        return ChainSolver(*parts, len(self.v), gamma, relative=self.goal.is_endless)

    def spread(self, step: Floats, level: float, order: Ints) -> Floats:
        """`step`, and what a sweep in each direction adds to it."""
        spread = self.block.bind(Improver.spread, 0.0, False, long=True)
        before = self.v.copy()
        self.v += step
        self.order[:] = order
        spread(level, True)
        spread(level, False)
        step = self.v - before
        self.v[:] = before
        return step
