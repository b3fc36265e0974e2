"""Solutions, policies and horizons in runs, and learners seen as solutions are."""

import copy

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
import pytest

import rl_triad as rt
from rl_triad.agents import TD, QLearning, Reinforce
from rl_triad.problems import as_mdp


def curve(problem, agent, metric="return", **budget):
    (values,) = (
        rt.run(problem, agent, metrics=metric, progress=False, workers=1, **budget)
        .curves(metric)
        .values()
    )
    return values


def cash_in():
    """Waiting pays 1 and ripens the crop. It can be harvested once, for 5 if it is ripe."""

    def outcomes(state, action):
        if action == "wait":
            return [(1, "ripe" if state != "bare" else state, 1)]
        return [(1, "bare", 5 * (state == "ripe"))]

    return rt.FiniteMDP.from_function("green", ["wait", "harvest"], outcomes, gamma=1)


def test_a_solution_and_fixed_policies_run():
    assert (curve("CliffWalking", rt.solve("CliffWalking"), episodes=3, seeds=2) == -13).all()
    assert (curve("CliffWalking-v1", rt.solve("CliffWalking"), episodes=3, seeds=1) == -13).all()
    for policy in (lambda state: 1, np.array([0, 0]), rt.FixedPolicy({"A": 1, "B": 1})):
        assert (curve("Howard", policy, "reward", steps=10, seeds=1) == 10).all()
    rewards = curve("Howard", rt.FixedPolicy((0.5, 0.5)), "reward", steps=1000, seeds=20).mean(1)
    assert abs(rewards.mean() - 10) < 4 * rewards.std() / np.sqrt(20)


def test_policies_run_in_a_continuous_problem():
    pumping = curve("MountainCar", lambda seen: 2 * int(seen[1] >= 0), episodes=2, seeds=1)
    planned = curve("MountainCar", rt.solve(rt.discretize("MountainCar", 15)), episodes=2, seeds=1)
    assert min(pumping.min(), planned.min()) > -200


def test_a_plan_counts_its_steps():
    mdp = cash_in().with_defaults(horizon=3)
    last_minute = rt.solve(
        rt.FiniteMDP.from_arrays([[[0, 1], [1, 0]], [[0, 1], [0, 1]]], [[3, 1], [0, 0]], horizon=3),
        1,
    )
    assert (curve(last_minute.mdp, last_minute, episodes=2, seeds=1) == 1 + 1 + 3).all()
    assert (curve(mdp, rt.solve(mdp), episodes=2, seeds=1) == 7).all()
    with pytest.raises(ValueError, match="plans 3 steps"):
        curve(cash_in(), rt.solve(mdp), "reward", steps=5, seeds=1)


def test_every_environment_obeys_the_horizon():
    mdp = cash_in().with_defaults(horizon=3)
    env, envs = rt.make_env(mdp), gym.make_vec("rl_triad/FiniteMDP-v0", 1, mdp=mdp)
    for each, action in ((env, 0), (envs, [0])):
        for _ in range(2):
            each.reset(seed=0)
            assert [bool(each.step(action)[3]) for _ in range(3)] == [False, False, True]
    assert (curve(mdp, QLearning(), "length", episodes=4, seeds=1) == 3).all()
    with pytest.raises(ValueError, match="unrolled"):
        curve(mdp, QLearning(), "regret", episodes=4, seeds=1)


def test_learners_of_costs_are_measured_in_rewards():
    mdp = rt.FiniteMDP.from_arrays([[[1], [1]]], [[5, 2]], costs=True, gamma=0.5)
    assert curve(mdp, rt.FixedPolicy((1.0, 0.0)), "regret", steps=10, seeds=1)[0, -1] == 30


def test_a_learner_is_seen_as_a_solution_is():
    learner = QLearning(alpha=1, epsilon=1).start("CliffWalking").learn(steps=300_000)
    assert rt.evaluate("CliffWalking", learner)[36] == pytest.approx(-13)
    assert learner.policy[36].tolist() == [1, 0, 0, 0]
    row = learner.to_pandas().iloc[36]
    assert (row["state"], row["value"], row["action"], row["q(right)"]) == ((3, 0), -13, "up", -113)
    assert "<th>q(up)</th>" in learner._repr_html_()
    assert learner.plot().images[1].get_array()[3, 0] == -13
    plt.close("all")
    with pytest.raises(ValueError, match="this learner is of CliffWalking"):
        rt.evaluate("Howard", learner)


def test_other_learners_keep_their_random_policies():
    assert TD(target=(0.3, 0.7)).start("Howard").policy.tolist() == [[0.3, 0.7]] * 2
    assert rt.evaluate("ShortCorridor", Reinforce(initial=0).start("ShortCorridor"))[
        0
    ] == pytest.approx(-12)


def test_a_learner_of_gymnasiums_blackjack_is_evaluated_by_what_it_observes():
    learner = QLearning(alpha=1).start("Blackjack-v1")
    learner.update((16, 10, 0), 1, 1.0, (16, 10, 0), True)
    wanted = rt.evaluate("Blackjack", lambda state: int(state == (16, 10, 0)))
    assert rt.evaluate("Blackjack-v1", learner) == pytest.approx(wanted)


def test_drifting_arms_walk_and_regret_follows_them():
    problem = "Bandit(arms=2, drift=1000, spread=0)"
    means = []
    for arm in range(2):
        env = rt.make_env(problem)
        env.reset(seed=3)
        first = [env.step(arm)[1] for _ in range(1000)]
        env = copy.deepcopy(env)
        means.append(first + [env.step(arm)[1] for _ in range(1000)])
    assert np.diff(means).std() == pytest.approx(1000, rel=0.05)
    # Both pulls met the same noise, so their difference is that of the means.
    regret = np.maximum(np.subtract(means[1], means[0]), 0).sum()
    stubborn = QLearning(behavior=(1.0, 0.0))
    for agent in (stubborn, stubborn, lambda _: 0):
        assert curve(problem, agent, "regret", steps=2000, seeds=[2, 3])[1, -1] == pytest.approx(
            regret
        )
    paid = curve(problem, stubborn, "reward", steps=2000, seeds=[2, 3], points=1)
    assert paid[1, 0] == pytest.approx(np.mean(means[0]))
    assert as_mdp("Bandit").drift is None


def test_loops_off_the_learners_path_spoil_only_their_own_states():
    actions = rt.solve("CliffWalking").actions.copy()
    actions[[0, 12]] = 0  # Up, and into the wall.
    assert rt.evaluate("CliffWalking", actions)[[0, 12, 36]].tolist() == [-np.inf, -np.inf, -13]


def test_a_learner_is_evaluated_under_the_masks_that_it_learned_with():
    learner = QLearning().start("Taxi-v4")
    masked = rt.evaluate(learner.problem.mdp, learner.policy)
    assert rt.evaluate("Taxi-v4", learner) == pytest.approx(masked)


def test_a_stored_study_of_a_solution_resumes(tmp_path):
    for _ in range(2):
        curve("Blackjack", rt.solve("Blackjack", history=True), episodes=5, seeds=1, out=tmp_path)
    assert len(list(tmp_path.glob("chunks/*"))) == 1
