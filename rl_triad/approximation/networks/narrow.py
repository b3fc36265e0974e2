"""A dense layer with so few units that a panel of them would be mostly padding."""

from rl_triad.approximation.networks.products import DenseProduct
from rl_triad.approximation.vectors import Sink
from rl_triad.compiled import Floats, dot, kernel, multiply, tight, unchecked

MOST_UNITS = 4


@kernel
class NarrowProduct(DenseProduct):
    """Its inputs fill whole panels, so it works on Wᵀ, which has a row for each unit."""

    def turn(self, w: Floats) -> Floats:
        m, turned = self.inputs, unchecked(self.work)
        for i in range(m):
            for j in range(self.units):
                turned[j * m + i] = w[i * self.width + j]
        return turned

    @tight
    def forward_rows(self, w: Floats, x: Floats, y: Floats, rows: int) -> None:
        m, n, turned = self.inputs, self.units, self.turn(w)
        for k in range(rows):
            for j in range(n):
                weighted = dot(x[k * m : k * m + m], turned[j * m : j * m + m])
                y[k * n + j] = weighted + w[m * self.width + j]

    @tight
    def backward_rows(
        self, w: Floats, x: Floats, y: Floats, dy: Floats, dx: Floats, rows: int
    ) -> None:
        m, n, turned = self.inputs, self.units, self.turn(w)
        for k in range(rows):
            for i in range(m):
                total = dy[k * n] * turned[i]
                for j in range(1, n):
                    total += dy[k * n + j] * turned[j * m + i]
                dx[k * m + i] = total

    @tight
    def give_gradient(self, x: Floats, dy: Floats, rows: int, sink: Sink, start: int) -> None:
        m, n, turned = self.inputs, self.units, unchecked(self.work)
        multiply(turned, dy, x, n, rows, m, 1, n, False)
        for i in range(m):
            for j in range(n):
                sink.add(start + i * self.width + j, turned[j * m + i])
        self.give_rest(dy, rows, sink, start)
