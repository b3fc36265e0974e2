"""The settings that agents share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import model_validator

from rl_triad.approximation.features import check_features
from rl_triad.approximation.schedules import schedule_check
from rl_triad.approximation.weights import OPTIMIZERS
from rl_triad.settings import checks
from rl_triad.settings.base import Settings
from rl_triad.settings.fields import Check, Fractions, Numbers, Policy, Switch

if TYPE_CHECKING:
    from rl_triad.agents.learner import Learner
    from rl_triad.agents.parts import Parts
    from rl_triad.problems import Problem

StepSize = Annotated[Any, schedule_check(checks.non_negative)]
Epsilon = Annotated[Any, schedule_check(checks.fraction)]
Temperature = Annotated[Any, schedule_check(checks.positive)]
Lambda = Annotated[Any, Check(checks.fractions)]
TraceKind = Annotated[Any, Check(checks.optional(checks.one_of("replacing", "accumulating")))]

EXPLORATIONS = ("epsilon", "temperature", "ucb")


class Agent(Settings):
    """An algorithm and its settings. Those left as None come from the problem, or suit it."""

    unused: ClassVar[tuple[str, ...]] = ()
    """Shared settings that mean nothing to this agent, and are refused."""
    needs_linear: ClassVar[bool] = False
    lane_settings: ClassVar[tuple[str, ...]] = ()
    """Settings that do not change an agent's experience, and that its rule can take in lanes."""

    alpha: StepSize = None
    gamma: Fractions = None
    features: Annotated[Any, Check(check_features)] = None
    initial: Numbers = None
    optimizer: Annotated[Any, Check(checks.optional(checks.one_of(*OPTIMIZERS)))] = None
    target: Policy = None
    behavior: Policy = None

    def rule(self, parts: Parts) -> Any:
        """The kernel that learns, built from `parts`."""
        raise NotImplementedError

    def learns_action_values(self, problem: Problem) -> bool:
        raise NotImplementedError

    def defaults(self, problem: Problem) -> dict[str, Any]:
        """This agent's own choices for unset settings, which beat the problem's."""
        return {}

    def adapt(self, problem: Problem) -> Problem:
        """The problem as this agent meets it."""
        return problem

    def start(self, problem: Any, seed: int = 0) -> Learner:
        """A learner with fresh weights. `problem` is an environment, a name, an id or a model."""
        from rl_triad.agents.learner import Learner

        return Learner(self, problem, seed)

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        for name in self.unused:
            if getattr(self, name, None) is not None:
                raise ValueError(f"it has no use for {name}")
        given = [
            name for name in (*EXPLORATIONS, "behavior") if getattr(self, name, None) is not None
        ]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each say how to act; give only one")
        return self


class PredictionAgent(Agent):
    """Learns the state values of `target` while following `behavior`."""

    def learns_action_values(self, problem: Problem) -> bool:
        return False


class ActionValueAgent(Agent):
    """Learns action values and acts on them: ε-greedily, unless given a `temperature` or `ucb`."""

    epsilon: Epsilon = None
    temperature: Temperature = None
    ucb: Annotated[Any, Check(checks.optional(checks.non_negative))] = None

    def learns_action_values(self, problem: Problem) -> bool:
        return True


class Traced(Settings):
    """Eligibility traces. Unless told, they replace for action values on binary features."""

    lam: Lambda = 0.0
    trace: TraceKind = None


class Expectable(Settings):
    """With `expected`, each step is the mean of all the updates that the behaviour could make."""

    expected: Switch = False

    def mean_update(self, means: Any, task: Any) -> Any:
        """The closed form, from the module `means`, if there is one."""
