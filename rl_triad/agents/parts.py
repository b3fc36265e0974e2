"""Building an agent's kernels. Storage is chosen here, so that no rule has to know of it."""

from functools import cached_property
from typing import Any

import numpy as np

from rl_triad.agents.actor import Actor
from rl_triad.agents.assignment import DEFAULT_EPSILON, Assignment
from rl_triad.agents.base import Agent
from rl_triad.agents.selection import Boltzmann, EpsilonGreedy, SamePolicy, TablePolicy
from rl_triad.approximation import Decay
from rl_triad.approximation.bases import ProductCoder
from rl_triad.approximation.features import OneHot
from rl_triad.approximation.linear import GreedyTable, Linear
from rl_triad.approximation.schedules import Constant, PerState, Shared, WeightVisits, schedule
from rl_triad.approximation.traces import DenseTrace, LazyTrace, LazyWeights, NoTrace, SparseTrace
from rl_triad.approximation.weights import Adam, Adaptive, PerVisit, Weights
from rl_triad.compiled import AGENT, Floats, constant, stream
from rl_triad.problems import Problem

FEW_WEIGHTS = 64
"""Up to here, sweeping a whole trace is faster than keeping track of its entries."""


class Parts(Assignment):
    """What `Agent.rule` builds from. `actor` is the finished whole."""

    def __init__(self, agent: Agent, problem: Problem, seed: int = 0) -> None:
        super().__init__(agent, problem)
        self.rng = stream(seed, AGENT)
        self.size = int(np.prod(self.coding.shape))
        self.values: Any = None
        """The approximator that users see and policies act on: the first that is made."""
        self.fits_lanes = self.behavior is not None
        rule = agent.rule(self)
        self.actor = Actor(
            self.is_off_policy,
            self.coding.coder,
            self.values,
            rule,
            self.behavior_policy,
            self.target_policy,
            self.alpha,
            self.by_state(self.gamma, Shared),
            self.by_state(self.lam, Constant),
            self.rng,
        )
        self.actor.seed(seed)

    def weights(self, zero: bool = False) -> Any:
        """An approximator, starting from `initial` or from `zero`, with the agent's optimizer."""
        return self._linear(self._optimized(self._stored(zero)))

    def trace(self) -> Any:
        """An eligibility trace, for any use."""
        if not np.any(self.lam):
            return NoTrace()
        if self._is_dense:
            return DenseTrace(self.size, self._replaces, np.zeros(self.size))
        self.fits_lanes = False
        size = self.size
        return SparseTrace(
            self._replaces, np.zeros(size), np.zeros(size, bool), np.zeros(size + 1, np.int32), 0
        )

    def traced_weights(self) -> tuple[Any, Any]:
        """`weights()` and `trace()`, faster, for a trace that steps these weights and no others."""
        trace = self.trace()
        if not isinstance(trace, SparseTrace) or self._optimizer != "sgd" or self._is_per_visit:
            return self.weights(), trace
        lazy = LazyTrace(trace, self._stored(zero=False), np.zeros(self.size))
        return self._linear(LazyWeights(lazy, np.zeros(self.size))), lazy

    def by_state(self, value: Any, scalar: Any = Shared) -> Any:
        return PerState(constant(value)) if np.ndim(value) else scalar(value)

    @cached_property
    def alpha(self) -> Any:
        alpha = self._default_alpha() if self.agent.alpha is None else self.agent.alpha
        return schedule(alpha, self.coding, per_weight=True)

    @cached_property
    def behavior_policy(self) -> Any:
        if self.behavior is not None:
            return self._fixed(self.behavior)
        shared = self.actions, np.zeros(self.actions), self.values
        if (temperature := self.setting("temperature")) is not None:
            return Boltzmann(*shared, schedule(temperature, self.coding))
        epsilon = self.setting("epsilon")
        return EpsilonGreedy(
            *shared, schedule(DEFAULT_EPSILON if epsilon is None else epsilon, self.coding)
        )

    @cached_property
    def target_policy(self) -> Any:
        """The policy whose values are learned, unless the rule maximises."""
        if self.target is None or not self.is_off_policy:
            return self.behavior_policy
        return self._fixed(self.target)

    def _fixed(self, policy: Floats) -> Any:
        kind = TablePolicy if policy.ndim == 2 else SamePolicy
        return kind(self.actions, np.zeros(self.actions), constant(policy))

    def _stored(self, zero: bool) -> Weights:
        values = np.zeros(self.size) if zero else self.initial.flatten()
        return Weights(values, np.abs(values).max())

    def _linear(self, store: Any) -> Linear:
        width = self.actions if self.of_actions else 1
        common = self.coding.coder, width, np.zeros(width), store
        approximator = Linear(*common)
        if self._suits_greedy_table(store):
            table = store.values.reshape(-1, width)
            best = table.max(1)
            is_tied = (table == best[:, None]).sum(1) > 1
            approximator = GreedyTable(*common, best, np.where(is_tied, -1, table.argmax(1)))
        self.values = self.values or approximator
        return approximator

    def _suits_greedy_table(self, store: Any) -> bool:
        is_table = isinstance(self.coding.coder, OneHot) and isinstance(store, Weights)
        is_masked = self.problem.mdp is not None and not self.problem.mdp.allowed.all()
        return is_table and self.of_actions and not (is_masked or np.any(self.lam))

    def _optimized(self, weights: Weights) -> Any:
        if self._optimizer == "sgd":
            return PerVisit(weights, self.alpha) if self._is_per_visit else weights
        if self._is_per_visit:
            raise ValueError(f"{self._optimizer} sets each weight's step size; so does by='visit'")
        size = len(weights.values)
        if self._optimizer == "adam":
            return Adam(weights, np.zeros(size), np.zeros(size), np.zeros(size))
        keep, gain = (1.0, 1.0) if self._optimizer == "adagrad" else (0.99, 0.01)
        return Adaptive(weights, np.zeros(size), np.zeros(size), keep, gain)

    @property
    def _optimizer(self) -> str:
        return self.agent.optimizer or "sgd"

    @property
    def _is_per_visit(self) -> bool:
        return isinstance(self.agent.alpha, Decay) and isinstance(self.alpha, WeightVisits)

    @property
    def _is_dense(self) -> bool:
        return self.size <= FEW_WEIGHTS or isinstance(self.coding.coder, ProductCoder)

    @property
    def _replaces(self) -> bool:
        if "trace" not in type(self.agent).model_fields:
            return False
        kind = self.setting("trace")
        if kind == "replacing" and not self.coding.is_binary:
            raise ValueError("replacing traces need features of 0 and 1; use 'accumulating'")
        return kind == "replacing" if kind else self.of_actions and self.coding.is_binary

    def _default_alpha(self) -> float:
        """A tenth of the way to the target, or less where ratios or traces lengthen the step."""
        if self._optimizer != "sgd":
            return (0.1 if self._optimizer == "adagrad" else 0.01) / self.coding.squared_norm**0.5
        share = 0.1 if self.of_actions else min(0.1, 0.5 / self.largest_rho)
        if not self._replaces:
            share *= np.clip(4 * (1 - np.max(self.gamma * self.lam)), 0.05, 1)
        return float(share / self.coding.squared_norm)
