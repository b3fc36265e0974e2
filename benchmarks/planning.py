"""Time `solve` beside the better of QuantEcon and mdpsolver, and print Markdown tables.

    pip install ".[benchmark]" && python benchmarks/planning.py [WORD ...]

Words pick the rows whose titles hold them. Everyone solves to an error of 1e-6 from a model that
is already in their own form, with compiled code loaded. Each peer tries several methods, and the
fastest with the right answer counts. A try is stopped at a time limit, so it runs in a forked
process, and so do we. Where no try finishes, the ratio is a lower bound.
"""

import multiprocessing
import signal
import statistics
import sys
import time
from functools import partial

import mdpsolver
import numpy as np
from baselines import models
from quantecon.markov import DiscreteDP
from scipy import sparse
from timing import HEADER, duration, ratio_text, seconds, time_text

import rl_triad as rt
from rl_triad.approximation import Aggregation
from rl_triad.problems import as_mdp

TOL = 1e-6
LIMIT = 1.0
"""Seconds for a try."""
OBJECTIVES = {"γ = 0.99": 0.99, "γ = 0.9999": 0.9999, "average reward": None}

KINDS = {
    "forest, 50,000 ages": partial(models.forest, 50_000),
    "inventory, 1,000 levels × 30 orders": partial(models.inventory, 1000),
    "two queues, 100²": partial(models.tandem, 100),
    "slowly mixing graph, 20,000 × 3": partial(models.graph, 20_000, 3, [0.98, 0.01, 0.01]),
    "river, 2,000 states": partial(models.river, 2000),
    "random, 10,000 × 10 × 10": partial(models.graph, 10_000, 10, [0.1] * 10),
    "car rental": partial(as_mdp, "CarRental"),
    "savings, 7,000 × 21": partial(models.savings, 1000),
    "engine replacement, 20,000": partial(models.replacement, 20_000),
    "service rates, 2,000 × 6": partial(models.admission, 2000),
    "three queues, 20³": partial(models.tandem, 20, 3, 0.2),
    "torus, 100²": partial(models.torus, 100),
}
OTHER_KINDS = {
    "job search, 200 wages × 10 regions": partial(models.job_search, 200),
    "reservoir, 400 levels × 12 months": partial(models.reservoir, 400),
    "linked clusters, 20,000 × 4": partial(models.clusters, 20_000),
    "dense, 300 × 10": partial(models.dense, 300),
}
GRIDS = {
    "300×300 grid, goal in the corner": partial(models.grid, 300, -1),
    "300×300 grid, goal in the middle": partial(models.grid, 300, 150),
    "5×5 grid": partial(as_mdp, "JumpGrid"),
}


class Peers:
    def __init__(self, mdp):
        self.mdp = mdp
        shape = mdp.allowed.size, mdp.states
        self.P = sparse.csr_matrix((mdp.probability, (mdp.row, mdp.next_state)), shape)
        pairs = np.flatnonzero(mdp.allowed)
        self.pairs = mdp.mean_reward.ravel()[pairs], self.P[pairs], *np.divmod(pairs, mdp.actions)
        rows = [
            pairs[span]
            for span in np.split(np.arange(len(pairs)), np.cumsum(mdp.allowed.sum(1))[:-1])
        ]
        chances, columns, ends = (
            self.P.data.tolist(),
            self.P.indices.tolist(),
            self.P.indptr.tolist(),
        )
        self.lists = {
            "rewards": [mdp.mean_reward.ravel()[row].tolist() for row in rows],
            "tranMatProbs": [[chances[ends[k] : ends[k + 1]] for k in row] for row in rows],
            "tranMatColumns": [[columns[ends[k] : ends[k + 1]] for k in row] for row in rows],
        }

    def tries(self, gamma):
        """By name, a function that sets up and returns the work, which returns values."""
        found = {}
        if gamma:
            R, Q, *pairs = self.pairs
            model = DiscreteDP(R, Q, gamma, *pairs)
            model.solve("mpi", max_iter=1)  # It compiles too.
            solve = partial(model.solve, epsilon=2 * TOL, max_iter=10**6)
            for k in (20, 5, 100):
                found[f"QuantEcon, MPI({k})"] = lambda k=k: lambda: solve("mpi", k=k).v
            found["QuantEcon, PI"] = lambda: lambda: solve("pi").v
        for name, options in {
            "MPI": {"parallel": False},
            "parallel MPI": {"parallel": True},
            "MPI(10)": {"parallel": False, "parIterLim": 10},
            "PI": {"algorithm": "pi", "parallel": False},
            "Gauss-Seidel MPI": {"update": "gs", "parallel": False},
        }.items():
            if gamma or "update" not in options:
                found[f"mdpsolver, {name}"] = partial(self.mdpsolver, gamma, options)
        return dict(sorted(found.items(), key=lambda item: item[0] != "QuantEcon, PI"))

    def mdpsolver(self, gamma, options):
        model = mdpsolver.model()
        model.mdp(discount=gamma or 0.99, **self.lists)
        criterion = "discounted" if gamma else "average"

        def work():
            model.solve(tolerance=2 * TOL, criterion=criterion, makeFinalCheck=False, **options)
            return model.getValueVector()

        return work

    def is_right(self, v, solution):
        """With ten times the error allowed, so that no peer loses by rounding."""
        if solution.gain is None:
            return np.abs(v - solution.v).max() <= 10 * TOL
        q = self.mdp.mean_reward + (self.P @ v).reshape(self.mdp.allowed.shape)
        gain = np.where(self.mdp.allowed, q, -np.inf).max(1) - v
        return np.abs(gain - solution.gain).max() <= 10 * TOL


