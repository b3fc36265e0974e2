"""The settings that agents share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import model_validator

from rl_triad.approximation.features import check_features
from rl_triad.approximation.schedules import schedule_check
from rl_triad.approximation.weights import OPTIMIZERS
from rl_triad.settings import checks
from rl_triad.settings.base import Settings
from rl_triad.settings.fields import Check, Fractions, Numbers, Policy

if TYPE_CHECKING:
    from rl_triad.agents.learner import Learner
    from rl_triad.agents.parts import Parts

StepSize = Annotated[Any, schedule_check(checks.non_negative)]
Epsilon = Annotated[Any, schedule_check(checks.fraction)]
Temperature = Annotated[Any, schedule_check(checks.positive)]
Lambda = Annotated[Any, Check(checks.fractions)]
TraceKind = Annotated[Any, Check(checks.optional(checks.one_of("replacing", "accumulating")))]


class Agent(Settings):
    """An algorithm and its settings. Those left as None come from the problem, or suit it."""

    learns_action_values: ClassVar[bool]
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

    def start(self, problem: Any, seed: int = 0) -> Learner:
        """A learner with fresh weights. `problem` is an environment, a name, an id or a model."""
        from rl_triad.agents.learner import Learner

        return Learner(self, problem, seed)


class PredictionAgent(Agent):
    """Learns the state values of `target` while following `behavior`."""

    learns_action_values: ClassVar = False


class ActionValueAgent(Agent):
    """Learns action values and acts on them: ε-greedily, or by Boltzmann given a `temperature`."""

    learns_action_values: ClassVar = True

    epsilon: Epsilon = None
    temperature: Temperature = None

    @model_validator(mode="after")
    def _one_way_to_explore(self) -> ActionValueAgent:
        given = [name for name in self.explorations() if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each say how to act; give only one")
        return self

    @classmethod
    def explorations(cls) -> tuple[str, ...]:
        return "epsilon", "temperature", "behavior"


class Traced(Settings):
    """Eligibility traces. Unless told, they replace for action values on binary features."""

    lam: Lambda = 0.0
    trace: TraceKind = None
