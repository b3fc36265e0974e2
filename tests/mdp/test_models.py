import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

import rl_triad as rt
from rl_triad.mdp import maze

P = np.array([[[1, 0], [0.2, 0.8]], [[0.8, 0.2], [0.8, 0.2]]])
R = np.array([[10.0, -10], [40, 20]])
HOWARD = [133.7662, 166.2338]


@pytest.mark.parametrize(
    "transitions", [P, sparse.csr_array(P.reshape(4, 2)), sparse.coo_matrix(P.reshape(4, 2))]
)
@pytest.mark.parametrize(
    "rewards", [R, R[..., None].repeat(2, 2), sparse.csr_matrix(R.reshape(4, 1).repeat(2, 1))]
)
def test_every_form_of_array_gives_howards_values(transitions, rewards):
    mdp = rt.FiniteMDP.from_arrays(transitions, rewards, gamma=0.9)
    assert rt.solve(mdp).v == pytest.approx(HOWARD, abs=1e-4)


def test_a_bad_model_is_refused_by_its_entry():
    wrong = P.copy()
    wrong[1, 0] = 0.79716, 0.2
    with pytest.raises(ValueError, match=r"state 1, action 0 sum to 0\.99716"):
        rt.FiniteMDP.from_arrays(wrong, R)
    with pytest.raises(ValueError, match="next_state 7 of state 0, action 0 is out of range"):
        rt.FiniteMDP.from_outcomes(1, 1, rt.mdp.Outcomes(0, 0, 7))
    with pytest.raises(ValueError, match="reward nan of state 0, action 1"):
        rt.FiniteMDP.from_arrays(P, [[0, np.nan], [0, 0]])
    with pytest.raises(ValueError, match="state 0, action 0 sum to 0"):
        rt.FiniteMDP.from_arrays(0 * P, R)


def test_ten_tenths_pass():
    mdp = rt.FiniteMDP.from_arrays(np.full((10, 1, 10), 0.1), np.ones((10, 1)))
    assert rt.evaluate(mdp, gamma=0.5) == pytest.approx(2)


def test_terminal_and_forbidden_rows_may_be_empty():
    transitions = np.zeros((2, 2, 2))
    transitions[0, 1, 1] = 1
    mdp = rt.FiniteMDP.from_arrays(transitions, R, terminal=[1], allowed=[[0, 1], [0, 0]])
    assert mdp.P[0] == {0: [], 1: [(1.0, 1, -10.0, True)]}
    assert rt.solve(mdp).q[0].tolist() == [-np.inf, -10]


def test_a_model_keeps_no_hold_on_the_users_arrays():
    rewards = R.copy()
    mdp = rt.FiniteMDP.from_arrays(P, rewards, gamma=0.9)
    rewards[:] = 0
    assert rt.solve(mdp).v == pytest.approx(HOWARD, abs=1e-4)


@pytest.mark.parametrize("heading", range(4))
def test_table_and_sampler_agree_on_slips(heading):
    env = gym.make("rl_triad/GridWorld-v0", layout="...\n.S.\n..G", slip=0.2)
    neighbours = [1, 5, 7, 3]
    expected = {neighbours[(heading + turn) % 4]: p for turn, p in ((0, 0.8), (1, 0.1), (3, 0.1))}
    assert {after: p for p, after, *_ in env.unwrapped.P[4][heading]} == pytest.approx(expected)
    env.reset(seed=0)
    arrivals = np.array([(env.reset(), env.step(heading))[1][0] for _ in range(20_000)])
    assert {after: (arrivals == after).mean() for after in set(arrivals)} == pytest.approx(
        expected, abs=0.012
    )


def test_a_cliff_leads_back_to_any_start():
    assert sorted(maze("SCS\n..G").P[0][1]) == [(0.5, 0, -100, False), (0.5, 2, -100, False)]


def test_frozen_lakes_map_gives_frozen_lakes_values():
    ours = rt.solve(maze("SFFF\nFHFH\nFFFH\nHFFG", slip=2 / 3), gamma=0.9)
    assert ours.v == pytest.approx(rt.solve("FrozenLake-v1", gamma=0.9).v)


def test_a_table_that_step_does_not_follow_is_refused():
    with pytest.raises(ValueError, match="does not follow"):
        rt.FiniteMDP.from_env(gym.make("Taxi-v4", fickle_passenger=True))
    with pytest.raises(ValueError, match="wrapped in TransformReward"):
        rt.solve(gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), abs))
    with pytest.raises(ValueError, match="no finite model"):
        rt.solve("CartPole-v1")
