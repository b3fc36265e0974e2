"""Expected updates. They ignore the sampled transition, so every seed gives the same run."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from rl_triad.approximation import AgentState, Approximator, Encoder
from rl_triad.approximation.features import EARLIER, LATER
from rl_triad.approximation.vectors import Dense
from rl_triad.approximation.weights import Deferred
from rl_triad.compiled import Fixed, Flag, Flags, Floats, Ints, constant, kernel, kernels_under
from rl_triad.rules.actor import Each, Nothing, each
from rl_triad.rules.parts import Parts
from rl_triad.rules.rule import Roles, Rule, Step
from rl_triad.rules.setup import Setup

MAX_WEIGHTS = 2000


def has_closed_form(setup: Setup) -> bool:
    """A subclass that brings a rule of its own does not inherit its parent's mean update."""
    owners = [
        next((cls for cls in type(setup.agent).__mro__ if name in vars(cls)), None)
        for name in ("rule", "mean_update")
    ]
    return setup.features.is_linear and not setup.of_actions and owners[0] is owners[1]


def rule(setup: Setup, parts: Parts) -> Rule | Roles:
    if has_closed_form(setup):
        return _closed_form(setup, parts)
    made = setup.agent.rule(parts)
    roles = made if isinstance(made, Roles) else Roles(made)
    return replace(roles, rule=_enumerated(setup, parts, roles.rule))


def _closed_form(setup: Setup, parts: Parts) -> Rule:
    """From the matrices that `diagnose` studies, which hold for any λ."""
    from rl_triad.analysis import mean_updates
    from rl_triad.analysis.stability import Stability
    from rl_triad.analysis.task import Task

    chain, agent = setup.chain("expected=True"), setup.agent
    if parts.size > MAX_WEIGHTS or setup.replaces:
        raise ValueError(
            f"expected=True needs accumulating traces, and at most {MAX_WEIGHTS:,} weights"
        )
    X = chain.feature_matrix(setup.features)
    task = Task(chain, X, chain.spread(parts.gamma), chain.spread(parts.lam))
    update = agent.mean_update(mean_updates, task)  # type: ignore[attr-defined]
    G, g, size = update.G, update.g, parts.size
    if update.at_once:  # One step of size 1 toward the solution.
        solution = Stability(parts.name, task, update, parts.initial.ravel()).fixed_point
        if solution is None:
            raise ValueError("the expected system has no solution")
        G, g = np.eye(size), solution
    eta = (getattr(agent, "eta", None) or 1.0) if len(g) > size else 1.0
    rates = np.where(np.arange(len(g)) < size, 1.0, eta)
    weights = parts.weights(), parts.second_weights()
    scratch = np.zeros(len(g)), np.zeros(len(g))
    matrices = constant(G / rates[:, None]), constant(g / rates)
    return MeanRule(size, len(g), update.extragradient, eta, *weights, *matrices, *scratch)


@kernel
class MeanRule(Rule):
    fits_lanes: ClassVar = False

    size: Fixed
    total: Fixed
    extragradient: Flag
    eta: float
    w: Approximator
    h: Approximator
    G: Floats
    g: Floats
    point: Floats
    direction: Floats

    def learn(self, t: Step) -> None:
        n = self.size
        for i in range(self.total):
            self.point[i] = self.w.store.at(i) if i < n else self.h.store.at(i - n)
        self.find_direction()
        if self.extragradient:
            for i in range(self.total):
                self.point[i] += t.alpha * (1.0 if i < n else self.eta) * self.direction[i]
            self.find_direction()
        self.w.step(t.alpha, Dense(self.direction[0:n]))
        if self.total > n:
            self.h.step(self.eta * t.alpha, Dense(self.direction[n : self.total]))

    def find_direction(self) -> None:
        for i in range(self.total):
            pull = self.g[i]
            for k in range(self.total):
                pull -= self.G[i * self.total + k] * self.point[k]
            self.direction[i] = pull


def _enumerated(setup: Setup, parts: Parts, rule: Rule) -> Rule:
    """By showing the rule every transition, for updates that are not linear in the weights."""
    if np.any(parts.lam):
        raise ValueError("expected=True with action values or non-linear features needs lam = 0")
    chain = setup.chain("expected=True")
    mdp, actions = chain.mdp, chain.mdp.actions
    shares = np.zeros(mdp.allowed.size if parts.of_actions else mdp.states)
    shares[chain.visited] = chain.d
    if not parts.of_actions:  # Weighting by the target does what the ratio would.
        shares = (shares[:, None] * chain.target).ravel()
    share = shares[mdp.row] * mdp.probability
    kept = share > 0
    discount = np.broadcast_to(parts.gamma, mdp.states)[mdp.next_state] * ~mdp.terminated
    return EveryTransition(
        actions,
        not mdp.allowed.all(),
        parts.coder,
        rule,
        each([part for part in kernels_under(rule) if isinstance(part, Deferred)]),
        parts.learned,
        parts.share,
        constant(mdp.allowed, bool),
        *(constant(column[kept], np.int64) for column in (mdp.row, mdp.next_state)),
        *(constant(column[kept]) for column in (share, mdp.reward, discount)),
    )


@kernel
class EveryTransition(Rule):
    fits_lanes: ClassVar = False

    actions: Fixed
    masked: Flag
    coder: Encoder
    rule: Rule
    stores: Each | Nothing
    values: Approximator
    share: Floats
    allowed: Flags
    row: Ints
    next_state: Ints
    shares: Floats
    reward: Floats
    discount: Floats

    def learn(self, t: Step) -> None:
        for k in range(len(self.row)):
            now = self.state(self.row[k] // self.actions, EARLIER)
            after = self.state(self.next_state[k], LATER)
            action, ends = self.row[k] % self.actions, self.discount[k] == 0.0
            self.share[0] = self.shares[k]
            self.rule.learn(
                Step(
                    now, action, self.reward[k], after, 0, t.alpha, 1.0,
                    0.0, 0.0, self.discount[k], 0.0, True, ends, ends,
                )
            )  # fmt: skip
        self.stores.commit()
        self.values.forget()

    def state(self, state: int, slot: int) -> AgentState:
        allowed = self.allowed[state * self.actions : (state + 1) * self.actions]
        return AgentState(state, self.coder.encode(state, slot), allowed, self.masked)