def attempt(prepare, limit):
    """The best time of a few and the values, or None if it runs past the limit."""

    def child():
        times = []
        while len(times) < 20 and sum(times) < 0.2:
            work = prepare()
            signal.setitimer(signal.ITIMER_REAL, limit)
            began = time.perf_counter()
            v = work()
            times.append(time.perf_counter() - began)
            signal.setitimer(signal.ITIMER_REAL, 0)
        sender.send((min(times), np.array(v)))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        return None
    finally:
        process.join()


def race(title, peers, gamma, limit):
    objective = {"gamma": gamma} if gamma else {"objective": "average"}
    solve = partial(rt.solve, peers.mdp, tol=TOL, **objective)
    solution = solve()
    ours, _ = attempt(lambda: lambda: solve().actions, 60.0)
    best, winner = limit, ""
    for name, prepare in peers.tries(gamma).items():
        found = attempt(prepare, min(limit, 1.2 * best + 0.02))
        if found and found[0] < best and peers.is_right(found[1], solution):
            best, winner = found[0], name
    over = "" if winner else "over "
    cells = (
        time_text(ours),
        winner or "neither",
        over + time_text(best),
        over + ratio_text(best / ours),
    )
    print(f"| {' | '.join([title, *cells])} |", flush=True)
    return best / ours


def table(heading, kinds, objectives, limit=LIMIT):
    titles = {(kind, name): f"{kind}; {name}" for kind in kinds for name in objectives}
    titles = {key: title for key, title in titles.items() if is_wanted(title)}
    if not titles:
        return
    print(f"\n### {heading}\n\n{HEADER}")
    ratios = []
    for kind in dict.fromkeys(kind for kind, _ in titles):
        peers = Peers(kinds[kind]())
        ratios += [
            race(titles[kind, name], peers, OBJECTIVES[name], limit)
            for name in objectives
            if (kind, name) in titles
        ]
    print(f"| Geometric mean | | | | {ratio_text(statistics.geometric_mean(ratios))} |")


def alone():
    def outcomes(cell, action):
        for chance, turn in ((0.8, 0), (0.1, 1), (0.1, 3)):
            down, right = ((-1, 0), (0, 1), (1, 0), (0, -1))[(action + turn) % 4]
            yield chance, ((cell[0] + down) % 289, (cell[1] + right) % 289), -1.0

    print(f"\n### With no peer\n\n{HEADER}")
    search = partial(rt.FiniteMDP.from_function, (0, 0), range(4), outcomes)
    duration("`from_function`, a million outcomes", *seconds(search, rounds=1))
    for where, goal in (("corner", -1), ("middle", 500)):
        solve = partial(rt.solve, models.grid(1000, goal), 0.99)
        duration(f"`solve`, 1000×1000 grid, goal in the {where}", *seconds(solve, rounds=1))
    mdp, features = as_mdp("RandomMDP(states=100000)"), Aggregation(500)
    large = partial(rt.diagnose, mdp, features=features, target=(0.7, 0.1, 0.1, 0.1))
    (taken,) = seconds(lambda: large(behavior=[0.25] * 4).verdict, rounds=1)
    duration("`diagnose`, 100,000 states, 500 features", taken)
    duration("`diagnose`, Baird", *seconds(lambda: rt.diagnose("Baird").verdict))


def is_wanted(title):
    return any(word in title for word in sys.argv[1:] or [""])


if __name__ == "__main__":
    table("Kinds that `auto` was tuned on", KINDS, OBJECTIVES)
    table("Other kinds", OTHER_KINDS, OBJECTIVES)
    table("Grids", GRIDS, ["γ = 0.99"], limit=3.0)
    if is_wanted("alone"):
        alone()
