"""Time rl_triad beside its peers, in one run, and print Markdown tables.

    pip install ".[benchmark]" && python benchmarks/speed.py [SECTION ...]

A peer that is not installed is left out. `planning.py` times the solvers.
"""

import itertools
import os
import shlex
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import gymnasium as gym
import numpy as np
from baselines import by_hand, own_agents
from timing import CORES, HEADER, duration, race, seconds

import rl_triad as rt
from rl_triad import agents
from rl_triad.approximation import Tiles
from rl_triad.planning.options import doorway_options, primitive_options
from rl_triad.problems import as_mdp

ROOT = Path(__file__).parents[1]
BY_HAND = "Gymnasium and NumPy"
LIBRARIES = (
    "import gc; gc.disable(); import cyclopts, gymnasium, numba, pydantic.main, scipy.special; "
    "from matplotlib.figure import Figure; Figure().subplots().figure.savefig('bare.png'); "
    "gc.freeze()"
)
CAR_SARSA = agents.Sarsa(alpha=0.5 / 8, lam=0.9, epsilon=0)


def running(problem, agent, **budget):
    def work():
        results = rt.run(problem, agent, progress=False, **budget)
        results.curves()
        return sum(steps.sum() for steps in results.steps.values())

    return work


def learning_alone(agent, env, steps):
    return lambda: agent.start(env).learn(steps=steps) and steps


def plain(agent, env, cores=CORES, steps=30_000):
    """A loop in Python uses one core, so it is credited with running on all of them at once."""
    env = gym.make(env) if isinstance(env, str) else env
    return lambda: cores * by_hand.interact(agent, env, steps)


def replaying(agent, env, steps=10_000):
    """The very steps that the agent takes, with no agent."""
    actions = []
    noting = gym.wrappers.TransformAction(env, lambda a: actions.append(a) or a, env.action_space)
    agent.start(noting).learn(steps=steps)

    def work():
        env.reset(seed=0)
        for action in actions:
            if True in env.step(action)[2:4]:
                env.reset()
        return steps

    return work


def in_jax(name):
    if not find_spec("jax"):
        return None
    from baselines import jax_loops

    return getattr(jax_loops, name)()


