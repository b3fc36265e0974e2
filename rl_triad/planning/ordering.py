"""Rewriting a model so that one sweep in place carries values all the way out from the goal."""

import math

import numpy as np

from rl_triad.compiled import Block, Fixed, Flags, Floats, Ints, blank, constant, kernel, select
from rl_triad.mdp import FiniteMDP
from rl_triad.planning.sweeps import Rows

MAX_PADDED = 8


@kernel
class Reordering:
    actions: Fixed
    width: Fixed
    """Rows are padded to this length, unless it is 0."""
    gamma: float
    offsets: Ints
    next_state: Ints
    probability: Floats
    terminated: Flags
    mean_reward: Floats
    order: Ints
    rank: Ints
    """1 + each state's place in `order`, or 0 until it has one."""
    placed: int
    predecessor_ends: Ints
    predecessors: Ints
    new_offsets: Ints
    successor: Ints
    weight: Floats
    reward: Floats

    def link(self) -> None:
        """List each state's predecessors."""
        states, ends = len(self.order), self.predecessor_ends
        for k in range(len(self.next_state)):
            ends[self.next_state[k] + 2] += 1
        for state in range(states):
            ends[state + 2] += ends[state + 1]
        for state in range(states):
            for k in range(
                self.offsets[state * self.actions], self.offsets[(state + 1) * self.actions]
            ):
                slot = self.next_state[k] + 1
                self.predecessors[ends[slot]] = state
                ends[slot] += 1

    def spread(self, sources: Ints) -> int:
        """Place `sources`, then all that lead to them, nearest first. Returns the count so far."""
        done = self.placed
        for k in range(len(sources)):
            self.place(sources[k])
        while done < self.placed:
            state = self.order[done]
            for k in range(self.predecessor_ends[state], self.predecessor_ends[state + 1]):
                self.place(self.predecessors[k])
            done += 1
        return self.placed

    def place(self, state: int) -> None:
        if not self.rank[state]:
            self.order[self.placed] = state
            self.placed += 1
            self.rank[state] = self.placed

    def rewrite(self) -> None:
        """Renumber the rows, and solve each for the chance of staying put."""
        if not self.width:
            for row in range(len(self.reward)):
                old = self.order[row // self.actions] * self.actions + row % self.actions
                count = self.offsets[old + 1] - self.offsets[old]
                self.new_offsets[row + 1] = self.new_offsets[row] + count
        for state in range(len(self.order)):
            for action in range(self.actions):
                self.rewrite_row(state, action)

    def rewrite_row(self, state: int, action: int) -> None:
        old, row = state * self.actions + action, (self.rank[state] - 1) * self.actions + action
        first, count = self.offsets[old], self.offsets[old + 1] - self.offsets[old]
        at = row * self.width if self.width else self.new_offsets[row]
        stay = 0.0
        for k in range(first, first + count):
            stay += select(
                (self.next_state[k] == state) & (not self.terminated[k]), self.probability[k], 0.0
            )
        is_usable = count > 0 and self.gamma * stay < 1.0 - 1e-13
        repeats = 1.0 / (1.0 - self.gamma * stay) if is_usable else 0.0
        self.reward[row] = repeats * self.mean_reward[old] if is_usable else -math.inf
        for k in range(count):
            after = self.next_state[first + k]
            goes_on = (after != state) & (not self.terminated[first + k])
            self.successor[at + k] = self.rank[after] - 1
            self.weight[at + k] = select(goes_on, repeats * self.probability[first + k], 0.0)


def is_local(mdp: FiniteMDP) -> bool:
    """Whether few states are within a few steps of any one, as in a grid and not a random graph."""
    offsets, origins = mdp.offsets[:: mdp.actions], np.flatnonzero(~mdp.terminal)
    if not len(origins):
        return False
    most = min(20 * np.sqrt(mdp.states) + 100, mdp.states / 2)
    for origin in origins[[len(origins) // 3, 2 * len(origins) // 3]].tolist():
        seen, frontier = {origin}, {origin}
        for _ in range(int(np.log2(mdp.states)) // 2 + 2):
            reached = set()
            for state in frontier:
                reached.update(mdp.next_state[offsets[state] : offsets[state + 1]].tolist())
                if len(reached) > most:
                    return False
            frontier = reached - seen
            seen |= frontier
    return True


def goal_first(mdp: FiniteMDP, gamma: float) -> tuple[Rows, Ints, Flags]:
    """The rows by distance from the goal, each state's new number, and those that cannot end."""
    pairs, outcomes = mdp.allowed.size, len(mdp.probability)
    longest = mdp.most_outcomes
    width = longest if longest <= MAX_PADDED and longest * pairs < 2 * outcomes else 0
    size = width * pairs or outcomes
    work = Reordering(
        mdp.actions,
        width,
        gamma,
        constant(mdp.offsets, np.int64),
        constant(mdp.next_state, np.int32),
        constant(mdp.probability),
        constant(mdp.terminated, bool),
        constant(mdp.mean_reward),
        blank(mdp.states, np.int32),
        blank(mdp.states, np.int32),
        0,
        blank(mdp.states + 2, np.int32),
        blank(outcomes, np.int32),
        blank(1 if width else pairs + 1, np.int64),
        blank(size, np.int32),
        blank(size),
        blank(pairs),
    )
    block = Block(work)
    block.bind(Reordering.link, long=True)()
    spread = block.bind(Reordering.spread, np.zeros(1, np.int64), long=True)
    rank = block.view(work, "rank")

    # Values flow from the best ending, or failing that from the best reward, or else any ending.
    ends = np.flatnonzero(mdp.terminated)
    leaving = (np.searchsorted(mdp.offsets, ends, side="right") - 1) // mdp.actions
    is_real = ~mdp.terminal[leaving]
    if is_real.any():
        pay = mdp.reward[ends[is_real]]
        spread(leaving[is_real][pay == pay.max()])
    spread(leaving)
    trapped = rank == 0
    if trapped.any():
        pay = np.where(mdp.allowed & trapped[:, None], mdp.mean_reward, -np.inf).ravel()
        spread(np.flatnonzero(pay == pay.max()) // mdp.actions)
        spread(np.flatnonzero(rank == 0))
    block.bind(Reordering.rewrite, long=True)()
    parts = (block.view(work, name) for name in ("new_offsets", "successor", "weight", "reward"))
    return Rows(mdp.actions, width, *parts), rank - 1, trapped
