"""What every agent in the registry must do."""

import copy

import gymnasium as gym
import numpy as np
import pytest

import rl_triad as rt
from rl_triad import agents
from rl_triad.agents import built_in_agents
from rl_triad.checking import agents as agent_cases

APART = ("AfterstateTD", "CrossEntropy")  # With the showcases, and in test_cross_entropy.py.
EVERY = [name for name in built_in_agents() if name not in APART]
BANDITS = ("LinUCB", "ThompsonSampling")
DEEP = "DQN", "PQN", "StreamQ", "StreamAC"


def suited(name):
    """The agent, a problem that suits it, and a metric with the level that shows it has learned."""
    agent = built_in_agents()[name]()
    if isinstance(agent, agents.PredictionAgent):
        return agent, "RandomWalk(off_policy=True)", "rmsve", 0.4  # From 0.57.
    if name in BANDITS:
        return agent, "Adverts", "reward", 0.2  # Random play earns 0.161, and the best 0.219.
    if "Option" in name or "SMDP" in name:
        return agent, "FourRooms", "length", 60  # Random play takes 698.
    if name in ("PQN", "StreamQ", "StreamAC"):
        return agent, "Catch", "return", 0.5  # Random play earns −0.6.
    if name == "Reinforce":
        return agent, "GridWorld", "length", 100  # Random play takes 869.
    if name in ("UCBQLearning", "ActorCritic") or "Differential" in name:
        return agent, "Howard", "reward", 13  # Random play earns 9.3.
    return agent, "FrozenLake-v1(is_slippery=False)", "return", 0.7  # Random play earns 0.014.


def marked(name):
    return pytest.param(name, marks=[pytest.mark.slow] * (name in DEEP))


def drive(learner, env, seed, steps):
    observation, info = env.reset(seed=seed)
    rewards = []
    for _ in range(steps):
        action = learner.act(observation, mask=info.get("action_mask"))
        after, reward, terminated, truncated, next_info = env.step(action)
        masks = {"mask": info.get("action_mask"), "next_mask": next_info.get("action_mask")}
        learner.update(observation, action, reward, after, terminated, truncated, **masks)
        rewards.append(reward)
        # Looking must change nothing, not even the random stream.
        learner.act(after, greedy=True), learner.v(after), learner.probabilities(after)
        observation, info = env.reset() if terminated or truncated else (after, next_info)
    return rewards


@pytest.mark.slow
@pytest.mark.parametrize("name", EVERY)
def test_it_learns_with_its_defaults(name):
    agent, problem, metric, level = suited(name)
    steps = {"DQN": 20_000, "PQN": 40_000, "StreamQ": 40_000, "StreamAC": 60_000}.get(name, 150_000)
    results = rt.run(problem, agent, steps=steps, seeds=6, points=10)
    final = results.filled(name, metric)[:, -1].mean()
    assert final > level if metric in ("reward", "return") else final < level
    assert not results.diverged[name].any()


@pytest.mark.parametrize("name", [marked(name) for name in EVERY])
def test_run_learn_driving_by_hand_and_a_saved_copy_all_agree(name, tmp_path):
    agent, problem, *_ = suited(name)
    agent = agent.replace(envs=1) if name == "PQN" else agent  # One pair of hands steps one copy.
    env = rt.problems.as_problem(problem).make_env()
    by_hand, steps = agent.start(env, seed=4), 1300
    rewards = drive(by_hand, env, 4, steps)
    (curves,) = (
        rt.run(problem, agent, steps=steps, points=steps, seeds=[1, 4]).curves("reward").values()
    )
    assert curves[1].tolist() == rewards

    learner = agent.start(problem, seed=4).learn(steps=333)
    learner.save(tmp_path / "learner.npz")
    for twin in (
        rt.load_learner(tmp_path / "learner.npz", problem),
        copy.deepcopy(learner),
        learner,
    ):
        assert (twin.learn(steps=steps - 333).weights == by_hand.weights).all()
    assert not (agent.start(problem, seed=5).learn(steps=steps).weights == by_hand.weights).all()


