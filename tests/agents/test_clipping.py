"""Each clip bounds the quantity that it is meant to, on steps small enough to work by hand."""

import numpy as np
import pytest

import rl_triad as rt
from rl_triad import agents

MDP = rt.FiniteMDP.from_arrays(np.full((5, 3, 5), 1 / 5), np.zeros((5, 3)))


def test_vtrace_clips_the_error_by_rho_bar_and_the_trace_by_c_bar():
    policies = {"target": (0.8, 0.1, 0.1), "behavior": (0.2, 0.4, 0.4)}  # Action 0 has ρ = 4.
    agent = agents.VTrace(alpha=0.1, gamma=1, lam=1, rho_bar=3, c_bar=0.5, **policies)
    learner = agent.start(MDP)
    learner.update(0, 0, 0.0, 1, False)
    learner.update(1, 0, 1.0, 2, True)
    assert [learner.v(0), learner.v(1)] == pytest.approx([0.1 * 3 * 0.5, 0.1 * 3])


@pytest.mark.parametrize(
    ("huber", "error", "counted"), [(True, 50, 1), (True, -50, -1), (True, 0.5, 0.5), (False, 5, 5)]
)
def test_huber_clips_the_error_to_one(huber, error, counted):
    settings = {"alpha": 0.05, "optimizer": "sgd", "features": rt.approximation.MLP(8)}
    dqn = agents.DQN(replay=False, n=1, double=False, huber=huber, **settings).start(MDP)
    twin = agents.QLearning(initial=dqn.weights, **settings).start(MDP)
    value = dqn.q(0)[1]
    dqn.update(0, 1, value + error, 2, True)
    twin.update(0, 1, value + counted, 2, True)
    assert dqn.weights == pytest.approx(twin.weights, abs=1e-6)
