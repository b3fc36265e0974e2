"""A small multilayer perceptron, as one more approximator."""

import itertools
from typing import Annotated, ClassVar, cast

import numpy as np

from rl_triad.approximation.copies import Copies
from rl_triad.approximation.features.base import SLOTS, Coder, Coding, Features, weight_shape
from rl_triad.approximation.linear import Stored
from rl_triad.approximation.networks.layers import ACTIVATIONS, DenseLayer, Stack
from rl_triad.approximation.observations import AgentState, Observation, Observations, States
from rl_triad.approximation.protocols import Approximator, Encoder, WeightStore
from rl_triad.approximation.vectors import Dense, Sink, Vector
from rl_triad.compiled import (
    PANEL,
    Fixed,
    Flag,
    Flags,
    Floats,
    Ints,
    Rng,
    blank,
    constant,
    kernel,
    record,
)
from rl_triad.settings import checks
from rl_triad.settings.fields import Check, Switch


def _check_hidden(value: object) -> tuple[int, ...]:
    widths = value if isinstance(value, tuple | list) else (value,)
    if not 1 <= len(widths) <= 8:
        raise ValueError("must be the widths of 1 to 8 layers, as in (64, 64)")
    return tuple(map(checks.whole(1, 4096), widths))


class MLP(Features):
    """A fully connected network in single precision, with one output for each action.

    With `rescale`, each bounded dimension of the observation is mapped to −1 to 1. A discrete
    observation is one-hot. Weights start uniform in ±1/√inputs, and biases at 0.
    """

    is_linear: ClassVar = False
    precision: ClassVar = np.float32
    default_optimizer: ClassVar = "adam"
    positional: ClassVar = ("hidden",)
    sequences: ClassVar = ("hidden",)

    hidden: Annotated[tuple[int, ...], Check(_check_hidden)] = (64, 64)
    activation: Annotated[str, Check(checks.one_of(*ACTIVATIONS))] = "relu"
    output: Annotated[str, Check(checks.one_of(*ACTIVATIONS))] = "identity"
    rescale: Switch = True

    def coding(self, observations: Observations, actions: int | None) -> Coding:
        coder: NetworkInputs
        if isinstance(observations, States):
            size = weight_shape(observations.count, self.hidden[0])[0]
            coder = OneHotInputs(size, np.zeros(SLOTS * size, np.float32), np.zeros(SLOTS, int))
        else:
            low, high = (np.ravel(bound).astype(float) for bound in observations.usual_range)
            bounded = (np.maximum(np.abs(low), np.abs(high)) < 1e6) & (low < high) & self.rescale
            low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
            scratch = np.zeros(SLOTS * len(low), np.float32), np.zeros(SLOTS, int)
            coder = Inputs(
                len(low), *scratch, constant((low + high) / 2), constant(2 / (high - low))
            )
        shown = self.shown(coder.size, actions or 1)
        return Coding(coder, (int(shown.sum()),), False, 1.0, False, shown)

    def head(self, coding: Coding, main: Approximator, outputs: int) -> tuple[Encoder, int]:
        size = self.hidden[-1] + 1
        return LastHidden(outputs, size, cast(Network, main)), size * outputs

    def of_states(self, coding: Coding, actions: int) -> tuple[Encoder, int]:
        return coding.coder, len(self.shown(cast(NetworkInputs, coding.coder).size, 1))

    def shown(self, inputs: int, outputs: int) -> Flags:
        """Which stored weights are real. Each layer has a row for each input, then its biases."""
        sizes = list(itertools.pairwise((inputs, *self.hidden, outputs)))
        weight_shape(sum(rows * columns for rows, columns in sizes), None)
        layers = []
        for k, (rows, columns) in enumerate(sizes):
            real = np.zeros((_stored_rows(rows, k) + 1, _padded(columns)), bool)
            real[:rows, :columns] = real[-1, :columns] = True
            layers.append(real.ravel())
        return np.concatenate(layers)

    def approximator(
        self, coder: Encoder, outputs: int, store: WeightStore, is_random: bool, batch: int
    ) -> Approximator:
        coder = cast(NetworkInputs, coder)
        rows = SLOTS + 2 * batch
        sizes = list(itertools.pairwise((coder.size, *self.hidden, outputs)))
        layers, start = [], 0
        for k, (inputs, width) in enumerate(sizes):
            kind = ACTIVATIONS.index(self.output if k == len(self.hidden) else self.activation)
            stride, padded = _stored_rows(inputs, k), _padded(width)
            buffers = (
                blank(n, np.float32) for n in (rows * padded, rows * padded, k and stride * padded)
            )
            layers.append(DenseLayer(inputs, stride, width, padded, kind, start, *buffers))
            start += (stride + 1) * padded
        stack = Stack(layers[0], layers[1])
        for layer in layers[2:]:
            stack = Stack(stack, layer)
        return Network(
            coder,
            outputs,
            np.zeros(outputs),
            store,
            Copies.of(start, np.float32),
            is_random,
            _padded(outputs),
            stack,
            blank(start, np.float32),
            np.full(SLOTS, -1),
            blank(SLOTS * start, np.float32),
            np.full(SLOTS, -1),
        )