@pytest.mark.parametrize(
    "name",
    [
        marked(name)
        for name in EVERY
        if "Differential" not in name and name not in ("UCBQLearning", *BANDITS)
    ],
)
def test_it_passes_the_checks_on_masks_time_limits_and_traces(name):
    (agent,) = agents.parse(name)
    faster = {
        "alpha": None if "alpha" in agent.unused else 0.1,
        "lam": 0.5,
        "options": (0,),
        "warmup": 1,
        "target_period": 20,
    }
    faster |= {"alpha": 0.003} if name in DEEP else {"kappa": 0}
    agent = agent.replace(**{k: v for k, v in faster.items() if k in type(agent).model_fields})
    skipped = set()
    for case in set(agent_cases.CASES) - {agent_cases.runs, agent_cases.repeats_from_a_seed}:
        try:
            case(agent)  # It raises a Fault that says what is wrong.
        except agent_cases.NotApplicable:
            skipped.add(case.__name__)
    # Given a target, MonteCarlo learns state values too. No other case may ever be skipped.
    learns_v = isinstance(agent, agents.PredictionAgent) or name == "MonteCarlo"
    assert skipped == (set() if learns_v else {"follows_the_target"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "problem"),
    [
        (agents.Sarsa(lam=0.9), "rl_triad/MountainCar-v0"),
        (agents.QLearning(), "Taxi-v4"),
        (agents.ExpectedSarsa(temperature=1), "rl_triad/Gambler-v0"),
        (agents.QLearning(), "rl_triad/Bandit-v0"),
        (agents.TDC(lam=0.5), "rl_triad/Collision-v0"),
        (agents.DynaQPlus(), "rl_triad/BlockingMaze-v0"),
        (agents.Sarsa(), "Blackjack-v1"),
        (agents.QRC(features=rt.approximation.MLP(8)), "CartPole-v1"),
    ],
    ids=str,
)
def test_every_kind_of_problem_gives_the_same_trajectory_each_way(agent, problem):
    by_hand = agent.start(gym.make(problem), seed=2)
    rewards = drive(by_hand, gym.make(problem), 2, 1500)
    results = rt.run(
        problem, {"": agent}, steps=1500, points=1500, seeds=3, metrics="reward,weight_norm"
    )
    assert results.curves("reward")[""][2].tolist() == rewards
    assert results.curves("weight_norm")[""][2, -1] == pytest.approx(
        np.linalg.norm(by_hand.weights)
    )
    assert (
        agent.start(gym.make(problem), seed=2).learn(steps=700).learn(steps=800).weights
        == by_hand.weights
    ).all()


def test_using_the_environment_between_lessons_teaches_nothing_false():
    env = gym.make("CartPole-v1")
    learner = (
        agents.Sarsa(features=rt.approximation.Tiles(2, 2, low=-3, high=3))
        .start(env)
        .learn(steps=3)
    )
    while not env.step(0)[2]:
        pass
    assert learner.learn(steps=3).weights.any()  # Gymnasium warns of a step after the end.


def test_a_learner_does_not_load_on_a_problem_of_another_shape(tmp_path):
    agents.Sarsa().start("Howard").save(tmp_path / "q.npz")
    with pytest.raises(ValueError, match="was saved on Howard"):
        rt.load_learner(tmp_path / "q.npz", "CliffWalking")


def test_a_learner_moves_to_a_like_problem_but_an_edited_file_is_refused(tmp_path):
    path = tmp_path / "q.npz"
    learner = agents.Sarsa().start("CliffWalking").learn(steps=50)
    learner.save(path)
    moved = rt.load_learner(path, "CliffWalking(slip=0.2)")
    assert (moved.weights == learner.weights).all()
    assert moved.learn(steps=50).weights.sum() < learner.weights.sum()
    with np.load(path) as saved:
        arrays = dict(saved) | {"state/run.world.state": 10**9}
    np.savez(path, **arrays)
    with pytest.raises(ValueError, match="has been edited"):
        rt.load_learner(path, "CliffWalking")


def test_a_bonus_before_any_reward_is_not_divergence():
    learner = agents.DynaQPlus().start("BlockingMaze").learn(steps=10)
    assert learner.weights.any()
    assert not learner.diverged
