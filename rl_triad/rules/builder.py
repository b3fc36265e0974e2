"""From an agent's settings and a problem to an actor."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from rl_triad.approximation import Estimate
from rl_triad.approximation.networks.values import NetworkValues
from rl_triad.approximation.schedules import Constant
from rl_triad.approximation.traces import LazyWeights
from rl_triad.compiled import is_kernel, kernels_under
from rl_triad.rules import expected
from rl_triad.rules.actor import (
    Actor,
    BestValue,
    BoxActor,
    Episode,
    PolicyValue,
    StrayingActor,
    each,
)
from rl_triad.rules.parts import Parts
from rl_triad.rules.rewards import ScaledRewards, Unscaled, UnscaledStateValues, rewards_kernel
from rl_triad.rules.rule import Roles, Rule
from rl_triad.rules.setup import Setup
from rl_triad.rules.trace_use import decays_by_lambda


class Built(NamedTuple):
    actor: Actor
    depends_on_draws: bool
    """Whether the rule may hold more of a run's own rewards or features than the encoder does."""


def build(
    setup: Setup, seed: int = 0, by_lambda: bool = False, parts: Parts | None = None
) -> Built:
    """A caller who gives `parts` gets a rule made of those very ones."""
    is_final = by_lambda or setup.is_expected or parts is not None
    if setup.is_expected:
        parts, made = expected.rule(setup, seed)
    else:
        parts = parts or Parts(setup, seed, by_lambda=by_lambda)
        made = setup.agent.rule(parts)
    roles = made if isinstance(made, Roles) else Roles(made)
    if not is_kernel(roles.rule):
        raise ValueError(f"{setup.name}.rule must return a kernel, not {roles.rule!r:.60}")
    if not (is_final or np.any(setup.lam)) and _has_idle_traces(roles.rule):
        return build(setup, seed, by_lambda=True)

    values = roles.values or _first_estimate(roles, parts)
    behavior = roles.behavior or parts.behavior_policy
    has_target = setup.target is not None and not setup.defaults.has_own_policy
    if roles.target is not None:
        target, is_off_policy = roles.target, setup.is_off_policy if has_target else roles.needs_rho
    elif has_target:
        target, is_off_policy = parts.target_policy, setup.is_off_policy or bool(roles.behavior)
    else:
        target, is_off_policy = behavior, False
    state_values = roles.state_values or (
        values if not setup.of_actions
        else BestValue(values) if setup.target is None
        else PolicyValue(values, target)
    )  # fmt: skip
    networks = [part for part in kernels_under(roles.rule) if isinstance(part, NetworkValues)]
    shown, rewards = values, rewards_kernel(setup.rewards, setup.copies)
    if isinstance(rewards, ScaledRewards):
        state_values = UnscaledStateValues(state_values, rewards)
        if not setup.defaults.has_preferences:
            shown = Unscaled(
                values.coder, values.actions, np.zeros(values.actions), values, rewards
            )
    make: Callable[..., Actor] = StrayingActor if is_off_policy and _strays(setup) else Actor
    if setup.box is not None:
        if is_off_policy or roles.rule.needs_next_action or setup.behavior is not None:
            raise ValueError("rho, next_action and a fixed behavior need discrete actions")
        make = partial(BoxActor, chosen=np.zeros(setup.actions))
    actor = make(
        is_off_policy,
        parts.coder,
        shown,
        state_values,
        roles.rule,
        behavior,
        target,
        parts.alpha,
        parts.by_state("gamma", setup.gamma),
        parts.by_state("lam", setup.lam) if np.ndim(setup.lam) else Constant(float(setup.lam)),
        each([*networks, *parts.copies]),
        parts.rng,
        Episode(),
        rewards,
    )
    for part in kernels_under(actor):
        for name in [name for name, value in vars(part).items() if value is parts.learned]:
            setattr(part, name, values)
    if not networks:  # Those are too large to draw in Python, so compiled code seeds them.
        actor.seed(seed)
    return Built(actor, parts.has_shown_problem or setup.is_expected)


def fits_lanes(kernels: list[object]) -> bool:
    """False where some part is known to branch on the weights, so that trying would be waste."""
    return all(getattr(part, "fits_lanes", True) for part in kernels)


def _strays(setup: Setup) -> bool:
    """Whether some steps have ρ = 0, and a rule is likely to have little to do on them."""
    is_plain = setup.features.is_linear and not (setup.of_actions or setup.is_expected)
    return is_plain and isinstance(setup.target, np.ndarray) and not setup.target.all()


def _has_idle_traces(rule: Rule) -> bool:
    """Whether it keeps traces, and its code shows that λ = 0 leaves nothing in any of them."""
    cls: type = type(rule)
    held = {name: part for name, part in vars(rule).items() if getattr(part, "remembers", False)}
    for other in (part for part in vars(rule).values() if is_kernel(part)):
        is_lazy = isinstance(getattr(other, "store", None), LazyWeights)
        if not (is_lazy or any(other is trace for trace in held.values())) and any(
            getattr(part, "remembers", False) for part in kernels_under(other)
        ):
            return False
    return bool(held) and all(decays_by_lambda(cls, name) for name in held)


def _first_estimate(roles: Roles, parts: Parts) -> Estimate:
    for part in kernels_under(roles.rule):
        for candidate in parts.candidates:
            if part is candidate:
                return candidate
    raise ValueError(
        f"{parts.name}'s rule holds no parts.weights(), so there are no values to show"
    )
