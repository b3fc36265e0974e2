"""Planners that promise less: one visits only some states, the other cannot hold every value."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rl_triad.approximation.features import Features, Table, check_features
from rl_triad.compiled import ENV, Block, Fixed, Floats, Ints, Rng, constant, kernel, stream
from rl_triad.envs.dynamics import TableDynamics, table_dynamics
from rl_triad.planning.chains import reaching, selector
from rl_triad.planning.evaluation import bellman
from rl_triad.planning.objectives import without_horizon
from rl_triad.planning.operators import backup, discount
from rl_triad.planning.policies import Policy
from rl_triad.planning.sweeps import rows_of
from rl_triad.problems import as_mdp
from rl_triad.settings import checks


@dataclass(frozen=True, eq=False)
class Progress:
    v: Floats
    history: Floats
    """After each trial, the start's value; or before and after each refit, the weights."""
    converged: bool
    diverged: bool = False
    backups: Ints | None = None
    """How often each state was backed up."""


@kernel
class Trials:
    actions: Fixed
    gamma: float
    dynamics: TableDynamics
    rng: Rng
    offsets: Ints
    successor: Ints
    weight: Floats
    reward: Floats
    v: Floats
    backups: Ints

    def run(self, steps: int) -> None:
        state = self.dynamics.start(self.rng)
        for _ in range(steps):
            best, choice = -math.inf, 0
            for action in range(self.actions):
                row = state * self.actions + action
                onward = 0.0
                for k in range(self.offsets[row], self.offsets[row + 1]):
                    onward += self.weight[k] * self.v[self.successor[k]]
                q = self.reward[row] + self.gamma * onward
                if q > best:
                    best, choice = q, action
            self.v[state] = best
            self.backups[state] += 1
            state, _, terminated = self.dynamics.step(state, choice, self.rng)
            if terminated:
                return


def real_time_dp(
    problem: object,
    gamma: float | None = None,
    *,
    trials: int = 10_000,
    max_steps: int = 1000,
    initial: ArrayLike | None = None,
    tol: float = 1e-6,
    seed: int = 0,
) -> Progress:
    """Back up only the states on sampled greedy paths (Barto, Bradtke & Singh 1995).

    `initial` must not be worse than the optimal values. It has converged when no state that the
    greedy policy can reach from the start would change by more than `tol`.
    """
    mdp = without_horizon(as_mdp(problem), "real_time_dp")
    gamma, rows = discount(mdp, gamma), rows_of(mdp)
    trials = checks.checked("trials", checks.whole(1), trials)
    max_steps = checks.checked("max_steps", checks.whole(1, 10**7), max_steps)
    if initial is None:
        going_on = mdp.reward[~mdp.terminated].max(initial=0.0)
        if going_on and gamma == 1:
            raise ValueError(
                "with gamma = 1 and rewards along the way, give optimistic initial values"
            )
        initial = mdp.reward[mdp.terminated].max(initial=0.0) + (
            going_on and going_on / (1 - gamma)
        )
    else:
        initial = mdp.sign * checks.checked("initial", checks.numbers, initial)
    state = Trials(
        mdp.actions,
        gamma,
        table_dynamics(mdp),
        stream(checks.checked("seed", checks.whole(0), seed), ENV),
        constant(rows.offsets, np.int64),
        constant(rows.successor, np.int32),
        constant(rows.weight),
        constant(rows.reward),
        np.where(mdp.terminal, 0.0, initial),
        np.zeros(mdp.states, np.int64),
    )
    block = Block(state)
    run, v = block.bind(Trials.run, 0), block.view(state, "v")
    starts = np.flatnonzero(mdp.start)
    history: list[float] = []
    converged, next_check = False, 10
    while len(history) < trials and not converged:
        run(max_steps)
        history.append(float(mdp.start[starts] @ v[starts]))
        if len(history) in (next_check, trials):
            q = backup(mdp, v, gamma)
            greedy = selector(1.0 * (q.argmax(1)[:, None] == np.arange(mdp.actions)))
            relevant = reaching((greedy @ mdp.transitions).T, mdp.start > 0)
            converged = bool(np.abs(q.max(1) - v)[relevant].max() <= tol)
            next_check += next_check // 4
    return Progress(
        mdp.sign * v,
        mdp.sign * np.array(history),
        converged,
        backups=block.view(state, "backups").copy(),
    )


def fitted_value_iteration(
    problem: object,
    features: Any = None,
    gamma: float | None = None,
    *,
    policy: Policy | None = None,
    weighting: ArrayLike | None = None,
    initial: ArrayLike | None = None,
    iterations: int = 10_000,
    tol: float = 1e-9,
) -> Progress:
    """w ← the least-squares fit of Xw to T(Xw), or to T_π(Xw) given a `policy`.

    States count by `weighting`, and equally by default. It can diverge even so, as it does on
    TsitsiklisVanRoy; it stops there once the weights have grown a millionfold.
    """
    from scipy import sparse

    mdp = without_horizon(as_mdp(problem), "fitted_value_iteration")
    if features is None:
        features, initial = mdp.features, mdp.initial if initial is None else initial
    features = checks.checked("features", check_features, features)
    if features is None or isinstance(features, Features):
        features = (features or Table()).matrix(mdp.states)
    if features.shape[:-1] != (mdp.states,) or features.shape[1] > 5000:
        raise ValueError(
            f"features must be a matrix of {mdp.states} rows and at most 5,000 columns"
        )
    share = np.broadcast_to(~mdp.terminal if weighting is None else weighting, mdp.states)
    X = sparse.csr_array(features)
    weighted = (sparse.diags_array(share * 1.0) @ X).T
    inverse = np.linalg.pinv((weighted @ X).toarray(), hermitian=True)

    history = [np.broadcast_to(0.0 if initial is None else initial, X.shape[1]) * 1.0]
    limit = 1e6 * max(np.abs(history[0]).max(), np.abs(mdp.mean_reward).max())
    converged = diverged = False
    for _ in range(checks.checked("iterations", checks.whole(1), iterations)):
        w = history[-1]
        # Fitting the change leaves alone any weights that the features cannot tell apart.
        history.append(w + inverse @ (weighted @ (bellman(mdp, X @ w, policy, gamma) - X @ w)))
        converged = bool(np.abs(history[-1] - w).max() <= tol)
        diverged = bool(np.abs(history[-1]).max() > limit)
        if converged or diverged:
            break
    return Progress(X @ history[-1], np.array(history), converged, diverged)
