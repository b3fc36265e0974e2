"""A layer's `backward` against finite differences of its `forward`."""

import numpy as np

from rl_triad.approximation import LayerSettings, RowLayer, Site
from rl_triad.checking.agents import Fault, NotApplicable

STEP, TOLERANCE = 1e-3, 0.02
SHAPES = (12,), (6, 6, 4)


def has_the_right_gradient(layer: LayerSettings) -> None:
    """Its backward pass is the derivative of its forward pass."""
    kernel, rng = _built(layer), np.random.default_rng(0)
    sizes = len(kernel.dw), kernel.inputs, kernel.outputs
    misses = {"dw": 0, "dx": 0}
    for _ in range(trials := 20):
        w, x, dy = map(rng.standard_normal, sizes)
        earlier, dx, y = map(rng.standard_normal, sizes)  # What other rows have left there.
        dw = earlier.copy()
        kernel.forward(w, x, y)
        kernel.backward(w, x, y, dy, dx, dw)
        for name, point, slope in (("dw", w, dw - earlier), ("dx", x, dx)):
            direction, ends = STEP * rng.standard_normal(len(point)), np.zeros((2, len(y)))
            for move, end in zip((1, -2), ends, strict=True):
                point += move * direction
                kernel.forward(w, x, end)
            point += direction
            change = dy @ (ends[0] - ends[1]) / 2
            misses[name] += abs(change - slope @ direction) > TOLERANCE * STEP * np.linalg.norm(dy)
    # A kink, as a ReLU has, spoils a few trials.
    if wrong := [name for name, count in misses.items() if count > trials / 2]:
        raise Fault(
            f"{' and '.join(wrong)} should be what finite differences give, and is not; "
            "note that y and dx are to be overwritten, and dw added to"
        )


def _built(layer: LayerSettings) -> RowLayer:
    try:
        kernel = layer.build(Site(SHAPES[0], 1, False, 0.0, False)).kernel
    except IndexError, ValueError:  # It may need a picture.
        kernel = layer.build(Site(SHAPES[1], 1, False, 0.0, False)).kernel
    if not isinstance(kernel, RowLayer):
        raise NotApplicable("its kernel is not a RowLayer")
    return kernel


CASES = (has_the_right_gradient,)