def learning():
    averaging = agents.QLearning(alpha=agents.Decay(1, 1, "visit"))
    budget = {"steps": 1000, "seeds": 2000, "metrics": "reward,optimal_action"}
    peers = {"NumPy over seeds": lambda: CORES * by_hand.bandit_testbed(2000 // CORES)}
    race(
        "The bandit testbed, 2,000 seeds × 1,000 steps",
        running("Bandit", averaging, **budget),
        peers,
        15,
    )

    cliff = partial(running, "CliffWalking", agents.QLearning(alpha=0.5), seeds=1000)
    jax = in_jax("cliff_q_learning")
    peers = {"JAX": jax, BY_HAND: plain(by_hand.QLearning(4), "CliffWalking-v1")}
    race(
        "Q-learning, cliff, 1,000 seeds × 10,000 steps", cliff(steps=10_000, points=100), peers, 15
    )
    race("The same, recording each of 500 episodes", cliff(episodes=500), {"JAX": jax}, 15)

    small = running("MountainCar", CAR_SARSA, steps=20_000, seeds=100)
    race("Sarsa(0.9), mountain car, 1,944 weights", small, {"JAX": in_jax("mountain_car_sarsa")}, 9)
    hashed = CAR_SARSA.replace(features=Tiles(size=10**6))
    large = running("MountainCar", hashed, steps=10**7, seeds=CORES)
    race("The same, hashed into 3 million weights", large, {"ours with 1,944": small})

    baird = partial(running, "Baird", steps=50_000, points=500, metrics="rmsve")
    sweep = rt.sweep(agents.TDC, alpha=rt.powers(2, -14, -7), eta=rt.powers(2, -4, 3))
    peers = {"JAX": in_jax("baird_tdc_sweep")}
    race("TDC, Baird, 64 settings × 50 seeds", baird(sweep, seeds=50), peers, 9)
    peers = {"JAX": in_jax("baird_tdc")}
    race("TDC, Baird, one setting", baird(agents.TDC(alpha=0.005, eta=10), seeds=200), peers, 9)


def networks():
    dqn = agents.DQN(
        alpha=0.001, epsilon=0.1, double=False, n=1, capacity=10_000, warmup=32, target_period=500
    )
    baselines = _stable_baselines()
    peers = {"JAX": in_jax("cart_pole_dqn")}
    peers["Stable-Baselines3"] = baselines and (lambda: CORES * baselines())
    ours = running("CartPole", dqn, steps=30_000, seeds=CORES)
    race("DQN, CartPole, 2×64, batch 32", ours, peers, 5)
    ours = learning_alone(dqn, "CartPole-v1", 20_000)
    race("The same on Gymnasium's CartPole-v1, one core", ours, {"Stable-Baselines3": baselines})


def _stable_baselines():
    if not find_spec("stable_baselines3"):
        return None
    import stable_baselines3
    import torch

    torch.set_num_threads(1)
    peer = stable_baselines3.DQN("MlpPolicy", "CartPole-v1", train_freq=1, learning_starts=32)
    return lambda: peer.learn(1000) and 1000


def families():
    rooms = as_mdp("FourRooms")
    options = [option.on(rooms) for option in primitive_options(rooms) + doorway_options(rooms)]
    for agent, env, peer in (
        ("MonteCarlo", "FrozenLake-v1", by_hand.MonteCarlo(4)),
        ("NStepSarsa", "CliffWalking-v1", by_hand.NStepSarsa(4)),
        ("DoubleQLearning", "Taxi-v4", by_hand.DoubleQLearning(6)),
        ("DynaQ", "CliffWalking-v1", by_hand.DynaQ(4)),
        ("SMDPQLearning", "rl_triad/FourRooms-v0", by_hand.SMDPQLearning(options)),
        ("ActorCritic(lam=0)", "CliffWalking-v1", by_hand.ActorCritic(4)),
        ("DifferentialQLearning", "rl_triad/AccessControl-v0", by_hand.DifferentialQLearning(2)),
    ):
        ours = running(env, agent, steps=200_000, seeds=100)
        race(f"{agent}, {env.removeprefix('rl_triad/')}", ours, {BY_HAND: plain(peer, env)})
    for states, actions in ((100, 50), (200_000, 5)):
        mdp = as_mdp(f"RandomMDP(states={states}, actions={actions})")
        ours = running(mdp, "QLearning", steps=2 * 10**6, seeds=CORES)
        peer = plain(by_hand.QLearning(actions), rt.make_env(mdp))
        race(f"QLearning, {states:,} random states, {actions} actions", ours, {BY_HAND: peer})


def interfaces():
    def stepping(name):
        env, actions = gym.make(name), np.random.default_rng(0).integers(2, size=20_000).tolist()

        def work():
            env.reset(seed=0)
            for action in actions:
                if True in env.step(action)[2:4]:
                    env.reset()
            return len(actions)

        return work

    def stepping_many(envs):
        envs.reset()
        actions = np.random.default_rng(0).integers(3, size=(500, 1024))
        return lambda: sum(len(envs.step(row)[1]) for row in actions)

    def driving(learner, observation):
        def work():
            for _ in range(10_000):
                action = learner.act(observation)
                learner.update(observation, action, -1.0, observation, False, False)

        return work

    for theirs in ("CliffWalking-v1", "MountainCar-v0", "CartPole-v1", "Acrobot-v1"):
        name = theirs[:-3]
        race(f"`make`, {name}", stepping(f"rl_triad/{name}-v0"), {"Gymnasium": stepping(theirs)})
    for name in ("CliffWalking", "MountainCar") if find_spec("envpool") else ():
        import envpool

        ours = stepping_many(gym.make_vec(f"rl_triad/{name}-v0", 1024))
        theirs = stepping_many(envpool.make_gymnasium(f"{name}-v0", num_envs=1024))
        race(f"`make_vec`, {name}, 1,024 copies", ours, {"EnvPool": theirs})
    car = np.float32([-0.5, 0])
    for title, learner, peer, observation in (
        ("a table", agents.QLearning().start("CliffWalking"), by_hand.QLearning(4), 36),
        ("tiles and traces", CAR_SARSA.start("MountainCar"), by_hand.TiledSarsa(), car),
    ):
        ours, theirs = seconds(driving(learner, observation), driving(peer, observation), rounds=9)
        duration(f"`act` and `update`, {title}", ours / 10_000, "NumPy", theirs / 10_000)
    lake = gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), lambda reward: 2 * reward)
    table = agents.QLearning(alpha=0.5, gamma=0.99)
    for title, env, agent, peer in (
        ("Blackjack-v1", gym.make("Blackjack-v1"), table, by_hand.QLearning(2)),
        ("FrozenLake-v1, wrapped", lake, table, by_hand.QLearning(4)),
        ("MountainCar-v0", gym.make("MountainCar-v0"), CAR_SARSA, by_hand.TiledSarsa()),
    ):
        peers = {
            "NumPy": plain(peer, env, 1, 10_000),
            "the environment alone": replaying(agent, env),
        }
        race(f"`learn` on {title}, one core", learning_alone(agent, env, 10_000), peers, 9)


