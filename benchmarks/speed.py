"""Time rl_triad beside its peers, in one run, and print a Markdown table.

    pip install ".[benchmark]" && python benchmarks/speed.py [SECTION ...]

Each figure is the best of three after a first call, which compiles. A peer that is not installed is
left out.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import gymnasium as gym
import numpy as np
from baselines import by_hand

import rl_triad as rt
from rl_triad import agents
from rl_triad.approximation import Aggregation, Tiles
from rl_triad.mdp import maze
from rl_triad.planning.options import doorway_options, primitive_options
from rl_triad.problems import as_mdp

CORES = len(os.sched_getaffinity(0))
ROOT = Path(__file__).parents[1]


def seconds(work, repeats=3):
    """The best time, and what the work returned."""
    result, times = work(), []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


def rate(work, repeats=3):
    time_taken, steps = seconds(work, repeats)
    return steps / time_taken


def running(problem, agent, **budget):
    def work():
        results = rt.run(problem, agent, progress=False, **budget)
        results.curves()
        return sum(steps.sum() for steps in results.steps.values())

    return work


def plain(agent, env, steps=50_000, cores=CORES):
    """A loop in Python uses one core, so it is credited with running on all of them at once."""
    return cores * rate(lambda: by_hand.interact(agent, gym.make(env), steps), 2)


def jax_rate(name):
    if find_spec("jax"):
        from baselines import jax_loops

        return rate(getattr(jax_loops, name)())
    return None


def speeds(work, ours, peer, theirs):
    if theirs:
        print(
            f"| {work} | {_amount(ours)}/s | {peer} | {_amount(theirs)}/s | "
            f"{_ratio(ours / theirs)} |",
            flush=True,
        )


def times(work, ours, peer="", theirs=None):
    versus = f"{_time(theirs)} | {_ratio(theirs / ours)}" if theirs else "|"
    print(f"| {work} | {_time(ours)} | {peer} | {versus} |", flush=True)


def _amount(value):
    size, unit = (1e6, "M") if value >= 1e6 else (1e3, "k")
    return f"{float(f'{value / size:.3g}'):,g}{unit}"


def _time(value):
    size, unit = (1, "s") if value >= 0.1 else (1e-3, "ms") if value >= 1e-3 else (1e-6, "µs")
    return f"{value / size:.3g} {unit}"


def _ratio(value):
    return f"{float(f'{value:.2g}'):,g}×"


def learning():
    work = "Q-learning, cliff, 1,000 seeds × 10,000 steps"
    agent = agents.QLearning(alpha=0.5)
    ours, theirs = (
        rate(running("CliffWalking", agent, steps=10_000, seeds=1000, points=100), 10),
        jax_rate("cliff_q_learning"),
    )
    speeds(work, ours, "JAX", theirs)
    speeds(work, ours, "Gymnasium and NumPy", plain(by_hand.QLearning(4), "CliffWalking-v1"))
    every = rate(running("CliffWalking", agent, episodes=500, seeds=1000), 10)
    speeds("The same, recording each of 500 episodes", every, "JAX, every 100 steps", theirs)

    sarsa = agents.Sarsa(alpha=0.5 / 8, lam=0.9, epsilon=0)
    ours = rate(running("MountainCar", sarsa, steps=20_000, seeds=100))
    speeds("Sarsa(0.9), mountain car, 1,944 weights", ours, "JAX", jax_rate("mountain_car_sarsa"))
    large = rate(
        running(
            "MountainCar", sarsa.replace(features=Tiles(size=10**6)), steps=2 * 10**6, seeds=CORES
        )
    )
    speeds("The same, hashed into 3 million weights", large, "ours with 1,944", ours)

    sweep = rt.sweep(agents.TDC, alpha=rt.powers(2, -14, -7), eta=rt.powers(2, -4, 3))
    ours = rate(running("Baird", sweep, steps=50_000, seeds=20, points=500, metrics="rmsve"))
    speeds("TDC, Baird, 64 settings", ours, "JAX", jax_rate("baird_tdc"))
    one = rate(
        running(
            "Baird",
            agents.TDC(alpha=0.005, eta=10),
            steps=50_000,
            seeds=200,
            points=500,
            metrics="rmsve",
        )
    )
    speeds("TDC, Baird, one setting", one, "JAX", jax_rate("baird_tdc"))


def networks():
    dqn = agents.DQN(
        alpha=0.001, epsilon=0.1, double=False, n=1, capacity=10_000, warmup=32, target_period=500
    )
    work, ours = (
        "DQN, CartPole, 2×64, batch 32",
        rate(running("CartPole", dqn, steps=30_000, seeds=CORES)),
    )
    speeds(work, ours, "JAX", jax_rate("cart_pole_dqn"))
    if find_spec("stable_baselines3"):
        import stable_baselines3
        import torch

        torch.set_num_threads(1)
        peer = stable_baselines3.DQN("MlpPolicy", "CartPole-v1", train_freq=1, learning_starts=32)
        theirs = rate(lambda: peer.learn(2000) and 2000, 2)
        speeds(work, ours, "Stable-Baselines3", CORES * theirs)
        ours = rate(lambda: dqn.start("CartPole-v1").learn(steps=20_000) and 20_000)
        speeds("The same on Gymnasium's CartPole-v1, one core", ours, "Stable-Baselines3", theirs)


def families():
    options = [
        o.on(as_mdp("FourRooms"))
        for o in primitive_options("FourRooms") + doorway_options("FourRooms")
    ]
    rows = [
        ("MonteCarlo", "FrozenLake-v1", by_hand.MonteCarlo(4)),
        ("NStepSarsa", "CliffWalking-v1", by_hand.NStepSarsa(4)),
        ("DoubleQLearning", "Taxi-v4", by_hand.DoubleQLearning(6)),
        ("DynaQ", "CliffWalking-v1", by_hand.DynaQ(4)),
        ("SMDPQLearning", "rl_triad/FourRooms-v0", by_hand.SMDPQLearning(options)),
        ("ActorCritic(lam=0)", "CliffWalking-v1", by_hand.ActorCritic(4)),
        ("DifferentialQLearning", "rl_triad/AccessControl-v0", by_hand.DifferentialQLearning(2)),
    ]
    for agent, env, peer in rows:
        ours = rate(running(env, agent, steps=200_000, seeds=100))
        speeds(
            f"{agent}, {env.removeprefix('rl_triad/')}",
            ours,
            "Gymnasium and NumPy",
            plain(peer, env),
        )


def interfaces():
    def stepping(env, actions):
        def work():
            env.reset(seed=0)
            for action in actions:
                if True in env.step(action)[2:4]:
                    env.reset()
            return len(actions)

        return rate(work)

    def stepping_many(envs):
        envs.reset()
        actions = np.random.default_rng(0).integers(3, size=(500, 1024))
        return rate(lambda: sum(len(envs.step(row)[1]) for row in actions))

    actions = np.random.default_rng(0).integers(2, size=50_000).tolist()
    for name, theirs in (
        ("CliffWalking", "v1"),
        ("MountainCar", "v0"),
        ("CartPole", "v1"),
        ("Acrobot", "v1"),
    ):
        ours = stepping(gym.make(f"rl_triad/{name}-v0"), actions)
        speeds(
            f"`make`, {name}", ours, "Gymnasium", stepping(gym.make(f"{name}-{theirs}"), actions)
        )
    if find_spec("envpool"):
        import envpool

        for name in ("CliffWalking", "MountainCar"):
            theirs = stepping_many(envpool.make_gymnasium(f"{name}-v0", num_envs=1024))
            speeds(
                f"`make_vec`, {name}, 1,024 copies",
                stepping_many(gym.make_vec(f"rl_triad/{name}-v0", 1024)),
                "EnvPool",
                theirs,
            )

    def driving(learner, observation):
        def work():
            for _ in range(50_000):
                learner.update(
                    observation, learner.act(observation), -1.0, observation, False, False
                )

        return seconds(work)[0] / 50_000

    car, sarsa = np.float32([-0.5, 0]), agents.Sarsa(alpha=0.5 / 8, lam=0.9, epsilon=0)
    times(
        "`act` and `update`, table",
        driving(agents.QLearning().start("CliffWalking"), 36),
        "NumPy",
        driving(by_hand.QLearning(4), 36),
    )
    times(
        "`act` and `update`, tiles and traces",
        driving(sarsa.start("MountainCar"), car),
        "NumPy",
        driving(by_hand.TiledSarsa(), car),
    )
    for agent, env, peer in (
        (agents.QLearning(), "Blackjack-v1", by_hand.QLearning(2)),
        (sarsa, "MountainCar-v0", by_hand.TiledSarsa()),
    ):
        ours = rate(lambda agent=agent, env=env: agent.start(env).learn(steps=50_000) and 50_000)
        speeds(f"`learn` on Gymnasium's {env}, one core", ours, "NumPy", plain(peer, env, cores=1))


def studies():
    many = {"steps": 100, "seeds": 100_000, "points": 10}
    times(
        "A run of 100 steps, among 100,000",
        seconds(running("Howard", "Sarsa", **many))[0] / 100_000,
    )
    sweep = "Sarsa(alpha=powers(1.005, -999, 0))"
    times(
        "A setting, among 1,000 of one short run each",
        seconds(running("Howard", sweep, steps=100, seeds=1))[0] / 1000,
    )
    with tempfile.TemporaryDirectory() as folder:
        rt.run("Howard", "Sarsa(alpha=powers(1.05, -99, 0))", steps=200, seeds=1000, out=folder)
        times(
            "Load and summarise 100,000 runs of 200 points",
            seconds(lambda: rt.load(folder).summary())[0],
        )
    for size, steps in (("Long", 5 * 10**6), ("Short", 100)):
        every, one = (
            seconds(running("CliffWalking", "Sarsa", steps=steps, seeds=20, workers=n), 5)[0]
            for n in (CORES, 1)
        )
        times(f"{size} runs, on {CORES} cores", every, "ours on one", one)

    def collision():
        with tempfile.TemporaryDirectory() as folder:
            rt.run_study(ROOT / "benchmarks/studies/collision.toml", out=folder, progress=False)

    times("Collision, 456 settings × 50 seeds × 20,000 steps, stored", seconds(collision)[0])


def planning():
    def grid(side, goal):
        cells = np.full((side, side), ".")
        cells[0, 0], cells[goal, goal] = "S", "G"
        return maze(["".join(row) for row in cells], slip=0.2, step_reward=-1, gamma=0.99)

    models = {
        f"{side}×{side} grid, goal in the {where}": (
            lambda s=side, g=goal: grid(s, s // 2 if g else -1),
            20,
        )
        for side, (where, goal) in itertools.product((300, 1000), (("corner", 0), ("middle", 1)))
    }
    models["random, 20,000 × 10 × 10"] = (
        lambda: as_mdp("RandomMDP(states=20000, actions=10, successors=10)"),
        10,
    )
    for name, (make, sweeps) in models.items():
        mdp = make()
        ours, solution = seconds(lambda mdp=mdp: rt.solve(mdp, tol=1e-6))
        if find_spec("quantecon"):
            theirs, v = _quantecon(mdp, sweeps)
            assert np.abs(v - solution.v).max() < 2e-6
            times(f"`solve`, {name}", ours, "QuantEcon", theirs)
    mdp = as_mdp("RandomMDP(states=100000)")
    policies = {"target": (0.7, 0.1, 0.1, 0.1), "behavior": [0.25] * 4}
    times(
        "`diagnose`, 100,000 states, 500 features",
        seconds(lambda: rt.diagnose(mdp, features=Aggregation(500), **policies).verdict, 1)[0],
    )


def _quantecon(mdp, sweeps):
    """Its fastest method: modified policy iteration on sparse matrices."""
    from quantecon.markov import DiscreteDP
    from scipy import sparse

    Q = sparse.csr_matrix(
        (mdp.probability, (mdp.row, mdp.next_state)), (mdp.allowed.size, mdp.states)
    )
    pairs = np.divmod(np.arange(mdp.allowed.size), mdp.actions)
    model = DiscreteDP(mdp.mean_reward.flatten(), Q, mdp.gamma, *pairs)
    model.solve("mpi", max_iter=1)
    began = time.perf_counter()
    v = model.solve("mpi", epsilon=2e-6, k=sweeps, max_iter=10_000).v
    once = time.perf_counter() - began
    return once if once > 5 else seconds(
        lambda: model.solve("mpi", epsilon=2e-6, k=sweeps, max_iter=10_000)
    )[0], v


def commands():
    with tempfile.TemporaryDirectory() as folder:

        def command(*words):
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            began = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "rl_triad", *words],
                cwd=folder,
                env=environment,
                check=True,
                capture_output=True,
            )
            return time.perf_counter() - began

        cliff = [
            "run",
            "CliffWalking",
            "-a",
            "Sarsa(alpha=0.5)",
            "-a",
            "QLearning(alpha=0.5)",
            "--episodes",
            "500",
            "--seeds",
            "1000",
            "--plot",
            "a.png",
        ]
        times("`rl-triad --help`", min(command("--help") for _ in range(5)))
        times("The README's command, compiling", command(*cliff))
        times("The README's command again", min(command(*cliff) for _ in range(3)))
        command("reproduce", "--all")
        times("`rl-triad reproduce --all`, once compiled", command("reproduce", "--all"))


SECTIONS = {
    s.__name__: s for s in (learning, families, networks, interfaces, studies, planning, commands)
}

if __name__ == "__main__":
    print("| Work | rl_triad | Peer | Its figure | Ratio |\n|---|--:|---|--:|--:|")
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