def _padded(width: int) -> int:
    return -(-width // PANEL) * PANEL


def _stored_rows(inputs: int, layer: int) -> int:
    return _padded(inputs) if layer else inputs


@kernel
class NetworkInputs(Coder):
    size: Fixed
    inputs: Floats
    versions: Ints
    """How often each slot has been written, so that a network can tell if its outputs are stale."""

    def write(self, observation: Observation, inputs: Floats) -> None:
        raise NotImplementedError

    def row(self, slot: int) -> Floats:
        return self.inputs[slot * self.size : (slot + 1) * self.size]

    def encode(self, observation: Observation, slot: int) -> int:
        self.write(observation, self.row(slot))
        self.versions[slot] += 1
        return slot


@kernel
class Inputs(NetworkInputs):
    center: Floats
    scale: Floats

    def write(self, observation: Floats, inputs: Floats) -> None:
        for d in range(self.size):
            inputs[d] = (observation[d] - self.center[d]) * self.scale[d]


@kernel
class OneHotInputs(NetworkInputs):
    def write(self, observation: int, inputs: Floats) -> None:
        for d in range(self.size):
            inputs[d] = 0.0
        inputs[observation] = 1.0


@kernel
class Network(Stored):
    """The layers keep their outputs by row: one for each of the coder's slots, then batches."""

    fits_lanes: ClassVar = False

    coder: NetworkInputs
    is_random: Flag
    width: Fixed
    """Of a row of outputs."""
    layers: Stack
    slope: Floats
    """The last gradient."""
    versions: Ints
    slopes: Floats
    """For each slot, a gradient that is being read entry by entry."""
    slope_actions: Ints

    def prepare(self, rng: Rng) -> None:
        if self.is_random:
            self.layers.randomise(self.store.snapshot(), rng)

    def refresh(self, slot: int) -> None:
        if self.versions[slot] != self.coder.versions[slot]:
            self.versions[slot], self.slope_actions[slot] = self.coder.versions[slot], -1
            self.forward(self.store.snapshot(), self.coder.row(slot), slot, 1)

    def value(self, s: AgentState, action: int = 0) -> float:
        self.refresh(s.code)
        return self.output(s.code, action)

    def values(self, s: AgentState) -> Floats:
        self.refresh(s.code)
        return self.outputs(s.code)

    def gradient(self, s: AgentState, action: int = 0) -> Vector:
        _ = self.scratch[action]  # Refuses a wrong action where indices are checked.
        return Gradient(self, s.code, action)

    def step(self, alpha: float, direction: Vector) -> None:
        self.store.step(alpha, direction)
        self.forget()

    def forget(self) -> None:
        for slot in range(SLOTS):
            self.versions[slot] = -1

    def forward(self, weights: Floats, inputs: Floats, first: int, rows: int) -> None:
        self.layers.forward(weights, inputs, first, rows)

    def output(self, row: int, action: int) -> float:
        return np.float64(self.layers.last.out[row * self.width + action])

    def outputs(self, row: int) -> Floats:
        for action in range(self.actions):
            self.scratch[action] = self.output(row, action)
        return self.scratch

    def blame(self, row: int, action: int, amount: float) -> None:
        """Set the derivative of a loss by a row's outputs: `amount` for one action, else 0."""
        errors = self.layers.last.errors[row * self.width : (row + 1) * self.width]
        for k in range(self.width):
            errors[k] = amount if k == action else 0.0

    def backward(self, inputs: Floats, first: int, rows: int) -> Vector:
        """The gradient of the loss that `blame` described, summed over rows."""
        self.layers.backward(self.store.snapshot(), self.slope, inputs, first, rows)
        return Dense(self.slope)


@record
class Gradient(Vector):
    network: Network
    slot: int
    action: int

    def length(self) -> int:
        return len(self.network.slope)

    def at(self, index: int) -> float:
        network, first = self.network, self.slot * self.length()
        network.refresh(self.slot)
        if network.slope_actions[self.slot] != self.action:
            kept = network.slopes[first : first + self.length()]
            network.blame(self.slot, self.action, 1.0)
            inputs = network.coder.row(self.slot)
            network.layers.backward(network.store.snapshot(), kept, inputs, self.slot, 1)
            network.slope_actions[self.slot] = self.action
        return network.slopes[first + index]

    def add_to(self, sink: Sink, scale: float) -> None:
        network = self.network
        network.refresh(self.slot)
        network.blame(self.slot, self.action, 1.0)
        network.backward(network.coder.row(self.slot), self.slot, 1).add_to(sink, scale)


@kernel
class LastHidden(Coder):
    """A network's last hidden layer and a bias, as the features of a linear head."""

    actions: Fixed
    size: Fixed
    network: Network

    def count(self, code: int, action: int) -> int:
        self.network.refresh(code)
        return self.size

    def entry(self, code: int, action: int, k: int) -> tuple[int, float]:
        layer = self.network.layers.below.top()
        value = layer.out[code * layer.width + k] if k < layer.outputs else 1.0
        return k * self.actions + action, value