def yours():
    def sweep(agent, problem, lam):
        settings = rt.sweep(agent, alpha=rt.powers(2, -22, -7), lam=lam)
        return running(problem, settings, steps=500_000, seeds=20, points=100, metrics="rmsve")

    for problem, lam in itertools.product(("Baird", "RandomWalk(states=99)"), (0.0, 0.8)):
        own, built_in = (sweep(agent, problem, lam) for agent in (own_agents.OwnTD, agents.TD))
        race(
            f"A user's copy of TD({lam:g}), 16 step sizes, {problem}", own, {"our TD": built_in}, 5
        )
    cases = [
        ("Q-learning", own_agents.PlainQ, name, 100_000) for name in ("FrozenLake-v1", "Taxi-v4")
    ]
    if find_spec("torch"):
        (torch_dqn,) = agents.parse(f"{ROOT}/agents/torch_dqn.py:TorchDQN")
        cases.append(("PyTorch DQN", torch_dqn.source, "CartPole-v1", 4000))
    for title, agent, name, steps in cases:
        bare = partial(own_agents.bare_loop, agent, gym.make(name), steps)
        ours = running(name, agent, steps=steps, seeds=1, workers=1)
        race(f"A plain {title} under `rt.run`, {name}, one core", ours, {"a bare loop": bare}, 5)


def studies():
    (taken,) = seconds(running("Howard", "Sarsa", steps=100, seeds=100_000, points=10))
    duration("A run of 100 steps, among 100,000", taken / 100_000)
    (taken,) = seconds(running("Howard", "Sarsa(alpha=powers(1.005, -999, 0))", steps=100, seeds=1))
    duration("A setting, among 1,000 of one such run each", taken / 1000)
    for size, steps in (("Long", 5 * 10**6), ("Short", 100)):
        work = partial(running, "CliffWalking", "Sarsa", steps=steps, seeds=20)
        every, one = seconds(work(workers=CORES), work(workers=1), rounds=7)
        duration(f"{size} runs, on {CORES} cores", every, "ours on one", one)

    def collision():
        with tempfile.TemporaryDirectory() as folder:
            rt.run_study(ROOT / "benchmarks/studies/collision.toml", out=folder, progress=False)

    duration("Collision, 456 settings × 50 seeds × 20,000 steps, stored", *seconds(collision))
    with tempfile.TemporaryDirectory() as folder:
        rt.run("Howard", "Sarsa(alpha=powers(1.05, -99, 0))", steps=200, seeds=1000, out=folder)
        (taken,) = seconds(lambda: rt.load(folder).summary())
        duration("Load and summarise 100,000 runs of 200 points", taken)
        results = rt.run("CliffWalking", ["Sarsa", "QLearning"], episodes=500, seeds=1000)
        path = Path(folder) / "curves.png"
        ours, theirs = seconds(
            lambda: results.plot(path=path), lambda: by_hand.plot(results.curves(), path)
        )
        duration("Plot 2,000 runs of 500 points", ours, "bare Matplotlib", theirs)
        if find_spec("pandas"):
            path = Path(folder) / "runs.csv"
            other = path.with_stem("pandas")
            works = lambda: results.to_csv(path), lambda: results.to_pandas().to_csv(other)
            ours, theirs = seconds(*works, rounds=1)
            duration("Export them, a million rows", ours, "pandas", theirs)


def commands():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    first = readme.partition("/bin/rl-triad ")[2].splitlines()[0]
    with tempfile.TemporaryDirectory() as folder:

        def command(words):
            began = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "rl_triad", *shlex.split(words)],
                cwd=folder,
                env=os.environ | {"NUMBA_CACHE_DIR": folder},
                check=True,
                capture_output=True,
            )
            return time.perf_counter() - began

        duration("`rl-triad --help`", min(command("--help") for _ in range(5)))
        duration("The README's command, compiling", command(first))
        bare = partial(subprocess.run, [sys.executable, "-c", LIBRARIES], cwd=folder, check=True)
        ours, theirs = seconds(partial(command, first), bare, rounds=5)
        duration("The README's command again", ours, "its libraries and an empty figure", theirs)
        duration("`rl-triad reproduce --all`, compiling", command("reproduce --all"))
        duration("`rl-triad reproduce --all` again", command("reproduce --all"))


SECTIONS = learning, families, networks, interfaces, yours, studies, commands

if __name__ == "__main__":
    for section in SECTIONS:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n## {section.__name__.title()}\n\n{HEADER}")
            section()
