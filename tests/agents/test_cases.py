"""Hand-worked cases of faults that are easy to make."""

import gymnasium as gym
import numpy as np
import pytest

import rl_triad as rt
from rl_triad.agents import (
    ETD,
    LSPI,
    TD,
    Decay,
    DifferentialQLearning,
    DynaQ,
    DynaQPlus,
    IntraOptionQLearning,
    MonteCarlo,
    PrioritizedSweeping,
    QLearning,
    Sarsa,
    SMDPQLearning,
    UCBQLearning,
)


def blank(states, actions, gamma=0.9):
    return rt.FiniteMDP.from_arrays(
        np.full((states, actions, states), 1 / states), np.zeros((states, actions)), gamma=gamma
    )


@pytest.mark.parametrize(("terminated", "value"), [(False, 10), (True, 1)])
def test_a_time_limit_is_not_an_ending(terminated, value):
    mdp = rt.FiniteMDP.from_outcomes(1, 1, rt.mdp.Outcomes(0, 0, 0, 1, 1, terminated), gamma=0.9)
    env = gym.make("rl_triad/FiniteMDP-v0", mdp=mdp, max_episode_steps=1)
    assert QLearning(alpha=0.5).start(env).learn(episodes=1000).q(0) == pytest.approx([value])


def test_the_emphasis_takes_its_ratio_from_the_step_before():
    learner = ETD(alpha=0.1).start(blank(2, 2))
    learner.update(0, 0, 0, 1, False, False, rho=3)
    learner.update(1, 0, 1, 0, True, False, rho=2)
    assert (learner.variables["followon"], learner.v(1)) == pytest.approx((3.7, 0.74))
    learner.update(0, 0, 0, 1, False, False, rho=3)
    assert learner.variables["followon"] == 1


def test_signs():
    sarsa = Sarsa(alpha=0.5, initial=[0, 2]).start(blank(2, 2))
    sarsa.update(0, 0, 1, 1, False, False)
    assert sarsa.q(0)[0] == pytest.approx(1.4)
    sweeping = PrioritizedSweeping(alpha=0.5, planning_steps=1).start(blank(2, 2))
    sweeping.update(0, 0, -1, 1, True, False)
    assert sweeping.q(0)[0] == -0.5


@pytest.mark.parametrize(("first_visit", "value"), [(True, 2), (False, 1.5)])
def test_first_and_every_visit(first_visit, value):
    learner = MonteCarlo(first_visit=first_visit).start(blank(1, 1, gamma=1))
    learner.update(0, 0, 1, 0, False, False)
    learner.update(0, 0, 1, 0, True, False)
    assert learner.v(0) == value


@pytest.mark.parametrize(
    ("sampling", "value"), [("weighted", (3 * 1 + 1 * 5) / 4), ("ordinary", (3 * 1 + 1 * 5) / 2)]
)
def test_importance_sampling(sampling, value):
    learner = MonteCarlo(sampling=sampling).start(blank(1, 1))
    learner.update(0, 0, 1, 0, True, False, rho=3)
    learner.update(0, 0, 5, 0, True, False, rho=1)
    assert learner.v(0) == value


def test_a_forbidden_action_is_not_in_a_target():
    learner = QLearning(alpha=1, initial=[[0, 0], [5, -1]]).start(blank(2, 2))
    learner.update(0, 0, 0, 1, False, False, next_mask=np.array([0, 1], np.int8))
    assert learner.q(0)[0] == pytest.approx(-0.9)
    assert learner.probabilities(1, mask=[0, 1]).tolist() == [0, 1]
    assert (learner.v(1), learner.v(1, mask=[0, 1]), learner.act(1, mask=[0, 1], greedy=True)) == (
        5,
        -1,
        1,
    )


def test_ties_are_shared_equally():
    frozen = QLearning(alpha=0, initial=rt.solve("CliffWalking").q)
    returns = rt.run("CliffWalking", {"": frozen}, episodes=1000, seeds=400).curves("return")[""]
    assert returns.mean() == pytest.approx(-50.8, abs=0.5)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"epsilon": 0.3}, [0.1, 0.45, 0.45]),
        ({"temperature": 2}, np.exp([0, 0.5, 0.5]) / np.exp([0, 0.5, 0.5]).sum()),
        ({"behavior": (0.2, 0, 0.8)}, [0.2, 0, 0.8]),
    ],
)
def test_actions_are_drawn_as_probabilities_says(settings, expected):
    learner = QLearning(initial=[[0, 1, 1]], **settings).start(blank(1, 3))
    assert learner.probabilities(0) == pytest.approx(expected)
    drawn = np.array([learner.act(0) for _ in range(60_000)])
    assert np.bincount(drawn) / len(drawn) == pytest.approx(expected, abs=0.007)
    assert abs(np.corrcoef(drawn[1:], drawn[:-1])[0, 1]) < 0.015


def test_exploration_can_fade_by_visit():
    learner = QLearning(epsilon=Decay(1, 1, by="visit"), initial=[[1, 0], [1, 0]], alpha=0).start(
        blank(2, 2)
    )
    for _ in range(3):
        learner.update(0, 1, 0, 1, False, False)
    assert (learner.probabilities(0)[1], learner.probabilities(1)[1]) == (1 / 8, 1 / 2)


def test_ucb_tries_everything_and_then_weighs_its_doubt():
    learner = QLearning(ucb=2, alpha=1, gamma=0).start(blank(1, 2))
    learner.update(0, 0, 1.0, 0, False, False)
    assert learner.act(0) == 1
    learner.update(0, 1, 0.0, 0, False, False)
    for pulls in range(2, 12):
        learner.update(0, 0, 1.0, 0, False, False)
        doubt = np.log(pulls + 2)
        assert learner.act(0) == int(2 * doubt**0.5 > 1 + 2 * (doubt / pulls) ** 0.5)


