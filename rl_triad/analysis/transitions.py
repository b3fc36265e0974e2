"""Every transition that the behaviour can make, as a table with one column for each quantity."""

from bisect import bisect_right
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from rl_triad.analysis.task import Chain
from rl_triad.compiled import Flags, Floats, Ints, Rng
from rl_triad.planning.chains import reaching, selector

RESTART = -1
NEGLIGIBLE_CUT = 1e-7
"""A time limit that cuts a smaller share of episodes than this is ignored."""


@dataclass(frozen=True, eq=False)
class Transitions:
    """They join *nodes*, which hold all that the next step depends on.

    That is the state and whether an episode starts there, and where needed the action or the time.
    Rows are in the order of their nodes.
    """

    start: Floats
    """By node. All other columns are by transition."""
    node: Ints
    next_node: Ints
    """`RESTART` where the episode ends."""
    chance: Floats
    """Given the node."""
    share: Floats
    """Of all steps, in the long run."""
    state: Ints
    action: Ints
    next_state: Ints
    next_action: Ints
    reward: Floats
    reward_sd: Floats
    terminated: Flags
    first: Flags

    def __len__(self) -> int:
        return len(self.node)

    @property
    def nodes(self) -> int:
        return len(self.start)

    @cached_property
    def ended(self) -> Flags:
        return self.next_node == RESTART

    @cached_property
    def node_shares(self) -> Floats:
        return np.bincount(self.node, self.share, self.nodes).astype(float)

    @cached_property
    def offsets(self) -> Ints:
        """Node k's rows are `offsets[k]:offsets[k + 1]`."""
        return np.searchsorted(self.node, np.arange(self.nodes + 1))

    def take(self, rows: Ints) -> Self:
        names = [field.name for field in fields(self) if field.name != "start"]
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def arrivals(self, weights: Floats) -> sparse.csr_array:
        """(next node + 1, node), summing `weights`. Row 0 is for the ends of episodes."""
        shape = self.nodes + 1, self.nodes
        return sparse.csr_array((weights, (self.next_node + 1, self.node)), shape)

    def occupancies(self, limit: int) -> list[Floats]:
        """The chance of being at each node at each time of an episode, and then of being cut."""
        onward, found = self.arrivals(self.chance)[1:], [self.start]
        while len(found) <= limit and found[-1].sum() > 1e-16:
            found.append(onward @ found[-1])
        return found

    def timed(self, limit: int) -> Self:
        """With the time in each node, so that episodes are cut after `limit` steps."""
        here = np.concatenate(self.occupancies(limit)[:limit])
        time, row = np.nonzero(here.reshape(-1, self.nodes)[:, self.node])
        base = self.take(row)
        labels, node = np.unique(time * self.nodes + base.node, return_inverse=True)
        after = np.searchsorted(labels, (time + 1) * self.nodes + base.next_node)
        return replace(
            base,
            start=here[labels] * (labels < self.nodes),
            node=node,
            next_node=np.where(base.ended | (time == time[-1]), RESTART, after),
            share=here[labels][node] * base.chance / here.sum(),
        )

    def with_noisy_rewards(self) -> Self:
        """Each noisy reward becomes two, which have its mean and variance."""
        if not self.reward_sd.any():
            return self
        both = self.take(np.repeat(np.arange(len(self)), 2))
        reward = both.reward + both.reward_sd * np.tile([-1, 1], len(self))
        return replace(both, reward=reward, chance=both.chance / 2, share=both.share / 2)

    def walk(self, steps: int, limit: int | None, rng: Rng) -> tuple[Ints, Flags]:
        """The rows that a run takes, and at which of its steps an episode ends."""
        offsets, after = self.offsets.tolist(), self.next_node.tolist()
        totals = [0.0, *np.cumsum(self.chance).tolist()]
        start = self.start / self.start.sum() if self.start.any() else self.node_shares
        starts = iter(rng.choice(self.nodes, steps, p=start).tolist())
        rows, ends, node, elapsed = [], [], RESTART, 0
        for draw in rng.random(steps).tolist():
            if node == RESTART:
                node, elapsed = next(starts), 0
            low, high = offsets[node], offsets[node + 1]
            rows.append(bisect_right(totals, totals[low] + draw, low + 1, high) - 1)
            elapsed += 1
            node = RESTART if elapsed == limit else after[rows[-1]]
            ends.append(node == RESTART)
        return np.array(rows), np.array(ends)


def transitions_of(chain: Chain, by_pair: bool, from_start: bool) -> Transitions:
    """`by_pair` puts the action in the node, for rules that read the next one.

    Unless `from_start`, a start that never comes again is left out.
    """
    mdp, behavior = chain.mdp, chain.behavior
    state, action = np.divmod(mdp.row, mdp.actions)
    chance = mdp.probability * behavior[state, action]
    reached = reaching((selector(behavior) @ mdp.transitions).T, mdp.start > 0)
    outcome = np.flatnonzero((chance > 0) & reached[state])
    shares, start = chain.state_shares, mdp.start
    if by_pair:
        onward = behavior[mdp.next_state[outcome]]
        onward[mdp.terminated[outcome]] = np.arange(mdp.actions) == 0
        rows, next_action = np.nonzero(onward)
        outcome = outcome[rows]
        chance = mdp.probability[outcome] * onward[rows, next_action]
        place, next_place = mdp.row[outcome], mdp.next_state[outcome] * mdp.actions + next_action
        shares, start = ((column[:, None] * behavior).ravel() for column in (shares, start))
    else:
        chance, next_action = chance[outcome], np.zeros(len(outcome), int)
        place, next_place = state[outcome], mdp.next_state[outcome].astype(int)

    terminated, starting = mdp.terminated[outcome], start * chain.episode_rate
    is_returned_to = np.bincount(next_place[~terminated], minlength=len(start)) > 0
    is_node = np.concatenate([(start if from_start else starting) > 0, is_returned_to])
    numbers = np.cumsum(is_node) - 1
    labels = np.concatenate([place, place + len(start)])
    kept = np.flatnonzero(is_node[labels])
    labels, row = labels[kept], kept % len(place)
    outcome = outcome[row]
    return Transitions(
        start=np.concatenate([start, 0 * start])[is_node],
        node=numbers[labels],
        next_node=np.where(terminated[row], RESTART, numbers[next_place[row] + len(start)]),
        chance=chance[row],
        share=np.concatenate([starting, np.maximum(shares - starting, 0)])[labels] * chance[row],
        state=state[outcome],
        action=action[outcome],
        next_state=mdp.next_state[outcome],
        next_action=next_action[row],
        reward=mdp.reward[outcome],
        reward_sd=np.zeros(len(row)) if mdp.reward_sd is None else mdp.reward_sd[outcome],
        terminated=terminated[row],
        first=labels < len(start),
    )
