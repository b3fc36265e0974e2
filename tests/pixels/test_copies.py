"""An agent that steps many copies of a problem, and a compiled loop that calls an environment."""

import copy

import gymnasium as gym
import numpy as np
import pytest

import rl_triad as rt
from rl_triad.agents import PQN, ActionValueAgent, Defaults, Rule, Sarsa, SideBySide
from rl_triad.approximation import MLP, Network
from rl_triad.learning.many_sources import EachCopy, Native
from rl_triad.problems import as_problem


class Countdown(gym.Env):
    """It starts from 1 to 5, shows what is left, and pays that. Only action 1 is ever allowed."""

    observation_space = gym.spaces.Box(0, 5, (1,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = np.array([self.np_random.integers(1, 6)], np.float32)
        return self.left, {"action_mask": [0, 1]}

    def step(self, action):
        assert action == 1
        assert self.left > 0
        self.left -= 1  # In place, as some environments do.
        mask = [0, int(self.left[0] > 0)]
        return self.left, self.left[0] + 1, self.left[0] == 0, False, {"action_mask": mask}


class Diary(SideBySide, ActionValueAgent):
    def defaults(self, problem):
        return Defaults(features=MLP(2))

    def rule(self, parts):
        return DiaryRule(parts.weights(), np.zeros((500, 5)))


@rt.kernel
class DiaryRule(Rule):
    q: object
    pages: np.ndarray
    count: int = 0

    def learn(self, t):
        page = self.pages[self.count]
        page[0], page[1], page[4] = t.copy, t.first, t.terminated
        page[2], page[3] = t.now.observation[0], t.next.observation[0]
        self.count += 1


def test_a_users_rule_sees_each_copys_episodes_whole_and_no_reset_as_a_step():
    variables = Diary(envs=3).start(Countdown()).learn(steps=100).learn(steps=200).variables
    pages = variables["pages"][: variables["count"]]
    assert 297 <= len(pages) <= 300
    diaries = [pages[pages[:, 0] == k, 1:].T for k in range(3)]
    for first, now, after, terminated in diaries:
        assert (after == now - 1).all()
        assert (terminated == (after == 0)).all()
        assert first.tolist() == [1, *terminated[:-1]]
        assert ((now[1:] == after[:-1]) | (first[1:] == 1)).all()
    assert len({tuple(diary[1, :30]) for diary in diaries}) == 3


def test_each_episode_is_scored_apart():
    results = rt.run(Countdown(), {"": Diary(envs=4)}, episodes=60, seeds=1, points=60)
    length = results.curves("length")[""][0]
    assert set(length) == {1, 2, 3, 4, 5}
    assert results.curves("return")[""][0].tolist() == (length * (length + 1) / 2).tolist()


def test_pqns_returns_follow_each_copy():
    """With λ = 1 they are the true ones, n(n + 1)/2 from n, wherever an episode ends in time."""
    features = Network(rescale=False)
    agent = PQN(features=features, alpha=0, initial=0, gamma=1, lam=1, envs=3, rollout=50)
    learner = agent.start(Countdown()).learn(steps=152)
    returns = learner.block.view(learner.actor.rule, "G")[3:130]
    assert set(returns) == {1, 3, 6, 10, 15}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "features"),
    [("CartPole", MLP(8, standardize=True)), ("Gambler", MLP(8)), ("CartPole-v1", MLP(8))],
)
def test_run_learn_and_a_saved_copy_agree(problem, features, tmp_path):
    agent = PQN(features=features, envs=5, rollout=7, batch=16)
    whole = agent.start(problem, seed=2).learn(steps=1003)
    results = rt.run(problem, {"": agent}, steps=1003, seeds=[1, 2], metrics="weight_norm")
    assert results.curves()[""][1, -1] == pytest.approx(np.linalg.norm(whole.weights), 1e-6)
    learner = agent.start(problem, seed=2).learn(steps=333)
    learner.save(tmp_path / "pqn.npz")
    twins = rt.load_learner(tmp_path / "pqn.npz", problem), copy.deepcopy(learner)
    for twin in (learner, *(() if problem.endswith("v1") else twins)):
        assert (twin.learn(steps=670).weights == whole.weights).all()


@pytest.mark.slow
@pytest.mark.parametrize("problem", ["CartPole-v1", "Acrobot-v1"])
def test_a_longer_budget_carries_on_from_kept_learners(problem, tmp_path, monkeypatch):
    def curve(steps, **keeping):
        agent = {"": PQN(features=MLP(8), envs=5, rollout=7)}
        settings = {"seeds": 1, "points": steps // 201, "metrics": "weight_norm", "workers": 1}
        return rt.run(problem, agent, steps=steps, **settings, **keeping).curves()[""]

    replayed, replay = [], Native.replay
    monkeypatch.setattr(Native.__base__, "replay", lambda *a: replayed.append(1) or replay(*a))
    curve(402, keep="learners", out=tmp_path)
    np.testing.assert_equal(curve(804, keep="learners", out=tmp_path), curve(804))
    assert replayed


@pytest.mark.slow
def test_a_native_vector_form_is_used_only_if_it_is_the_same_problem():
    def source(problem):
        return type(PQN(features=MLP(8)).start(problem).learn(steps=1).source)

    heavy = gym.make("CartPole-v1")
    heavy.unwrapped.gravity = 20
    wrapped = gym.wrappers.TransformReward(gym.make("CartPole-v1"), abs)
    assert source("CartPole-v1") is Native
    assert {source(heavy), source(wrapped), source("Acrobot-v1")} == {EachCopy}
    short = rt.run(
        "CartPole-v1(max_episode_steps=4)", {"": PQN(features=MLP(8))}, episodes=20, seeds=1
    )
    assert set(short.curves("length")[""][0]) == {4}


def test_what_follows_one_episode_refuses_many():
    class Traced(SideBySide, Sarsa):
        pass

    with pytest.raises(ValueError, match="a trace follows one episode"):
        Traced(envs=2, lam=0.5, features=MLP(2)).start("CartPole")
    with pytest.raises(ValueError, match="envs above 1 needs a network"):
        Traced(envs=2).start("CartPole")


@pytest.mark.parametrize("error", [KeyboardInterrupt, KeyError])
@pytest.mark.parametrize("envs", [1, 3])
def test_an_environments_error_comes_through_and_learning_can_go_on(error, envs):
    class Failing(Countdown):
        fuse = 10

        def step(self, action):
            Failing.fuse -= 1
            if not Failing.fuse:
                raise error
            return super().step(action)

    learner = Diary(envs=envs).start(as_problem(Failing()))
    with pytest.raises(error):
        learner.learn(steps=50)
    assert learner.learn(steps=50).variables["count"] > 50


def test_an_environment_may_ask_the_learner_as_it_steps():
    class Asking(gym.Wrapper):
        learner = None

        def step(self, action):
            if self.learner:
                self.learner.q([0.3, 0.05])
            return super().step(action)

    quiet, env = (Asking(gym.make("MountainCar-v0")) for _ in range(2))
    env.learner = Sarsa().start(env)
    assert (
        env.learner.learn(steps=50).weights == Sarsa().start(quiet).learn(steps=50).weights
    ).all()
