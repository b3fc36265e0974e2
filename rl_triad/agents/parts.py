"""Building an agent's kernels. Storage is chosen here, so that no rule has to know of it."""

from functools import cached_property
from typing import Any

import numpy as np

from rl_triad.agents import expected
from rl_triad.agents.actor import Actor, Also, BestValue, PolicyValue
from rl_triad.agents.assignment import Assignment
from rl_triad.agents.base import Agent
from rl_triad.agents.memory import Experience, experience, make_memory
from rl_triad.agents.selection import UCB, Boltzmann, EpsilonGreedy, SamePolicy, TablePolicy
from rl_triad.approximation import MLP, Decay, Spiral
from rl_triad.approximation.bases import ProductCoder
from rl_triad.approximation.features import OneHot, StateOnly
from rl_triad.approximation.linear import GreedyTable, Linear
from rl_triad.approximation.networks import LastHidden, Network
from rl_triad.approximation.schedules import Constant, PerState, Shared, schedule
from rl_triad.approximation.traces import DenseTrace, LazyTrace, LazyWeights, NoTrace, SparseTrace
from rl_triad.approximation.weights import (
    Adam,
    Adaptive,
    Deferred,
    PerVisit,
    ScannedWeights,
    ShrinkingWeights,
    Weights,
)
from rl_triad.compiled import AGENT, Floats, blank, constant, stream
from rl_triad.mdp.finite import DEFAULT_EPSILON
from rl_triad.problems import Problem

FEW_WEIGHTS = 64
"""Up to here, sweeping all weights is faster than keeping track of some."""


