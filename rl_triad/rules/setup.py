"""What an agent is to learn on a problem, once the problem has filled the gaps in its settings."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from rl_triad.approximation import (
    SGD,
    Aggregation,
    Coding,
    Features,
    Network,
    Optimizer,
    Scheduled,
    Table,
    Tiles,
    functions,
)
from rl_triad.approximation.features import Matrix, as_features
from rl_triad.approximation.features.finite import TABLE_ROWS
from rl_triad.approximation.features.initial import starting_weights
from rl_triad.approximation.observations import States
from rl_triad.approximation.optimizers import as_optimizer
from rl_triad.compiled import Floats
from rl_triad.identity import fingerprint
from rl_triad.mdp import FiniteMDP, Outcomes
from rl_triad.problems import DEFAULT_GAMMA, Problem
from rl_triad.rules.policies import Varying
from rl_triad.rules.settings import EXPLORATIONS, AgentSettings, GivenPolicy, Rewarded, SideBySide
from rl_triad.settings import checks

if TYPE_CHECKING:
    from rl_triad.analysis.task import Chain

FixedPolicy = Floats | Varying
MOST_ONE_HOT = 1_000_000
MOST_TILED = 16
"""Past so many dimensions, whole numbers get a table of those that are met, rather than tiles."""


def _first[T](*choices: T | None) -> T | None:
    return next((choice for choice in choices if choice is not None), None)


class Setup:
    def __init__(self, agent: AgentSettings, problem: Problem) -> None:
        self.agent = agent
        self.name = type(agent).__name__
        problem = agent.adapt(problem)
        self.box = problem.box
        if self.box is not None and not agent.takes_box:
            raise ValueError(
                f"{self.name} needs discrete actions, but {problem.name} has {self.box}; use "
                "ActorCritic, StreamAC, Reinforce or CrossEntropy, or wrap the environment in "
                "gymnasium.wrappers.DiscretizeAction"
            )
        self.defaults = defaults = agent.defaults(problem)
        self._own_features: Matrix = _first(agent.features, defaults.features)
        self.problem = _counted(problem, self._own_features)
        self.actions = problem.action_size
        self.of_actions = agent.learns_action_values(problem)
        usual_width = self.actions if self.box is None else 2 * self.actions
        self.width = defaults.width or (usual_width if self.of_actions else None)
        """How many values each state has, or None for just the state's own."""
        self.outputs = self.width or 1
        self.is_expected = agent.expected
        self.epsilon = _first(getattr(agent, "epsilon", None), defaults.epsilon)
        self.temperature = _first(getattr(agent, "temperature", None), defaults.temperature)
        self.ucb: float | None = getattr(agent, "ucb", None)
        self.least_spread: float | None = getattr(agent, "least_spread", None)
        if self.least_spread is not None and self.box is None:
            raise ValueError(f"least_spread is for a Box of actions, and {problem.name} has none")
        rewards = agent.rewards if isinstance(agent, Rewarded) else None
        self.rewards = rewards or defaults.rewards or "raw"
        self.copies = (agent.envs if isinstance(agent, SideBySide) else None) or defaults.envs or 1
        if self.box is not None and (self.copies > 1 or self.is_expected):
            raise ValueError("expected=True and envs above 1 need discrete actions")
        if self.is_expected and (self.copies > 1 or self.rewards != "raw"):
            raise ValueError("expected=True needs envs=1 and rewards='raw'")

    def _problems(self, name: str) -> Matrix:
        return None if name in self.agent.unused else self.problem.default(name)

    @cached_property
    def gamma(self) -> float | Floats:
        gamma = _first(self.agent.gamma, self.defaults.gamma, self._problems("gamma"))
        return self.per_state("gamma", DEFAULT_GAMMA if gamma is None else gamma)

    @cached_property
    def lam(self) -> float | Floats:
        lam = _first(getattr(self.agent, "lam", None), self.defaults.lam)
        return self.per_state("lam", 0.0 if lam is None else lam)

    def per_state(self, name: str, value: float | Floats) -> float | Floats:
        if np.ndim(value) and np.shape(value) != (states := self.states(f"{name} by state"),):
            raise ValueError(f"{name} must be one number, or one for each of {states} states")
        return value

    def states(self, needed_by: str) -> int:
        if not isinstance(self.problem.observations, States):
            raise ValueError(f"{needed_by} needs discrete observations, and these are a Box")
        return self.problem.observations.count

    def finite_model(self, needed_by: str) -> FiniteMDP:
        mdp = self.problem.mdp
        if mdp is not None and mdp.time_limit:
            raise ValueError(
                f"{needed_by} needs one value for each state, but with a horizon the values depend "
                "on the step; mdp.unrolled() puts the step in the state"
            )
        if mdp is None or mdp.switch or mdp.drift:
            cause = f": {self.problem.why_no_model}" if self.problem.why_no_model else ""
            raise ValueError(
                f"{needed_by} needs a fixed, finite model, and {self.problem.name} has none{cause}"
            )
        return mdp

    @cached_property
    def features(self) -> Features:
        observations = self.problem.observations
        given = _first(self._own_features, self._problems("features"))
        if given is None:
            if isinstance(observations, States):
                return Table()
            return (
                Table()
                if observations.is_whole and observations.dimensions > MOST_TILED
                else Tiles()
            )
        if self.agent.needs_linear and not getattr(given, "is_linear", True):
            raise ValueError(f"{self.name} is defined for linear features only")
        key = "features", self.features_key
        return self.problem.remember(key, lambda: as_features(given, observations))

    @cached_property
    def features_key(self) -> object:
        own = self._own_features
        return (
            own if own is None or isinstance(own, Features) or callable(own) else fingerprint(own)
        )

    @cached_property
    def coding(self) -> Coding:
        key = "coding", self.features_key, self.width
        coding = self.problem.remember(
            key, lambda: self.features.coding(self.problem.observations, self.width)
        )
        return coding if self.copies == 1 else self.features.side_by_side(coding, self.copies)

    @cached_property
    def initial(self) -> Floats:
        fits = self.width in (None, self.actions) and self.problem.default("initial") is not None
        initial = _first(self.agent.initial, self.defaults.initial)
        features = None if self._own_features is None else self.features
        defaults = self.problem.defaults if fits else None
        return starting_weights(initial, self.coding.shape, defaults, features, self.of_actions)

    @property
    def initial_scale(self) -> float:
        """The size that weights start at, against which divergence is judged."""
        return max(float(np.abs(self.initial).max()), 0.0 if self.features.is_linear else 1.0)

    @cached_property
    def optimizer(self) -> Optimizer:
        chosen = self.agent.optimizer or self.defaults.optimizer
        return as_optimizer(chosen or self.features.default_optimizer)

    @property
    def is_sgd(self) -> bool:
        return type(self.optimizer) is SGD

    @cached_property
    def replaces(self) -> bool:
        """Whether traces replace, rather than accumulate."""
        if "trace" not in type(self.agent).model_fields:
            return False
        kind = getattr(self.agent, "trace", None)
        if kind == "replacing" and not self.coding.is_binary:
            raise ValueError("replacing traces need features of 0 and 1; use 'accumulating'")
        return kind == "replacing" if kind else self.of_actions and self.coding.is_binary

    @cached_property
    def alpha(self) -> float | Scheduled:
        """Unset, a small share of the way to the target; less where ratios or traces add to it."""
        squared_norm, is_network = self.coding.squared_norm, self.features.precision is np.float32
        suited = self.optimizer.default_alpha(squared_norm, not is_network)
        if (chosen := _first(self.agent.alpha, self.defaults.alpha, suited)) is not None:
            return chosen
        if is_network:
            return 0.001
        share = self.defaults.step_share or (0.1 if self.of_actions else 0.05)
        if not self.of_actions:
            share *= min(1.0, 7 / self._largest_rho)
        if np.any(self.lam) and not self.replaces:
            share *= np.clip(4 * (1 - np.max(self.gamma * self.lam)), 0.05, 1)
        return float(share / squared_norm)

    @cached_property
    def _given_behavior(self) -> FixedPolicy | None:
        given = _first(self.agent.behavior, self.defaults.behavior, self._problems("behavior"))
        return self._policy(given, "behavior")

    @cached_property
    def target(self) -> FixedPolicy | None:
        """The fixed policy to evaluate. None for control."""
        if self.of_actions:
            return self._policy(self.agent.target, "target")
        target = self._policy(_first(self.agent.target, self._problems("target")), "target")
        return _first(target, self._given_behavior, np.full(self.actions, 1 / self.actions))

    @cached_property
    def behavior(self) -> FixedPolicy | None:
        """The fixed policy to follow. None when the agent acts on its own values."""
        if any(getattr(self.agent, name, None) is not None for name in EXPLORATIONS):
            return None
        behavior, target = self._given_behavior, self.target
        if target is None:
            return behavior
        if behavior is not None:
            tables = _table(behavior), _table(target)
            self._stand_in(*tables).check_coverage(*tables)
            return behavior
        if not self.of_actions or _table(target).all():
            return target
        if isinstance(target, Varying):
            return None
        model = self._stand_in(target)
        behavior = model.following(model.policy(target, "target"), of_actions=True)
        return behavior if model.states > 1 else behavior[0]

    @cached_property
    def is_off_policy(self) -> bool:
        if self.target is None or self.behavior is self.target:
            return False
        if isinstance(self.behavior, np.ndarray) and isinstance(self.target, np.ndarray):
            return bool((self.behavior != self.target).any())
        return True

    @property
    def _largest_rho(self) -> float:
        if self.target is None or self.behavior is None:
            return 1.0
        behavior = _table(self.behavior)
        return float((_table(self.target) / np.where(behavior > 0, behavior, np.inf)).max())

    @cached_property
    def chain_key(self) -> str:
        return fingerprint(self.target, self.behavior, self.of_actions)

    def chain(self, needed_by: str) -> Chain:
        """The target's chain (for control, the behaviour's) under the behaviour's distribution."""
        from rl_triad.analysis.task import Chain

        mdp = self.finite_model(needed_by)
        if self.behavior is None:
            raise ValueError(f"{needed_by} needs a fixed behavior policy")
        behavior = _table(self.behavior)
        target = behavior if self.target is None else _table(self.target)

        def make() -> Chain:
            policies = mdp.policy(target), mdp.policy(behavior)
            return Chain(mdp, *policies, self.of_actions, self.problem.limit)

        return self.problem.process.remember(self.chain_key, make)

    def _policy(self, policy: GivenPolicy, name: str) -> FixedPolicy | None:
        if policy is None:
            return None
        if callable(policy):
            return self.problem.remember(
                ("policy", policy), lambda: self._of_function(policy, name)
            )
        mdp = self.problem.mdp
        if policy.ndim == 2 and mdp is not None:
            key = "policy", fingerprint(policy)
            return self.problem.process.remember(key, lambda: mdp.policy(policy, name))
        expected = (
            (self.states(f"{name} by state"), self.actions) if policy.ndim == 2 else (self.actions,)
        )
        if policy.shape != expected or not policy.any():
            raise ValueError(
                f"{name} must be probabilities of shape {expected}, not {policy.shape}"
            )
        return policy

    def _of_function(self, function: functions.UserFunction, name: str) -> FixedPolicy | None:
        observations, first = self.problem.observations, int(self.problem.action_space.start)

        def chances(answers: Floats) -> Floats:
            if answers.ndim == 1:
                answers = 1.0 * (answers[:, None] == first + np.arange(self.actions))
            if answers.shape[1:] != (self.actions,) or not answers.any(1).all():
                raise ValueError(
                    f"{name}'s function must give an action, or {self.actions} chances"
                )
            return checks.checked(name, checks.policy, answers)

        if isinstance(observations, States):
            return self._policy(chances(functions.tabulated(function, observations, name)), name)
        points, answers = functions.sampled(function, observations, name)
        samples = chances(answers)
        kernel = functions.as_kernel(function, observations, points, answers)
        return Varying(kernel, first if answers.ndim == 1 else None, samples)

    def _stand_in(self, *policies: Floats) -> FiniteMDP:
        """The model or, for want of one, any with the policies' shape and all actions allowed."""
        if self.problem.mdp is not None:
            return self.problem.mdp
        states = max(len(np.atleast_2d(policy)) for policy in policies)
        outcomes = Outcomes(np.arange(states)[:, None], np.arange(self.actions), 0)
        return FiniteMDP.from_outcomes(states, self.actions, outcomes)


def _table(policy: FixedPolicy) -> Floats:
    return policy.samples if isinstance(policy, Varying) else policy


def _counted(problem: Problem, features: Matrix) -> Problem:
    """The problem with a Box of whole numbers as states, or the reverse, to suit the features."""
    if problem.env is not None and isinstance(features, Network):
        return problem.uncounted(MOST_ONE_HOT)
    if problem.env is None or isinstance(problem.observations, States):
        return problem
    if features is None:
        return problem.counted(TABLE_ROWS)
    is_table = isinstance(features, Table) and features.size is None
    is_by_state = is_table or isinstance(features, Aggregation) or hasattr(features, "shape")
    return problem.counted(10 * TABLE_ROWS) if is_by_state else problem
