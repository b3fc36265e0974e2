"""What an agent is to learn on a problem, once the problem has filled the gaps in its settings."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rl_triad.agents.base import EXPLORATIONS, Agent
from rl_triad.approximation import Features, Table, Tiles
from rl_triad.approximation.features import Coding, matrix_coding, starting_weights
from rl_triad.approximation.observations import States
from rl_triad.compiled import Floats, fingerprint
from rl_triad.mdp import FiniteMDP, Outcomes
from rl_triad.problems import DEFAULT_GAMMA, Problem

if TYPE_CHECKING:
    from rl_triad.analysis.task import Chain


class Assignment:
    def __init__(self, agent: Agent, problem: Problem) -> None:
        self.agent = agent
        self.name = type(agent).__name__
        self.problem = problem = agent.adapt(problem)
        self.actions = problem.actions
        self.of_actions = agent.learns_action_values(problem)
        self._defaults = agent.defaults(problem)
        self.width: int | None = self._defaults.get(
            "width", self.actions if self.of_actions else None
        )
        """How many values each state has, or None for just the state's own."""

    def setting(self, name: str) -> Any:
        """The agent's choice, or None if it makes none."""
        own = getattr(self.agent, name, None)
        return self._defaults.get(name) if own is None else own

    def _or_default(self, name: str) -> Any:
        own = self.setting(name)
        return self.problem.default(name) if own is None and name not in self.agent.unused else own

    @cached_property
    def gamma(self) -> Any:
        gamma = self._or_default("gamma")
        return self.per_state("gamma", DEFAULT_GAMMA if gamma is None else gamma)

    @cached_property
    def lam(self) -> Any:
        lam = self.setting("lam")
        return self.per_state("lam", 0.0 if lam is None else lam)

    def per_state(self, name: str, value: Any) -> Any:
        if np.ndim(value) and np.shape(value) != (states := self.states(f"{name} by state"),):
            raise ValueError(f"{name} must be one number, or one for each of {states} states")
        return value

    def states(self, needed_by: str) -> int:
        if not isinstance(self.problem.observations, States):
            raise ValueError(f"{needed_by} needs discrete observations, and these are a Box")
        return self.problem.observations.count

    def finite_model(self, needed_by: str) -> FiniteMDP:
        mdp = self.problem.mdp
        if mdp is None or mdp.switch:
            raise ValueError(
                f"{needed_by} needs a fixed, finite model, and {self.problem.name} has none"
            )
        return mdp

    @cached_property
    def features(self) -> Any:
        features = self._or_default("features")
        if features is None:
            return Table() if isinstance(self.problem.observations, States) else Tiles()
        if self.agent.needs_linear and not getattr(features, "is_linear", True):
            raise ValueError(f"{self.name} is defined for linear features only")
        return features

    @property
    def is_linear(self) -> bool:
        return getattr(self.features, "is_linear", True)

    @cached_property
    def features_key(self) -> Any:
        own = self.setting("features")
        return own if own is None or isinstance(own, Features) else fingerprint(own)

    @cached_property
    def coding(self) -> Coding:
        features, observations = self.features, self.problem.observations
        make = (
            features.coding if isinstance(features, Features) else partial(matrix_coding, features)
        )
        key = "coding", self.features_key, self.width
        return self.problem.remember(key, lambda: make(observations, self.width))

    @cached_property
    def initial(self) -> Floats:
        fits = self.width in (None, self.actions) and self.problem.default("initial") is not None
        defaults = self.problem.defaults if fits else None
        own = self.setting("initial"), self.coding.shape, defaults, self.setting("features")
        return starting_weights(*own, self.of_actions)

    @property
    def initial_scale(self) -> float:
        """The size that weights start at, against which divergence is judged."""
        return max(float(np.abs(self.initial).max()), 0.0 if self.is_linear else 1.0)

    @cached_property
    def target(self) -> Floats | None:
        """The fixed policy to evaluate. None for control."""
        if self.of_actions:
            return self._policy(self.agent.target, "target")
        target = self._or_default("target")
        if target is None:
            target = self._or_default("behavior")
        return self._policy(
            np.full(self.actions, 1 / self.actions) if target is None else target, "target"
        )

    @cached_property
    def behavior(self) -> Floats | None:
        """The fixed policy to follow. None when the agent acts on its own values."""
        if any(getattr(self.agent, name, None) is not None for name in EXPLORATIONS):
            return None
        behavior, target = self._policy(self._or_default("behavior"), "behavior"), self.target
        if target is None:
            return behavior
        if behavior is not None:
            self._stand_in(behavior, target).check_coverage(behavior, target)
            return behavior
        if not self.of_actions or target.all():
            return target
        model = self._stand_in(target)
        behavior = model.following(model.policy(target, "target"), of_actions=True)
        return behavior if model.states > 1 else behavior[0]

    @cached_property
    def is_off_policy(self) -> bool:
        if self.target is None:
            return False
        return self.behavior is None or bool((self.behavior != self.target).any())

    @property
    def largest_rho(self) -> float:
        if self.target is None or self.behavior is None:
            return 1.0
        return float((self.target / np.where(self.behavior > 0, self.behavior, np.inf)).max())

    @cached_property
    def chain_key(self) -> str:
        return fingerprint(self.target, self.behavior, self.of_actions)

    def chain(self, needed_by: str) -> "Chain":
        """The target's chain (for control, the behaviour's) under the behaviour's distribution."""
        from rl_triad.analysis.task import Chain

        mdp = self.finite_model(needed_by)
        if self.behavior is None:
            raise ValueError(f"{needed_by} needs a fixed behavior policy")
        target = self.behavior if self.target is None else self.target

        def make() -> Chain:
            policies = mdp.policy(target), mdp.policy(self.behavior)
            return Chain(mdp, *policies, self.of_actions, self.problem.limit)

        return self.problem.remember(self.chain_key, make)

    def _policy(self, policy: Any, name: str) -> Floats | None:
        if policy is None:
            return None
        mdp = self.problem.mdp
        if policy.ndim == 2 and mdp is not None:
            key = "policy", fingerprint(policy)
            return self.problem.remember(key, lambda: mdp.policy(policy, name))
        expected = (
            (self.states(f"{name} by state"), self.actions) if policy.ndim == 2 else (self.actions,)
        )
        if policy.shape != expected or not policy.any():
            raise ValueError(
                f"{name} must be probabilities of shape {expected}, not {policy.shape}"
            )
        return policy

    def _stand_in(self, *policies: Floats) -> FiniteMDP:
        """The model or, for want of one, any with the policies' shape and all actions allowed."""
        if self.problem.mdp is not None:
            return self.problem.mdp
        states = max(len(np.atleast_2d(policy)) for policy in policies)
        outcomes = Outcomes(np.arange(states)[:, None], np.arange(self.actions), 0)
        return FiniteMDP.from_outcomes(states, self.actions, outcomes)
