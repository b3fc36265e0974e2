"""What the parts of an approximator promise each other. A user's own kernel can be any of them."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Protocol

from rl_triad.approximation.observations import AgentState, Observation
from rl_triad.compiled import Floats, Rng

if TYPE_CHECKING:
    from rl_triad.approximation.networks.layers import DenseLayer
    from rl_triad.approximation.vectors import Vector
    from rl_triad.approximation.weights import Weights


class Indexed(Protocol):
    """Anything with one number for each weight."""

    def at(self, index: int) -> float: ...


class Encoder(Protocol):
    """The kernel of some features. Weights lie in the order (feature, action)."""

    def encode(self, observation: Observation, slot: int) -> int:
        """A code for the observation, good until the scratch area `slot` is used again."""

    def count(self, code: int, action: int) -> int:
        """How many entries of x(s, a) may be other than 0."""

    def entry(self, code: int, action: int, k: int) -> tuple[int, float]:
        """The index and value of the k-th of them."""

    def value_at(self, code: int, action: int, index: int) -> float: ...

    def is_outside(self, observation: Observation) -> bool:
        """Whether it lies beyond the range that the features cover."""


class WeightStore(Indexed, Protocol):
    """Where weights are kept, and how a step reaches them."""

    def put(self, index: int, value: float) -> None: ...

    def step(self, alpha: float, direction: Vector) -> None: ...

    def snapshot(self) -> Floats:
        """All the weights, to be read at once and not written."""

    def peak(self) -> float:
        """The largest magnitude that one has had, by which divergence is judged."""


class StepRule(Protocol):
    """The kernel of an optimizer."""

    def step(self, weights: Weights, alpha: float, direction: Vector) -> None: ...


class Estimate(Protocol):
    """Values of states, or of their actions, as policies and metrics read them."""

    @property
    def coder(self) -> Encoder: ...

    @property
    def actions(self) -> int:
        """1 for state values."""

    def value(self, s: AgentState, action: int = 0) -> float: ...

    def values(self, s: AgentState) -> Floats:
        """The value of every action. The next call overwrites them."""

    def best(self, s: AgentState) -> float:
        """max q(s, ·), over the allowed actions."""

    def greedy_action(self, s: AgentState, rng: Rng) -> int: ...

    def snapshot(self) -> Floats: ...

    def peak(self) -> float: ...

    def forget(self) -> None:
        """Called when the weights have changed by some other way than `step`."""


class Approximator(Estimate, Protocol):
    """An estimate that a rule can change."""

    @property
    def store(self) -> WeightStore: ...

    def gradient(self, s: AgentState, action: int = 0) -> Vector: ...

    def step(self, alpha: float, direction: Vector) -> None:
        """w ← w + α·direction, as the optimizer reshapes it."""

    def dot(self, vector: Vector) -> float: ...

    def vector(self) -> Vector:
        """A copy of the weights, which lasts until four more have been made."""

    def itself(self) -> Vector:
        """The weights with no copy made: only as the first term of a step of their own."""

    def assign(self, vector: Vector) -> None:
        """w ← vector"""


class Trace(Indexed, Protocol):
    """An eligibility trace."""

    remembers: ClassVar[bool]
    """False only where λ = 0 has made it a mere copy of x."""

    def advance(self, decay: float, x: Vector) -> Vector:
        """z ← decay·z + x, and return z. A replacing trace sets the entries of x instead."""


class Schedule(Protocol):
    """A number that may change with time or place: a step size, ε, γ or λ."""

    def at(self, s: AgentState) -> float: ...

    def advance(self, s: AgentState, action: int, ended: bool) -> float:
        """Count a transition, and return the value that applies to it."""


class Curve(Protocol):
    """The shape of a schedule."""

    def after(self, count: int) -> float: ...


class Layer(Protocol):
    """One or more layers of a network. Each holds its outputs by row, from `first` for `rows`."""

    def top(self) -> DenseLayer:
        """The last of them."""

    def randomise(self, weights: Floats, rng: Rng) -> None: ...

    def forward(self, weights: Floats, inputs: Floats, first: int, rows: int) -> None: ...

    def backward(
        self, weights: Floats, slope: Floats, inputs: Floats, first: int, rows: int
    ) -> None:
        """Write into `slope` the gradient of a loss, from its derivative by the top's outputs."""
