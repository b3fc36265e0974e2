"""The weights that a learner starts from."""

from typing import Any

import numpy as np

from rl_triad.approximation.features.base import Features, Matrix
from rl_triad.approximation.features.finite import Table
from rl_triad.compiled import Floats


def starting_weights(
    initial: Matrix, shape: tuple[int, ...], defaults: Any, features: Matrix, of_actions: bool
) -> Floats:
    """`initial` in the weights' shape. Unset, it comes from `defaults`, a model or None.

    On `features` other than the model's, those are the weights nearest to the same values.
    """
    if initial is None:
        initial = getattr(defaults, "initial_q", None) if of_actions else None
        initial = getattr(defaults, "initial", None) if initial is None else initial
        if initial is not None and features is not None:
            initial = _refitted(initial, defaults.features, features, defaults.states)
    if np.shape(initial) == shape[:1] != shape:
        initial = initial[:, None]
    elif np.shape(initial) not in ((), shape):
        raise ValueError(f"initial must be one number, or have the weights' shape, {shape}")
    return np.broadcast_to(0.0 if initial is None else initial, shape)


def _refitted(initial: Matrix, old: Matrix, new: Matrix, states: int) -> Matrix:
    old = Table() if old is None else old
    if not all(getattr(f, "is_linear", True) for f in (old, new)):
        return None
    old, new = (f.matrix(states) if isinstance(f, Features) else f for f in (old, new))
    old, new = (f.toarray() if hasattr(f, "toarray") else f for f in (old, new))
    if np.array_equal(old, new):
        return initial
    if old.ndim != 2 or new.ndim != 2:
        return None
    weights = initial if np.ndim(initial) else np.full(old.shape[1], initial)
    return np.linalg.lstsq(new, old @ weights)[0]
