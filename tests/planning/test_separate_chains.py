"""Average reward where chances of falling into a worse chain shrink to the size of rounding."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

import rl_triad as rt
from rl_triad.mdp import Outcomes


@pytest.mark.filterwarnings("ignore:a terminal state cannot be reached")
@pytest.mark.parametrize("seed", range(12))
def test_a_long_corridor_has_the_gain_of_the_linear_program(seed):
    """Puterman 1994, section 9.3."""
    rng, states, actions = np.random.default_rng(seed), 600, 3
    state, shape = np.arange(states)[:, None, None], (states, actions)
    after = (state + rng.integers(-2, 3, (*shape, 2))).clip(0, states - 1)
    chance, reward = rng.dirichlet([1, 1], shape), rng.integers(-3, 3, (*shape, 1))
    outcomes = Outcomes(state, np.arange(actions)[:, None], after, chance, reward)
    mdp = rt.FiniteMDP.from_outcomes(states, actions, outcomes, terminal=[states - 1])

    own = sparse.kron(sparse.eye(states), np.ones((actions, 1)))
    change = mdp.transitions - own
    program = linprog(
        np.repeat([1, 0], states),
        sparse.bmat([[change, None], [-own, change]]),
        np.append(np.zeros(states * actions), -mdp.mean_reward),
        bounds=(None, None),
    )
    assert rt.solve(mdp, objective="average").gain == pytest.approx(program.x[:states], abs=1e-6)
