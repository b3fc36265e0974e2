"""Compiled sweeps over all states, for value iteration and modified policy iteration."""

import math
from typing import NamedTuple

import numpy as np

from rl_triad.compiled import Block, Fixed, Flag, Floats, Ints, blank, constant, kernel, select
from rl_triad.mdp import FiniteMDP

MAX_UNROLLED = 16


class Rows(NamedTuple):
    """For each (state, action): q = reward + γ Σ weight·v[successor]. −∞ forbids the action."""

    actions: int
    width: int
    """The length of every row, or 0 if they differ."""
    offsets: Ints
    successor: Ints
    weight: Floats
    reward: Floats


def rows_of(mdp: FiniteMDP) -> Rows:
    width = mdp.most_outcomes
    is_even = width <= MAX_UNROLLED and width * mdp.allowed.size == len(mdp.probability)
    weight = (
        np.where(mdp.terminated, 0, mdp.probability) if mdp.terminated.any() else mdp.probability
    )
    reward = mdp.mean_reward if is_even else np.where(mdp.allowed, mdp.mean_reward, -np.inf)
    return Rows(mdp.actions, width if is_even else 0, mdp.offsets, mdp.next_state, weight, reward)


@kernel
class Sweeper:
    actions: Fixed
    width: Fixed
    in_place: Flag
    gamma: float
    offsets: Ints
    successor: Ints
    weight: Floats
    reward: Floats
    v: Floats
    new: Floats
    """Where backups go, unless they are made in place."""
    choice: Ints
    # The chosen actions' rows, copied together so that evaluating them reads less memory.
    chosen_offsets: Ints
    chosen_successor: Ints
    chosen_weight: Floats
    chosen_reward: Floats

    def expected(self, offsets: Ints, successor: Ints, weight: Floats, row: int) -> float:
        first = row * self.width if self.width else offsets[row]
        total = -0.0
        for k in range(self.width if self.width else offsets[row + 1] - first):
            total += weight[first + k] * self.v[successor[first + k]]
        return total

    def improve(self, first: int, last: int, notable: float) -> tuple[float, float, int]:
        """Back up states by T. Returns the least and most change, and the first state to change."""
        least, most, first_changed = math.inf, -math.inf, last
        for state in range(first, last):
            best, choice = -math.inf, 0
            for action in range(self.actions):
                row = state * self.actions + action
                onward = self.expected(self.offsets, self.successor, self.weight, row)
                q = self.reward[row] + self.gamma * onward
                choice, best = select(q > best, action, choice), select(q > best, q, best)
            change = best - self.v[state]
            least, most = select(change < least, change, least), select(change > most, change, most)
            first_changed = min(first_changed, select(abs(change) > notable, state, last))
            (self.v if self.in_place else self.new)[state] = best
            self.choice[state] = choice
        return least, most, first_changed

    def evaluate(self, first: int, last: int, sweeps: int) -> None:
        """Adopt the last improvement, then back up states by T_π so many times."""
        if not self.in_place:
            self.adopt(first, last)
        if sweeps:
            self.gather(first, last)
        for _ in range(sweeps):
            for state in range(first, last):
                onward = self.expected(
                    self.chosen_offsets, self.chosen_successor, self.chosen_weight, state
                )
                value = self.chosen_reward[state] + self.gamma * onward
                (self.v if self.in_place else self.new)[state] = value
            if not self.in_place:
                self.adopt(first, last)

    def adopt(self, first: int, last: int) -> None:
        for state in range(first, last):
            self.v[state] = self.new[state]

    def gather(self, first: int, last: int) -> None:
        at = first * self.width
        for state in range(first, last):
            row = state * self.actions + self.choice[state]
            source = row * self.width if self.width else self.offsets[row]
            count = self.width if self.width else self.offsets[row + 1] - source
            for k in range(count):
                self.chosen_successor[at + k] = self.successor[source + k]
                self.chosen_weight[at + k] = self.weight[source + k]
            self.chosen_reward[state] = self.reward[row]
            if not self.width:
                self.chosen_offsets[state], self.chosen_offsets[state + 1] = at, at + count
            at += count


class Sweeps:
    """A `Sweeper` at work. `v` and `choice` are live views."""

    def __init__(self, rows: Rows, gamma: float, v: Floats, in_place: bool) -> None:
        states = self.states = len(v)
        longest = rows.width * states
        if not rows.width:
            longest = np.diff(rows.offsets).reshape(states, -1).max(1).sum()
        sweeper = Sweeper(
            rows.actions,
            rows.width,
            in_place,
            gamma,
            constant(rows.offsets, np.int64),
            constant(rows.successor, np.int32),
            constant(rows.weight),
            constant(rows.reward),
            v,
            blank(0 if in_place else states),
            blank(states, np.int32),
            blank(0 if rows.width else states + 1, np.int32),
            blank(longest, np.int32),
            blank(longest),
            blank(states),
        )
        block = Block(sweeper)
        self.v, self.choice = block.view(sweeper, "v"), block.view(sweeper, "choice")
        self.improve = block.bind(Sweeper.improve, 0, 0, 0.0, long=True)
        self.evaluate = block.bind(Sweeper.evaluate, 0, 0, 0, long=True)
