import gymnasium as gym
import numpy as np
import pytest

import rl_triad as rt
from rl_triad.planning import (
    METHODS,
    bellman,
    fitted_value_iteration,
    is_proper,
    policy_iteration_rounds,
    real_time_dp,
)
from rl_triad.planning.options import (
    Option,
    doorway_options,
    option_model,
    subgoal_options,
    with_options,
)
from rl_triad.problems import as_mdp


@pytest.mark.parametrize("method", METHODS)
def test_no_method_stops_early_on_howard(method):
    solution = rt.solve("Howard", method=method)
    assert solution.q.ravel() == pytest.approx([130.3896, 133.7662, 166.2338, 146.2338], abs=1e-4)
    assert solution.policy.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("problem", "settings", "value"),
    [
        ("CliffWalking", {}, -13),
        ("WindyGridWorld", {}, -15),
        ("WindyGridWorld(diagonal=True)", {}, -7),
        ("WindyGridWorld(diagonal=True, gusts=True)", {}, -10.9646),
        ("GridWorld", {}, 0.513342),
        ("GridWorld(layout='gap-right')", {}, 0.630249),
        ("GridWorld(layout='gap-left')", {}, 0.463291),
        ("FourRooms", {}, 0.093109),
        ("FourRooms(goal=(9, 9))", {}, 0.062541),
        ("RiverSwim", {}, 4.6693),
        ("RiverSwim(version=strehl)", {}, 6137.93),
        ("RiverSwim(horizon=20)", {}, 3.3973),
        ("Howard", {"objective": "average"}, 15),
        ("Howard", {"objective": "average", "method": "value-iteration"}, 15),
        ("AccessControl", {"objective": "average"}, 2.747642),
        ("RiverSwim", {"objective": "average"}, 0.428622),
        ("RiverSwim(version=strehl)", {"objective": "average"}, 668.807),
        ("Crawler", {"objective": "average"}, 3.465909),
        ("FrozenLake-v1", {"gamma": 1}, 14 / 17),
    ],
)
def test_the_value_of_the_start(problem, settings, value):
    assert rt.solve(problem, **settings).start_value == pytest.approx(value, rel=2e-5)


def test_the_books_grids():
    assert rt.evaluate("JumpGrid")[[0, 1, 12, 24]] == pytest.approx(
        [3.3090, 8.7893, 0.6731, -1.9752], abs=1e-4
    )
    assert rt.solve("JumpGrid").v[[0, 1, 12, 24]] == pytest.approx(
        [21.9775, 24.4194, 17.8018, 11.6797], abs=1e-4
    )
    assert rt.evaluate("CornerGrid")[:8] == pytest.approx([0, -14, -20, -22, -14, -18, -20, -20])
    assert rt.solve("CornerGrid").v[:8].tolist() == [0, -1, -2, -3, -1, -2, -3, -2]


def test_the_cliffs_policies():
    solution = rt.solve("CliffWalking")
    assert solution.q[36].tolist() == [-13, -113, -14, -14]
    ties = solution.optimal_actions / solution.optimal_actions.sum(1, keepdims=True)
    assert rt.evaluate("CliffWalking", 0.9 * ties + 0.025)[36] == pytest.approx(-50.8, abs=1e-3)
    assert rt.evaluate("CliffWalking")[36] == pytest.approx(-65375.13, abs=0.01)


def test_the_gambler():
    capitals = np.array([1, 10, 25, 50, 75, 99])
    assert rt.solve("Gambler").v[capitals] == pytest.approx(
        [0.002066, 0.043463, 0.16, 0.4, 0.64, 0.964333], abs=1e-6
    )
    k = 0.45 / 0.55
    assert rt.solve("Gambler(p=0.55)").v[capitals] == pytest.approx(
        (1 - k**capitals) / (1 - k**100)
    )


def test_small_problems():
    assert rt.solve("MaximizationBias").q[0, :2] == pytest.approx([-0.1, 0])
    assert rt.evaluate("ShortCorridor", (0.05, 0.95))[0] == pytest.approx(-44.21, abs=0.01)
    assert rt.evaluate("RandomWalk") == pytest.approx(np.arange(1, 6) / 6)
    assert rt.evaluate("RandomWalk(states=19)") == pytest.approx(np.arange(-9, 10) / 10)
    assert rt.evaluate("RandomWalk(states=1000)")[[0, 99, 249]] == pytest.approx(
        [-0.9220, -0.7542, -0.4727], abs=1e-4
    )
    assert rt.evaluate("Boyan") == pytest.approx(-2 * np.arange(13))
    assert rt.evaluate("Collision") == pytest.approx(0.9 ** np.arange(7, -1, -1))
    assert rt.evaluate("Howard", np.array([1, 0]), values="q")[0] == pytest.approx(
        [130.3896, 133.7662], abs=1e-4
    )


@pytest.mark.parametrize("name", ["FrozenLake8x8-v1", "Taxi-v4", "CliffWalkingSlippery-v1"])
def test_gymnasiums_tables_against_a_plain_loop(name):
    P = gym.make(name).unwrapped.P
    v = [0.0] * len(P)
    for _ in range(260):
        v = [
            max(
                sum(p * (r + 0.9 * v[s] * (not ends)) for p, s, r, ends in outcomes)
                for outcomes in P[state].values()
            )
            for state in P
        ]
    assert rt.solve(name, 0.9).v == pytest.approx(v, abs=1e-8)


