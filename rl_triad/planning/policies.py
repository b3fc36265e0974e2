"""Every way of giving a policy, as a matrix of probabilities."""

from collections.abc import Callable, Hashable, Mapping
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from rl_triad.compiled import Floats
from rl_triad.mdp import FiniteMDP
from rl_triad.settings import checks


@runtime_checkable
class Plan(Protocol):
    """A solution."""

    @property
    def mdp(self) -> FiniteMDP: ...

    @property
    def policy(self) -> Floats: ...


@runtime_checkable
class Learned(Protocol):
    """A learner."""

    def policy_on(self, mdp: FiniteMDP) -> Floats: ...


Policy: TypeAlias = ArrayLike | Plan | Learned | Callable[..., object] | Mapping[Hashable, object]


def policy_matrix(mdp: FiniteMDP, policy: Policy | None, name: str = "policy") -> Floats:
    if policy is None:
        return mdp.policy(mdp.behavior if mdp.target is None else mdp.target)
    if isinstance(policy, Learned):
        return mdp.policy(policy.policy_on(mdp), name)
    if isinstance(policy, Plan):
        return mdp.policy(carried_over(policy.policy, policy.mdp, mdp), name)
    if isinstance(policy, Mapping):
        choices = {mdp.index(state): choice for state, choice in policy.items()}
        return _from_choices(mdp, choices.get, name)
    if callable(policy):
        keys, function = mdp.state_labels.keys, policy
        return _from_choices(mdp, lambda state: function(keys[state]), name)
    given = checks.checked(name, checks.array, policy)
    if given.shape == (mdp.states,) and np.asarray(policy).dtype.kind in "iu":
        could_be_row = mdp.states == mdp.actions and given.sum() == 1
        if could_be_row and not isinstance(policy, np.ndarray):
            raise ValueError(
                f"{name} {policy!r:.60} could be one row of probabilities, or each state's "
                "action; write the first with decimal points, and the second as a NumPy array"
            )
        if given.min() < 0 or given.max() >= mdp.actions:
            raise ValueError(f"{name} must hold actions from 0 to {mdp.actions - 1}")
        given = 1.0 * (given[:, None] == np.arange(mdp.actions))
    return mdp.policy(given, name)


def carried_over(policy: Floats, own: FiniteMDP, mdp: FiniteMDP) -> Floats:
    """One model's policy on another, whose states and actions may be in another order."""
    if own.observer is not None and mdp.observer is not None and own.observer != mdp.observer:
        policy = policy[[own.observed(mdp.observer.observation(s)) for s in range(mdp.states)]]
    elif own.state_names and mdp.state_names and own.state_names != mdp.state_names:
        rows = [
            0 if end else own.index(name)
            for name, end in zip(mdp.state_names, mdp.terminal, strict=True)
        ]
        policy = policy[rows]
    if own.action_names and mdp.action_names and own.action_names != mdp.action_names:
        moved = np.zeros((len(policy), mdp.actions))
        for action in np.flatnonzero(policy.any(0)).tolist():
            moved[:, mdp.action_labels.number(own.action_names[action])] = policy[:, action]
        return moved
    return policy


def _from_choices(mdp: FiniteMDP, choose: Callable[[int], object], name: str) -> Floats:
    matrix = np.zeros(mdp.allowed.shape)
    for state in np.flatnonzero(~mdp.terminal).tolist():
        choice = choose(state)
        try:
            matrix[state] = chances_of(choice, mdp.action_labels.number, mdp.actions)
        except ValueError as error:
            raise ValueError(f"{name}, in state {mdp.state_name(state)}: {error}") from None
    return mdp.policy(matrix, name)


def chances_of(choice: object, number: Callable[[object], int], actions: int) -> Floats:
    """From an action, a dict of chances by action, or a chance for each action."""
    row = np.zeros(actions)
    if isinstance(choice, Mapping):
        row[list(map(number, choice))] = list(choice.values())
        return row
    try:
        row[number(int(choice) if isinstance(choice, bool | np.bool_) else choice)] = 1
    except ValueError:
        if choice is None:
            raise ValueError("it gives no action") from None
        if np.shape(np.asarray(choice, object)) != (actions,):
            raise
        return checks.array(choice)
    return row
