"""The `options` of `reset`, each of which takes effect or is refused."""

from collections.abc import Mapping

import numpy as np

from rl_triad.compiled import Flags
from rl_triad.envs.dynamics import Dynamics
from rl_triad.envs.physics import UniformStart
from rl_triad.mdp import FiniteMDP
from rl_triad.settings import checks

Options = Mapping[str, object]


def start_bounds(model: FiniteMDP | Dynamics, options: Options) -> tuple[float, float]:
    """The `low` and `high` that some options ask for."""
    if not isinstance(model, UniformStart):
        raise ValueError(f"this environment takes no reset options, but got {list(options)}")
    usual = dict(zip(("low", "high"), model.start_range, strict=True))
    if unknown := [name for name in options if name not in usual]:
        raise ValueError(f"this environment's reset options are low and high, not {unknown}")
    low, high = (checks.checked(k, checks.number, v) for k, v in {**usual, **options}.items())
    if low > high:
        raise ValueError(f"low, {low}, must not be above high, {high}")
    return low, high


def chosen_copies(reset_mask: object, count: int) -> Flags:
    """A vector environment's `reset_mask`, refused with the errors that `SyncVectorEnv` raises."""
    wanted = f"reset_mask must be a NumPy array of {count} bools, with at least one True"
    if not isinstance(reset_mask, np.ndarray):
        raise TypeError(wanted)
    if reset_mask.shape != (count,):
        raise ValueError(wanted)
    if reset_mask.dtype != bool:
        raise TypeError(wanted)
    if not reset_mask.any():
        raise ValueError(wanted)
    return reset_mask
