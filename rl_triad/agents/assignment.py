"""What an agent is to learn on a problem, once the problem has filled the gaps in its settings."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from rl_triad.agents.base import Agent
from rl_triad.approximation import Features, Table, Tiles
from rl_triad.approximation.features import Coding, matrix_coding
from rl_triad.approximation.observations import States
from rl_triad.compiled import Floats, fingerprint
from rl_triad.problems import DEFAULT_GAMMA, Problem

DEFAULT_EPSILON = 0.1


class Assignment:
    def __init__(self, agent: Agent, problem: Problem) -> None:
        self.agent = agent
        self.problem = problem
        self.actions = problem.actions
        self.of_actions = agent.learns_action_values

    def setting(self, name: str) -> Any:
        """The agent's own setting, or None if it has none of that name."""
        return getattr(self.agent, name, None)

    def _or_default(self, name: str) -> Any:
        own = self.setting(name)
        return self.problem.default(name) if own is None else own

    @cached_property
    def gamma(self) -> Any:
        gamma = self._or_default("gamma")
        return self.per_state("gamma", DEFAULT_GAMMA if gamma is None else gamma)

    @cached_property
    def lam(self) -> Any:
        lam = self.setting("lam")
        return self.per_state("lam", 0.0 if lam is None else lam)

    def per_state(self, name: str, value: Any) -> Any:
        if np.ndim(value) and np.shape(value) != (self.states(name),):
            raise ValueError(
                f"{name} must be one number, or one for each of {self.states(name)} states"
            )
        return value

    def states(self, needed_by: str) -> int:
        if not isinstance(self.problem.observations, States):
            raise ValueError(f"{needed_by} can vary by state only where observations are discrete")
        return self.problem.observations.count

    @cached_property
    def features(self) -> Any:
        features = self._or_default("features")
        if features is not None:
            return features
        return Table() if isinstance(self.problem.observations, States) else Tiles()

    @cached_property
    def coding(self) -> Coding:
        return self.code(self.actions if self.of_actions else None)

    def code(self, actions: int | None) -> Coding:
        features, observations = self.features, self.problem.observations
        make = (
            features.coding if isinstance(features, Features) else partial(matrix_coding, features)
        )
        key = "coding", self.features_key, actions
        return self.problem.remember(key, lambda: make(observations, actions))

    @cached_property
    def features_key(self) -> Any:
        own = self.agent.features
        return own if own is None or isinstance(own, Features) else fingerprint(own)

    @cached_property
    def initial(self) -> Floats:
        shape = self.coding.shape
        initial = self.agent.initial
        if initial is None:
            initial = self._inherited_initial()
        if np.shape(initial) == shape[:1] != shape:
            initial = initial[:, None]
        elif np.shape(initial) not in ((), shape):
            raise ValueError(f"initial must be one number, or have the weights' shape, {shape}")
        return np.broadcast_to(initial, shape)

    def _inherited_initial(self) -> Any:
        """The problem's weights or, on other features, the weights nearest to the same values."""
        initial = self.problem.default("initial_q") if self.of_actions else None
        if initial is None:
            initial = self.problem.default("initial")
        if initial is None or self.agent.features is None:
            return 0.0 if initial is None else initial
        states = self.states("initial")
        theirs, ours = (
            features.matrix(states) if isinstance(features, Features) else features
            for features in (self.problem.default("features"), self.features)
        )
        theirs = np.eye(states) if theirs is None else theirs
        if theirs.ndim == 3 or ours.ndim == 3:
            return 0.0
        theirs, ours = (m.toarray() if hasattr(m, "toarray") else m for m in (theirs, ours))
        if np.array_equal(theirs, ours):
            return initial
        weights = initial if np.ndim(initial) else np.full(theirs.shape[1], initial)
        return np.linalg.lstsq(ours, theirs @ weights)[0]

    @cached_property
    def target(self) -> Floats | None:
        """The fixed policy to evaluate. None for control."""
        if self.of_actions:
            return self._policy(self.agent.target, "target")
        target = self._or_default("target")
        if target is None:
            target = self._or_default("behavior")
        return self._policy(self.uniform if target is None else target, "target")

    @cached_property
    def behavior(self) -> Floats | None:
        """The fixed policy to follow. None when the agent acts on its own values."""
        explores = self.of_actions and any(
            self.setting(name) is not None
            for name in self.agent.explorations()  # type: ignore[attr-defined]
            if name != "behavior"
        )
        behavior = None if explores else self._policy(self._or_default("behavior"), "behavior")
        if behavior is not None and self.target is not None:
            self._check_coverage(behavior, self.target)
        if behavior is not None or explores or self.target is None:
            return behavior
        if self.of_actions and not self._tries_everything(self.target):
            blend = (1 - DEFAULT_EPSILON) * self.target + DEFAULT_EPSILON * self.uniform
            return self._policy(blend, "behavior")
        return self.target

    @property
    def uniform(self) -> Floats:
        return np.full(self.actions, 1 / self.actions)

    @property
    def is_off_policy(self) -> bool:
        if self.target is None:
            return False
        return self.behavior is None or bool((self.behavior != self.target).any())

    @property
    def largest_rho(self) -> float:
        if self.target is None or self.behavior is None:
            return 1.0
        return float((self.target / np.where(self.behavior > 0, self.behavior, np.inf)).max())

    def _policy(self, policy: Any, name: str) -> Floats | None:
        if policy is None:
            return None
        mdp = self.problem.mdp
        if policy.ndim == 2 and mdp is not None:
            key = "policy", fingerprint(policy)
            return self.problem.remember(key, lambda: mdp.policy(policy, name))
        expected = (self.states(name), self.actions) if policy.ndim == 2 else (self.actions,)
        if policy.shape != expected or not policy.any():
            raise ValueError(
                f"{name} must be probabilities of shape {expected}, not {policy.shape}"
            )
        return policy

    def _tries_everything(self, policy: Floats) -> bool:
        mdp = self.problem.mdp
        return bool(((policy > 0) | (False if mdp is None else ~mdp.allowed)).all())

    def _check_coverage(self, behavior: Floats, target: Floats) -> None:
        missed = np.atleast_2d((target > 0) & (behavior == 0))
        mdp = self.problem.mdp
        if mdp is not None:
            missed = missed & mdp.allowed & ~mdp.terminal[:, None]
        if missed.any():
            state, action = np.argwhere(missed)[0]
            raise ValueError(
                f"behavior does not cover target: it never takes action {action} in state {state}, "
                "and the target does"
            )
