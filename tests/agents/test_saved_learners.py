"""A saved learner brings what it has learned, and nothing of its old world."""

import threading

import numpy as np
import pytest

import rl_triad as rt
from rl_triad.agents import TD, QLearning, Sarsa
from rl_triad.approximation import Aggregation


def ring(states):
    P = np.roll(np.eye(states), 1, axis=1)[:, None]
    return rt.FiniteMDP.from_arrays(P, np.ones((states, 1)), gamma=0.9, start=states // 2)


def test_another_number_of_states_is_refused_though_the_weights_would_fit(tmp_path):
    TD(features=Aggregation(10)).start(ring(200)).learn(steps=10).save(tmp_path / "l.npz")
    with pytest.raises(ValueError, match="observations or actions differ"):
        rt.load_learner(tmp_path / "l.npz", ring(20))


@rt.kernel
class Paying(rt.Dynamics):
    actions = 2
    low, high = (0.0,), (1.0,)

    pay: float

    def start(self, rng):
        return (0.5,)

    def step(self, state, action, rng):
        return (0.5,), self.pay, True


def test_the_new_problems_dynamics_are_the_ones_stepped(tmp_path):
    QLearning().start(Paying(1.0)).learn(steps=200).save(tmp_path / "l.npz")
    learner = rt.load_learner(tmp_path / "l.npz", Paying(-7.0))
    assert learner.v([0.5]) == pytest.approx(1, abs=0.01)
    assert learner.learn(steps=20_000).q([0.5]) == pytest.approx([-7, -7])


def test_the_new_problems_gamma_is_the_one_used(tmp_path):
    maze = tmp_path / "maze.txt"
    maze.write_text("gamma = 0.5\nS...G")
    QLearning(alpha=0.5, initial=1).start(maze).learn(steps=2001).save(tmp_path / "l.npz")
    maze.write_text("gamma = 0.99\nS...G")
    learner = rt.load_learner(tmp_path / "l.npz", maze)
    assert learner.learn(steps=50_000).v(0) == pytest.approx(0.99**3)


def test_state_is_named_by_its_meaning_and_not_by_where_it_is_kept(tmp_path):
    for agent in (Sarsa(), Sarsa(lam=0.9), Sarsa(optimizer="adam")):
        agent.start("CliffWalking").save(tmp_path / "l.npz")
        with np.load(tmp_path / "l.npz") as saved:
            assert {"state/values.weights", "state/stream", "state/run.steps"} <= set(saved)


def test_a_function_among_the_settings_needs_the_agent_again(tmp_path):
    agent = TD(features=lambda state: [1.0, state])
    learner = agent.start("RandomWalk").learn(steps=50)
    learner.save(tmp_path / "l.npz")
    with pytest.raises(ValueError, match="pass agent="):
        rt.load_learner(tmp_path / "l.npz", "RandomWalk")
    loaded = rt.load_learner(tmp_path / "l.npz", "RandomWalk", agent)
    assert (loaded.learn(steps=50).weights == learner.learn(steps=50).weights).all()


def test_questions_from_another_thread_do_not_disturb_learning():
    agent, steps = Sarsa(lam=0.9), 1_500_000
    undisturbed = agent.start("MountainCar").learn(steps=steps)
    learner, asked = agent.start("MountainCar"), 0
    learner.q([0.0, 0.0])
    thread = threading.Thread(target=learner.learn, kwargs={"steps": steps})
    thread.start()
    while thread.is_alive():
        learner.q([0.3, 0.05])
        asked += 1
    assert asked
    assert (learner.weights == undisturbed.weights).all()
