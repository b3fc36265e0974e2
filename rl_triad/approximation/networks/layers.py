"""A network's layers. The same code serves one observation and a batch of them."""

import math

import numpy as np

from rl_triad.approximation.protocols import Layer
from rl_triad.compiled import Fixed, Floats, Rng, kernel, multiply, transpose

ACTIVATIONS = ("identity", "relu", "sigmoid", "tanh")
IDENTITY, RELU, SIGMOID, TANH = range(4)
ZERO, ONE = np.float32(0), np.float32(1)


def activate(kind: int, x: np.float32) -> np.float32:
    if kind == RELU:
        return ZERO if x < ZERO else x
    if kind == SIGMOID:
        return ONE / (ONE + np.float32(math.exp(min(-x, np.float32(80)))))
    return np.float32(math.tanh(x)) if kind == TANH else x


def steepness(kind: int, y: np.float32) -> np.float32:
    """The activation's derivative, from its output."""
    if kind == RELU:
        return ONE if y > ZERO else ZERO
    if kind == SIGMOID:
        return y * (ONE - y)
    return ONE - y * y if kind == TANH else ONE


@kernel
class DenseLayer:
    """out = f(inputs @ W + b). Rows are padded, and the padding's weights stay 0."""

    inputs: Fixed
    input_width: Fixed
    outputs: Fixed
    width: Fixed
    activation: Fixed
    start: Fixed
    """Where W begins among the weights. b follows it."""
    out: Floats
    errors: Floats
    """The loss's derivative by `out`."""
    transposed: Floats

    def top(self) -> "DenseLayer":
        return self

    def matrix(self, weights: Floats) -> Floats:
        return weights[self.start : self.start + self.input_width * self.width]

    def bias(self, weights: Floats) -> Floats:
        first = self.start + self.input_width * self.width
        return weights[first : first + self.width]

    def rows(self, table: Floats, first: int, count: int) -> Floats:
        return table[first * self.width : (first + count) * self.width]

    def randomise(self, weights: Floats, rng: Rng) -> None:
        matrix, reach = self.matrix(weights), 1.0 / math.sqrt(self.inputs)
        for i in range(self.inputs):
            for j in range(self.outputs):
                matrix[i * self.width + j] = reach * (2.0 * rng.random() - 1.0)

    def forward(self, weights: Floats, inputs: Floats, first: int, rows: int) -> None:
        out, bias, width = self.rows(self.out, first, rows), self.bias(weights), self.width
        multiply(out, inputs, self.matrix(weights), rows, self.inputs, width, self.input_width, 1)
        used = width if self.activation <= RELU else self.outputs
        for row in range(rows):
            for j in range(used):
                out[row * width + j] = activate(self.activation, out[row * width + j] + bias[j])

    def backward(
        self, weights: Floats, slope: Floats, inputs: Floats, first: int, rows: int
    ) -> None:
        out, errors = self.rows(self.out, first, rows), self.rows(self.errors, first, rows)
        bias, width = self.bias(slope), self.width
        for k in range(rows * width):
            errors[k] *= steepness(self.activation, out[k])
        for j in range(width):
            bias[j] = 0.0
        for row in range(rows):
            for j in range(width):
                bias[j] += errors[row * width + j]
        multiply(self.matrix(slope), inputs, errors, self.inputs, rows, width, 1, self.input_width)

    def pass_errors(self, weights: Floats, below: Floats, first: int, rows: int) -> None:
        transpose(self.transposed, self.matrix(weights), self.input_width, self.width)
        errors = self.rows(self.errors, first, rows)
        multiply(
            below, errors, self.transposed, rows, self.outputs, self.input_width, self.width, 1
        )


@kernel
class Stack:
    """Some layers with one more on top."""

    below: Layer
    last: DenseLayer

    def top(self) -> DenseLayer:
        return self.last

    def randomise(self, weights: Floats, rng: Rng) -> None:
        self.below.randomise(weights, rng)
        self.last.randomise(weights, rng)

    def forward(self, weights: Floats, inputs: Floats, first: int, rows: int) -> None:
        self.below.forward(weights, inputs, first, rows)
        under = self.below.top()
        self.last.forward(weights, under.rows(under.out, first, rows), first, rows)

    def backward(
        self, weights: Floats, slope: Floats, inputs: Floats, first: int, rows: int
    ) -> None:
        under = self.below.top()
        self.last.backward(weights, slope, under.rows(under.out, first, rows), first, rows)
        self.last.pass_errors(weights, under.rows(under.errors, first, rows), first, rows)
        self.below.backward(weights, slope, inputs, first, rows)