def stay_or_leave(stay, leave):
    P = np.array([[[1, 0], [0, 1]], [[0, 1], [0, 1]]])
    return rt.FiniteMDP.from_arrays(P, [[stay, leave], [0, 0]], terminal=[1], gamma=1)


def test_an_initial_policy_that_never_ends_is_refused():
    for start in (policy_iteration_rounds, rt.solve):
        with pytest.raises(ValueError, match="initial_policy never ends from state 0"):
            start(stay_or_leave(-1, -5), initial_policy=[0, 0])
    assert not is_proper(stay_or_leave(-1, -5), [0, 0])


@pytest.mark.parametrize("method", METHODS)
def test_with_gamma_one_the_policy_ends_though_a_loop_ties(method):
    solution = rt.solve(stay_or_leave(0, 3), method=method)
    assert solution.optimal_actions[0].all()
    assert is_proper(solution.mdp, solution.policy)
    maze = rt.solve("GridWorld", 1, method=method)
    assert is_proper("GridWorld", maze.policy)


@pytest.mark.parametrize("method", METHODS)
def test_no_finite_answer_is_an_error_that_names_a_state(method):
    with pytest.raises(ValueError, match="a loop through state 0 pays 1 a step"):
        rt.solve(stay_or_leave(1, 0), method=method)
    with pytest.raises(ValueError, match=r"walled off from state \(0, 0\)"):
        rt.solve("GridWorld(layout='S#G', step_reward=-1)", 1, method=method)
    with pytest.raises(ValueError, match="nothing ends from state A"):
        rt.solve("Howard", 1, method=method)


def test_running_out_of_iterations_is_an_error():
    with pytest.raises(
        ValueError, match=r"did not converge in 3 iterations: the value of state \("
    ):
        rt.solve("FourRooms", method="value-iteration", max_iterations=3)
    with pytest.raises(ValueError, match="never ends from state 0"):
        rt.evaluate(stay_or_leave(-1, 0), [0, 0])


@pytest.mark.parametrize("method", ["auto", "value-iteration"])
def test_average_reward_on_periodic_and_separate_chains(method):
    P = np.eye(4)[[[1, 3], [2, 2], [1, 1], [3, 3]]]
    solution = rt.solve(
        rt.FiniteMDP.from_arrays(P, [[0, 50], [4, 4], [0, 0], [1, 1]]),
        objective="average",
        method=method,
    )
    assert solution.gain == pytest.approx([2, 2, 2, 1])
    assert solution.bias == pytest.approx([-1, 1, -1, 0])
    assert solution.optimal_actions[0].tolist() == [True, False]


def test_real_time_dp_finds_the_start_value_without_every_state():
    progress = real_time_dp("WindyGridWorld")
    assert progress.converged
    assert progress.history[-1] == -15
    assert (progress.backups == 0).sum() > 5
    assert not real_time_dp("FourRooms", trials=3).converged


def test_fitted_value_iteration_diverges_past_its_threshold():
    above, below = (
        fitted_value_iteration("TsitsiklisVanRoy(epsilon=0.1)", gamma=g) for g in (0.9, 0.88)
    )
    assert above.history[1] / above.history[0] == pytest.approx(0.9 * 5.6 / 5)
    assert (above.diverged, above.converged, below.converged) == (True, False, True)
    assert fitted_value_iteration("Howard").v == pytest.approx(rt.solve("Howard").v)


def test_options_carry_value_to_every_room_in_two_sweeps():
    options = doorway_options("FourRooms")
    alone = with_options("FourRooms", options, primitives=False)
    once = bellman(alone, np.zeros(169))
    assert (len(options), (once > 0).sum() + 1, (bellman(alone, once) > 0).sum() + 1) == (
        8,
        53,
        104,
    )
    assert 0.9 * rt.solve(alone).start_value == pytest.approx(0.083468, abs=1e-6)
    assert 0.9 * rt.solve(with_options("FourRooms", options)).start_value == pytest.approx(
        0.083798, abs=1e-6
    )


def test_an_options_model_by_hand():
    corridor = as_mdp("GridWorld(layout='S..G', step_reward=-1, gamma=0.5)")
    for option in (
        Option("right", 1, np.ones(4, int), [0, 0, 1, 1]),
        *subgoal_options(corridor, [(0, 2)]),
    ):
        reward, arrival = option_model(corridor, option)
        assert (reward[0], *arrival.toarray()[0]) == pytest.approx([-1.5, 0, 0, 0.25, 0])


def test_a_policy_that_could_be_read_two_ways_is_refused():
    assert rt.evaluate("Howard", (1.0, 0.0))[0] == pytest.approx(100)  # 10 a step for ever.
    assert rt.evaluate("Howard", np.array([1, 0]))[0] == pytest.approx(133.766, abs=1e-3)
    with pytest.raises(ValueError, match="could be one row"):
        rt.evaluate("Howard", (1, 0))
    assert not rt.diagnose("ThetaTwoTheta", target=(0, 1))["TD"].stable  # A row, as for agents.
