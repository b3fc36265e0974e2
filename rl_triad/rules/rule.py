"""What a rule is, what it is shown, and what it may say about the rest of its agent."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

from rl_triad.approximation import AgentState, Approximator, Estimate, Vector
from rl_triad.compiled import Floats, Rng, record
from rl_triad.envs.dynamics import Action


@record
class Step:
    """One transition, with the numbers that a rule needs for it."""

    now: AgentState
    action: Action
    """From a Box, a flat array that lasts for this step."""
    reward: float
    next: AgentState
    next_action: int
    """Drawn only for rules that ask for it."""
    alpha: float
    rho: float
    """π(A|S)/b(A|S)"""
    gamma: float
    """γ of this state, which decays traces. It is 0 as an episode starts, and so clears them."""
    lam: float
    next_gamma: float
    """γ of the next state, which discounts the target. It is 0 on termination."""
    next_lam: float
    first: bool
    terminated: bool
    ended: bool
    """Terminated or truncated."""
    copy: int = 0
    """Which of an agent's `envs` it happened in."""

    def with_rho(self, rho: float) -> Step:
        return Step(
            self.now, self.action, self.reward, self.next, self.next_action, self.alpha, rho,
            self.gamma, self.lam, self.next_gamma, self.next_lam, self.first, self.terminated,
            self.ended, self.copy,
        )  # fmt: skip


class Rule:
    """The base of update rules. Decorate a subclass with `kernel`, and write its `learn`."""

    needs_next_action: ClassVar[bool] = False
    reads_next_action: ClassVar[bool] = True
    """False if it has the next action drawn early only because that is quicker."""
    is_on_policy: ClassVar[bool] = False
    """It has no way to correct for data from another policy."""
    chooses_seeds: ClassVar[bool] = False
    """Each episode's problem is seeded by its `episode_seed()`."""
    takes_lanes: ClassVar[bool] = True
    """Its floats may differ between settings that run side by side."""

    def __init__(self, *fields: object, **named: object) -> None:
        raise ValueError(f"decorate {type(self).__name__} with @rl_triad.kernel")

    def prepare(self, rng: Rng) -> None:
        """Called at the start of a run, for anything that is random."""

    def episode_seed(self) -> int:
        raise NotImplementedError

    def learn(self, t: Step) -> None:
        raise NotImplementedError


class Policy(Protocol):
    """How actions are chosen. `BasePolicy` derives all of this from `probabilities`."""

    def probabilities(self, s: AgentState) -> Floats:
        """The chance of each action. The next call overwrites them."""

    def probability(self, s: AgentState, action: int) -> float: ...

    def choose(self, s: AgentState, rng: Rng) -> int: ...

    def expected(self, q: Estimate, s: AgentState) -> float:
        """Σ π(a|s) q(s, a)"""

    def prepare(self, rng: Rng) -> None:
        """Called at the start of a run, once the stream is seeded."""

    def advance(self, s: AgentState, action: int, ended: bool) -> None:
        """Called after each step, for schedules and counts."""

    def end_episode(self) -> None: ...


class Differentiable(Policy, Protocol):
    def score(self, theta: Approximator, s: AgentState, action: Action) -> Vector:
        """∇ ln π(a|s): the direction in θ that makes `action` likelier."""


class StateValues(Protocol):
    def value(self, s: AgentState) -> float: ...


@dataclass(frozen=True)
class Roles:
    """A rule, with whatever it wants in place of the usual parts of its agent."""

    rule: Rule
    values: Estimate | None = None
    """What users see and policies act on. Unset, the rule's first field from `parts.weights`."""
    state_values: StateValues | None = None
    behavior: Policy | None = None
    target: Policy | None = None
    needs_rho: bool = True
    """False spares the ratio of this `target` to the behaviour, for a rule that never reads it."""