def test_ucb_q_learning_by_hand():
    learner = UCBQLearning(horizon=2, c=0.1, total_steps=100, p=0.5).start(
        rt.FiniteMDP.from_arrays(np.ones((1, 1, 1)), [[1]])
    )
    bonus = 0.1 * (8 * np.log(200)) ** 0.5
    for _ in range(3):
        learner.update(0, 0, 0.5, 0, False, False)
    first, second = 0.5 + 2 + bonus, 0.5 + bonus
    assert learner.weights.ravel() == pytest.approx(
        [first / 4 + 3 / 4 * (0.5 + second + bonus / 2**0.5), second]
    )


def test_the_agents_stream_repeats_and_is_not_the_environments():
    first, second = (
        [learner.act(0) for _ in range(200)]
        for learner in (TD().start(blank(1, 2)), TD().start(blank(1, 2)))
    )
    assert first == second
    assert np.mean(first == (np.random.default_rng(0).random(200) >= 0.5)) < 0.65


def test_sarsa_takes_the_action_it_learned_toward():
    learner = Sarsa(epsilon=1, alpha=1, initial=[[0, 0, 0], [1, 2, 3]]).start(blank(2, 3))
    for _ in range(50):
        learner.update(0, 0, 0, 1, False, False)
        learner.act(0)
        assert learner.q(0)[0] == pytest.approx(0.9 * (learner.act(1) + 1))


def test_discount_duration_and_an_abandoned_episode():
    learner = TD(alpha=1, lam=1, initial=[0, 0, 1]).start(blank(3, 1))
    learner.update(0, 0, 0, 2, False, False, duration=3)
    learner.end_episode()
    learner.update(1, 0, 0, 2, False, False, discount=0.25)
    assert learner.weights == pytest.approx([0.729, 0.25, 1])
    learner.update(2, 0, 2, 0, True, False)
    assert learner.weights == pytest.approx([0.729, 0.5, 2])


def test_dyna_q_plus_keeps_its_clock_over_a_reset():
    learner = DynaQPlus(alpha=1, kappa=0.1, planning_steps=200).start(blank(2, 1))
    for step in range(10):
        learner.update(int(step > 0), 0, 0, 1, True, False)
    assert learner.q(0) == pytest.approx([0.3])


@pytest.mark.parametrize(
    "agent",
    [
        DynaQ(alpha=0.002, planning_steps=20),
        PrioritizedSweeping(planning_steps=20),
        LSPI(period=50_000),
    ],
    ids=str,
)
def test_learned_models_are_right_on_a_stochastic_problem(agent):
    learner = agent.replace(epsilon=1).start("Howard").learn(steps=50_000)
    assert learner.weights == pytest.approx(rt.solve("Howard").q, abs=1.5)


def test_options_learn_from_a_whole_run_or_from_each_step():
    corridor = "GridWorld(layout='S..G', gamma=0.5, step_reward=-1)"
    for agent, expected in ((SMDPQLearning, [-1.75, 0, 0]), (IntraOptionQLearning, [-1, -1, -1])):
        learner = (
            agent(options=((0, 3),), primitives=False, alpha=1).start(corridor).learn(episodes=1)
        )
        assert learner.weights[:3, 0].tolist() == expected
    assert learner.learn(episodes=2).weights[:3, 0].tolist() == [-1.75, -1.5, -1]


def test_differential_q_learning_keeps_its_invariant():
    learner = DifferentialQLearning(alpha=0.1, eta=0.3).start("Howard").learn(steps=1000)
    assert learner.variables["average_reward"] == pytest.approx(0.3 * learner.weights.sum())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda learner: learner.act(2), "observation 2 is not in Discrete"),
        (lambda learner: learner.act(0.5), "is not in Discrete"),
        (lambda learner: learner.act(0, mask=[0, 0]), "allows no action"),
        (lambda learner: learner.act(0, mask=[1]), "a 0 or 1 for each"),
        (lambda learner: learner.update(0, 2, 0, 0, False, False), "action 2 is not in"),
        (lambda learner: learner.update(0, 0, np.nan, 0, False, False), "reward is nan"),
        (lambda learner: learner.learn(episodes=1), "never end; give steps"),
        (lambda _: Sarsa().start("MountainCar").act(np.array([np.nan, 0])), "not finite"),
        (lambda _: Sarsa().start("MountainCar").act(np.zeros(3)), "is not in Box"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(Sarsa().start("Howard"))


def test_n_step_updates_at_a_time_limit_share_one_estimate():
    learner = rt.agents.NStepTD(n=3, alpha=1, gamma=1).start("Howard")
    for step in range(3):
        learner.update(0, 0, 1.0, 0, False, step == 2)
    assert learner.v(0) == 1  # The targets are 3, 2 and 1, each with the estimate of 0.


def test_on_policy_agents_refuse_a_ratio_and_all_refuse_odd_flags_and_masks():
    learner = Sarsa().start("Howard")
    with pytest.raises(ValueError, match="no use for rho"):
        learner.update(0, 0, 1.0, 0, False, rho=2)
    with pytest.raises(ValueError, match="True or False"):
        learner.update(0, 0, 1.0, 0, False, {})
    with pytest.raises(ValueError, match="a 0 or 1 for each"):
        learner.act(0, mask=[0, -np.inf])
