"""Models whose episodes last a set number of steps."""

import numpy as np

from rl_triad.mdp.finite import MAX_PAIRS, FiniteMDP, Outcomes


def always_ends_within(mdp: FiniteMDP, steps: int) -> bool:
    """Whether every episode, from any state, ends by itself in so many steps."""
    going = ~mdp.terminated
    source, target = mdp.row[going] // mdp.actions, mdp.next_state[going]
    waiting = np.bincount(source, minlength=mdp.states)
    layer = np.flatnonzero(waiting == 0)
    if not len(layer):
        return False
    source = source[np.argsort(target, kind="stable")]
    counts = np.bincount(target, minlength=mdp.states)
    ends = np.cumsum(counts)
    for _ in range(steps - 1):  # Each layer holds the states that can last one step longer.
        sizes = counts[layer]
        before = source[np.repeat(ends[layer] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())]
        np.subtract.at(waiting, before, 1)
        layer = np.unique(before[waiting[before] == 0])
        if not len(layer):
            break
    return not waiting.any()


def unrolled(mdp: FiniteMDP) -> FiniteMDP:
    if mdp.horizon is None:
        raise ValueError("only a model with a horizon can be unrolled")
    if mdp.draw or mdp.switch or mdp.drift:
        raise ValueError("a model that changes cannot be unrolled")
    if mdp.horizon * len(mdp.reward) > MAX_PAIRS:
        raise ValueError(f"a model has at most {MAX_PAIRS:,} outcomes")
    step = np.arange(mdp.horizon)[:, None]
    state, action = np.divmod(mdp.row, mdp.actions)
    is_last = step == mdp.horizon - 1
    stays = is_last | mdp.terminal[state]
    outcomes = Outcomes(
        step * mdp.states + state,
        action,
        np.where(stays, step * mdp.states + state, (step + 1) * mdp.states + mdp.next_state),
        mdp.probability,
        mdp.sign * mdp.reward,
        mdp.terminated | is_last,
        0.0 if mdp.reward_sd is None else mdp.reward_sd,
    )
    names = list(map(mdp.state_name, range(mdp.states)))
    return FiniteMDP.from_outcomes(
        mdp.horizon * mdp.states,
        mdp.actions,
        outcomes,
        start=np.pad(mdp.start, (0, (mdp.horizon - 1) * mdp.states)),
        state_names=[f"{name} at step {t}" for t in range(mdp.horizon) for name in names],
        action_names=mdp.action_names,
        action_keys=mdp.action_keys,
        gamma=mdp.gamma,
        horizon=mdp.horizon,
        costs=mdp.costs,
        lenient=mdp.lenient,
    )
