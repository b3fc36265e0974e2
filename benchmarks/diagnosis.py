"""Diagnoses against real runs, and their speed.

python benchmarks/diagnosis.py speed
python benchmarks/diagnosis.py runs [problems]
python benchmarks/diagnosis.py traces [problems]
python benchmarks/diagnosis.py counterexamples
"""

import contextlib
import io
import sys
from collections import Counter
from functools import partial

import numpy as np
from timing import HEADER, duration, seconds

import rl_triad as rt
from rl_triad.agents import (
    ETD,
    GTD2,
    HTD,
    TD,
    TDC,
    TDRC,
    PredictionAgent,
    Rule,
    TreeBackupTD,
    VTrace,
)
from rl_triad.approximation import Approximator

SEEDS, STEPS, RUNS = 20_000, 5000, 100


class Blend(PredictionAgent):
    """A user's rule: Baird's mixture of TD and the residual gradient."""

    mix: float = 0.3

    def rule(self, parts):
        return BlendRule(parts.weights(), self.mix)


@rt.kernel
class BlendRule(Rule):
    w: Approximator
    mix: float

    def learn(self, t):
        w = self.w
        delta = t.reward + t.next_gamma * w.value(t.next) - w.value(t.now)
        direction = w.gradient(t.now) - self.mix * t.next_gamma * w.gradient(t.next)
        w.step(t.alpha, t.rho * delta * direction)


def random_problem(seed):
    """Of 4 to 8 states and 2 or 3 features. Half of them have episodes."""
    rng = np.random.default_rng(seed)
    states = rng.integers(4, 9)
    P = rng.dirichlet(np.full(states, 0.5), (states, 2))
    target, behavior = rng.dirichlet([1, 1], states), 0.1 + 0.8 * rng.dirichlet([1, 1], states)
    return rt.FiniteMDP.from_arrays(
        P, rng.normal(size=P.shape), terminal=[states - 1] * (seed % 2), start=0,
        features=rng.normal(size=(states, rng.integers(2, 4))), target=target, behavior=behavior,
        gamma=rng.choice([0.5, 0.9, 0.99]), initial=1,
    )  # fmt: skip


def diverged(mdp, agent, alphas):
    agents = {k: agent.replace(alpha=alpha) for k, alpha in enumerate(alphas)}
    results = rt.run(mdp, agents, steps=STEPS, points=1, seeds=RUNS, metrics=["rmsve"], workers=1)
    return [int(flags.sum()) for flags in results.diverged.values()]


def check_limits(mdp, agent, method, share, counts, name):
    alphas = share * method.safe_step_size, 3 * method.almost_sure_step_size
    below, above = diverged(mdp, agent, alphas)
    counts["none diverged below"] += below == 0
    counts["9 in 10 diverged above"] += above >= 0.9 * RUNS
    if below or above < 0.9 * RUNS:
        print(f"miss: {name}: {below} of {RUNS} diverged below, and {above} above", flush=True)


def runs(problems=200):
    """Predictions at a tenth of the mean-square limit; divergence at half of it, and far past."""
    for agent in (TD(), TDC(), TDRC(), Blend()):
        counts, scores = Counter(), []
        for seed in range(problems):
            mdp, name = random_problem(seed), f"{agent} on problem {seed}"
            method = rt.diagnose(mdp, {"": agent})[""]
            counts["stable"] += method.stable
            if method.stable:
                counts["exact limit"] += method.mean_square_step_size is not None
                check_limits(mdp, agent, method, 0.5, counts, name)
            moderate = agent.replace(alpha=min(0.1 * method.safe_step_size, 0.05) or 0.01)
            budget = {"steps": 50, "points": 1}
            results = rt.run(
                mdp, {"": moderate}, seeds=SEEDS, metrics=["rmsve"], workers=1, **budget
            )
            squares = results.curves("rmsve")[""][:, -1] ** 2
            gap = squares.mean() - rt.predict(mdp, moderate, **budget).msve[-1]
            scores.append(gap / squares.std(ddof=1) * SEEDS**0.5)
            if abs(scores[-1]) > 3:
                print(
                    f"miss: {name}: the runs are {scores[-1]:.1f} standard errors off", flush=True
                )
        counts["predictions within 2 errors"] = int((np.abs(scores) < 2).sum())
        counts["within 3"] = int((np.abs(scores) < 3).sum())
        print(f"{agent}, of {problems}: {dict(counts)}", flush=True)


def traces(problems=50):
    """Rules with memory, whose limits are estimates, at the very α that is called safe."""
    for agent in (TD(lam=0.8), TDC(lam=0.5), ETD()):
        counts = Counter()
        for seed in range(problems):
            mdp = random_problem(seed)
            method = rt.diagnose(mdp, {"": agent})[""]
            counts["stable"] += method.stable
            if method.stable:
                warned = " (infinite variance)" * method.rule.has_infinite_variance
                counts["infinite variance"] += bool(warned)
                check_limits(mdp, agent, method, 1, counts, f"{agent} on problem {seed}{warned}")
        print(f"{agent}, of {problems}: {dict(counts)}", flush=True)


def counterexamples():
    for agent in (TD, VTrace, TreeBackupTD, HTD, TDRC, GTD2, ETD):
        print(rt.counterexample(agent) or "", end="\n\n")
    rt.counterexample(TD, on_policy=True)


def speed():
    def every_limit():
        report = rt.diagnose("Baird")
        return report.verdict, [
            (m.safe_step_size, m.almost_sure_step_size) for m in report.values()
        ]

    def mean_square(agent):
        X = np.random.default_rng(0).normal(size=(200, 30))
        policies = {"target": (0.4, 0.2, 0.2, 0.2), "behavior": [0.25] * 4}
        report = rt.diagnose("RandomMDP(states=200)", {"": agent}, features=X, **policies)
        assert report[""].mean_square_step_size

    rows = {
        "Baird's report": lambda: rt.diagnose("Baird").verdict,
        "the same, with the limits that it leaves out": every_limit,
        "a counterexample for TD": partial(rt.counterexample, TD),
        "a counterexample for TDRC": partial(rt.counterexample, TDRC),
        "no counterexample for GTD2": partial(rt.counterexample, GTD2),
        "mean-square limit of TD, 200 states, 30 weights": partial(mean_square, TD),
        "the same of TDC, which has 60": partial(mean_square, TDC),
    }
    print(HEADER)
    for title, work in rows.items():
        with contextlib.redirect_stderr(io.StringIO()):
            duration(title, *seconds(work, rounds=1))


if __name__ == "__main__":
    sections = {work.__name__: work for work in (speed, runs, traces, counterexamples)}
    if not sys.argv[1:] or sys.argv[1] not in sections:
        sys.exit(__doc__)
    sections[sys.argv[1]](*map(int, sys.argv[2:]))