class Parts(Assignment):
    """What `Agent.rule` builds from. `actor` is the finished whole.

    A rule may replace `values`, `state_values`, `behavior_policy` or `target_policy`.
    """

    def __init__(self, agent: Agent, problem: Problem, seed: int = 0) -> None:
        super().__init__(agent, problem)
        self.rng = stream(seed, AGENT)
        self.coder, self.size = self.coding.coder, self.coding.size
        self.values: Any = None
        """The approximator that users see and policies act on: the first that is made."""
        self.fits_lanes = (
            self.behavior is not None and self.is_linear and not self.setting("expected")
        )
        self.deferred: list[Deferred] = []
        self.share = np.zeros(1)
        self._networks: list[Network] = []
        self._defers = False
        rule = self._rule()
        self.actor = Actor(
            self.is_off_policy,
            self.coder,
            self.values,
            self.state_values,
            rule,
            self.behavior_policy,
            self.target_policy,
            self.alpha,
            self.by_state(self.gamma),
            self.by_state(self.lam, Constant),
            Also.all(self._networks),
            self.rng,
        )
        self.actor.seed(seed)

    def _rule(self) -> Any:
        if not self.setting("expected"):
            return self.agent.rule(self)
        if self._is_per_visit:
            raise ValueError(
                "expected updates visit every state at once, so by='visit' has no meaning"
            )
        if self.is_linear and not self.of_actions:
            return expected.closed_form(self)
        self._defers = True
        return expected.enumerated(self, self.agent.rule(self))

    def weights(self, batch: int = 0) -> Any:
        """An approximator that starts from `initial`, with the agent's optimizer."""
        initial = self.initial.flatten()
        if self.coding.shown is not None:
            initial = np.zeros(self.size)
            initial[self.coding.shown] = self.initial
        return self._approximator(self.coder, self.width or 1, initial, batch)

    def second_weights(self, shrinks: bool = False) -> Linear:
        """A linear h that starts from 0; on a network, a head on its last hidden layer.

        If it `shrinks`, its steps include a multiple of `Itself()`.
        """
        coder, size, width = self.coder, self.size, self.width or 1
        if isinstance(self.features, MLP):
            coder = LastHidden(width, self.features.hidden[-1] + 1, self.values)
            size = coder.size * width
        is_lazy = shrinks and size > FEW_WEIGHTS and self._has_plain_steps
        self.fits_lanes &= not is_lazy
        store = (ShrinkingWeights if is_lazy else ScannedWeights)(np.zeros(size), 0.0)
        return Linear(coder, width, np.zeros(width), self._optimized(store))

    def critic(self) -> Any:
        """State values that start from 0, on the features that the action values use."""
        if isinstance(self.features, MLP):
            size = len(self.features.shown(self.coder.size, 1))
            return self._approximator(self.coder, 1, np.zeros(size))
        if getattr(self.coder, "by_action", False):
            raise ValueError(f"{self.name}'s critic needs features of the form (state, feature)")
        coder = StateOnly(self.actions, self.coder)
        return self._approximator(coder, 1, np.zeros(self.size // self.actions))

    def trace(self, of: Any = None) -> Any:
        """An eligibility trace for any use, shaped like the weights or the approximator `of`."""
        return self.vector(of, self._replaces) if np.any(self.lam) else NoTrace()

    def vector(self, of: Any = None, replaces: bool = False) -> Any:
        """A trace, whatever λ is."""
        like = np.zeros(self.size, self._precision) if of is None else of.store.snapshot()
        size = len(like)
        if size <= FEW_WEIGHTS or not self.is_linear or isinstance(self.coder, ProductCoder):
            return DenseTrace(size, replaces, np.zeros_like(like))
        self.fits_lanes = False
        return SparseTrace(
            replaces, np.zeros(size), np.zeros(size, bool), np.zeros(size + 1, np.int32), 0
        )

    def traced_weights(self) -> tuple[Any, Any]:
        """`weights()` and `trace()`, faster, for a trace that steps these weights and no others."""
        trace = self.trace()
        if not (isinstance(trace, SparseTrace) and self._has_plain_steps):
            return self.weights(), trace
        lazy = LazyTrace(trace, _stored(self.initial.flatten()), np.zeros(self.size))
        return self.linear(LazyWeights(lazy, blank(self.size))), lazy

    def linear(self, store: Any) -> Linear:
        """The linear approximator over a store of the rule's own."""
        approximator = Linear(self.coder, self.width or 1, np.zeros(self.width or 1), store)
        self.values = self.values or approximator
        return approximator

    def memory(self, capacity: int) -> Any:
        """A place for so many observations, with their masks."""
        self.fits_lanes = False
        return make_memory(self.problem, self.coder, capacity)

    def experience(self, capacity: int) -> Experience:
        """A place for so many transitions."""
        return experience(self.memory(2 * capacity), capacity)

    def by_state(self, value: Any, scalar: Any = Shared) -> Any:
        return PerState(constant(value)) if np.ndim(value) else scalar(value)

    def aim_at_greedy(self, needs_rho: bool) -> Any:
        """The target policy, which is greedy unless one was given."""
        if self.target is None:
            self.target_policy = self.epsilon_greedy(0.0)
            self.is_off_policy = needs_rho
        return self.target_policy

    def epsilon_greedy(self, epsilon: Any) -> EpsilonGreedy:
        width = self.values.actions
        return EpsilonGreedy(width, np.zeros(width), self.values, self._schedule(epsilon))

    @cached_property
    def alpha(self) -> Any:
        alpha = self.setting("alpha")
        return self._schedule(self._default_alpha() if alpha is None else alpha, per_weight=True)

    @cached_property
    def behavior_policy(self) -> Any:
        if self.behavior is not None:
            return self._fixed(self.behavior)
        shared = self.values.actions, np.zeros(self.values.actions), self.values
        if (temperature := self.setting("temperature")) is not None:
            return Boltzmann(*shared, self._schedule(temperature))
        if (ucb := self.setting("ucb")) is not None:
            self._check_countable()
            return UCB(*shared, ucb, np.zeros(self.size, np.int64), np.zeros(self.values.actions))
        epsilon = self.setting("epsilon")
        return self.epsilon_greedy(DEFAULT_EPSILON if epsilon is None else epsilon)

    @cached_property
    def target_policy(self) -> Any:
        """The policy whose values are learned, unless the rule maximises."""
        if self.target is None or not self.is_off_policy:
            return self.behavior_policy
        return self._fixed(self.target)

    @cached_property
    def state_values(self) -> Any:
        if not self.of_actions:
            return self.values
        if self.target is None:
            return BestValue(self.values)
        return PolicyValue(self.values, self.target_policy)

    def _fixed(self, policy: Floats) -> Any:
        kind = TablePolicy if policy.ndim == 2 else SamePolicy
        return kind(self.actions, np.zeros(self.actions), constant(policy))

    def _schedule(self, value: Any, per_weight: bool = False) -> Any:
        if isinstance(value, Decay) and value.by == "visit":
            self._check_countable()
        return schedule(value, self.coding, per_weight)

    def _check_countable(self) -> None:
        if not self.is_linear or isinstance(self.coder, ProductCoder):
            raise ValueError("counting visits needs a table, tiles or a feature matrix")

    def _approximator(self, coder: Any, width: int, initial: Floats, batch: int = 0) -> Any:
        features = self.features
        made: Any
        if isinstance(features, MLP):
            store = self._optimized(ScannedWeights(initial.astype(np.float32), 0.0))
            is_random = self.agent.initial is None or self.values is not None
            self._networks.append(made := features.network(coder, width, store, is_random, batch))
        elif isinstance(features, Spiral):
            made = features.approximator(coder, self._optimized(_stored(initial)))
        elif self._suits_greedy_table(coder):
            table = initial.reshape(-1, width)
            best = table.max(1)
            chosen = np.where((table == best[:, None]).sum(1) > 1, -1, table.argmax(1))
            notes = best, chosen, best.copy()
            made = GreedyTable(coder, width, np.zeros(width), _stored(initial), *notes)
        else:
            made = Linear(coder, width, np.zeros(width), self._optimized(_stored(initial)))
        self.values = self.values or made
        return made

    def _suits_greedy_table(self, coder: Any) -> bool:
        is_table = (
            isinstance(coder, OneHot) and self.width == self.actions and self._has_plain_steps
        )
        is_masked = self.problem.mdp is not None and not self.problem.mdp.allowed.all()
        maximises = self.setting("temperature") is None and self.target is None
        return is_table and maximises and not (is_masked or np.any(self.lam))

    def _optimized(self, weights: Weights) -> Any:
        def zeros() -> Floats:
            return np.zeros_like(weights.values)

        store: Any = weights
        if self._is_per_visit:
            if self._optimizer != "sgd" or len(weights.values) != self.size:
                raise ValueError("by='visit' needs plain steps, and weights that are all alike")
            store = PerVisit(weights, self.alpha)
        elif self._optimizer == "adam":
            store = Adam(weights, zeros(), zeros(), zeros())
        elif self._optimizer != "sgd":
            keep, gain = (1.0, 1.0) if self._optimizer == "adagrad" else (0.99, 0.01)
            store = Adaptive(weights, zeros(), zeros(), keep, gain)
        if self._defers:
            self.deferred.append(store := Deferred(store, zeros(), self.share))
        return store

    @property
    def _precision(self) -> Any:
        return np.float32 if isinstance(self.features, MLP) else np.float64

    @property
    def _optimizer(self) -> str:
        return self.setting("optimizer") or ("adam" if isinstance(self.features, MLP) else "sgd")

    @property
    def _is_per_visit(self) -> bool:
        return getattr(self.setting("alpha"), "by", None) == "visit"

    @property
    def _has_plain_steps(self) -> bool:
        return self._optimizer == "sgd" and not (self._is_per_visit or self._defers)

    @property
    def _replaces(self) -> bool:
        if "trace" not in type(self.agent).model_fields:
            return False
        kind = self.setting("trace")
        if kind == "replacing" and not self.coding.is_binary:
            raise ValueError("replacing traces need features of 0 and 1; use 'accumulating'")
        return kind == "replacing" if kind else self.of_actions and self.coding.is_binary

    def _default_alpha(self) -> float:
        """A small share of the way to the target; less where ratios or traces lengthen the step."""
        if isinstance(self.features, MLP):
            return 0.01 if self._optimizer == "adagrad" else 0.001
        if self._optimizer != "sgd":
            return (0.1 if self._optimizer == "adagrad" else 0.01) / self.coding.squared_norm**0.5
        share = self.setting("share") or (0.1 if self.of_actions else 0.05)
        if not self.of_actions:
            share *= min(1.0, 7 / self.largest_rho)
        if not self._replaces and np.any(self.lam):
            share *= np.clip(4 * (1 - np.max(self.gamma * self.lam)), 0.05, 1)
        return float(share / self.coding.squared_norm)


def _stored(values: Floats) -> Weights:
    return Weights(values, np.abs(values).max())
