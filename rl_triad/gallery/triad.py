"""The deadly triad."""

import itertools

import numpy as np

from rl_triad.agents import (
    DQN,
    ETD,
    GTD2,
    HTD,
    LSTD,
    TD,
    TDC,
    TDRC,
    GradientMonteCarlo,
    ProximalGTD2,
    ResidualGradient,
    Sarsa,
    TreeBackupTD,
    VTrace,
    sweep,
)
from rl_triad.diagnosis.api import diagnose
from rl_triad.gallery.entry import long
from rl_triad.gallery.exhibit import BOOK, EXACT, INDEPENDENT, TUTORIAL, Exhibit, mean
from rl_triad.runner import run
from rl_triad.settings.notation import powers


def baird(exhibit: Exhibit, gamma: float = 0.99, steps: int = 1000) -> None:
    """Do Baird's weights run away even with no sampling noise, and what stops them?"""
    agents = {
        "TD": (TD(alpha=0.01), 335.0012),
        "TDC": (TDC(alpha=0.005, eta=10), -2.338),
        "Emphatic TD": (ETD(alpha=0.03), -44 / 13),
    }
    x = np.unique(np.linspace(0, steps, 201).astype(int))
    for ax, (name, (agent, last)) in zip(
        exhibit.panels("abc", (13, 4.2)), agents.items(), strict=True
    ):
        learner = agent.replace(expected=True, gamma=gamma).start("Baird")
        w = np.array([learner.learn(steps=n).weights for n in np.diff(x, prepend=0)])
        series = {"w₁ to w₆": w[:, 0], "w₇": w[:, 6], "w₈": w[:, 7]}
        exhibit.label(ax, name, f"expected updates, α = {agent.alpha}", "Sweeps", "Weight")
        exhibit.lines(ax, x, series)
        exhibit.near(f"{name}: w₈ at the end", w[-1, 7], round(last, 4), 0.001, EXACT)
    measured = diagnose("Baird", gamma=gamma)["TD"].eigenvalues[0]
    exhibit.near("TD's least eigenvalue", measured, -0.23925, 1e-5, EXACT)
    exhibit.notes.append(
        "The Book's emphatic curves oscillate on their way to the same limit. They do so only if "
        "state 7's emphasis is held at 100/7; its true limit is 99.14."
    )


def triad(exhibit: Exhibit, seeds: int = 100, alpha: float = 0.01, steps: int = 10_000) -> None:
    """Is it true that any two legs of the triad are safe without the third?"""
    td = TD(alpha=alpha)
    agents = {
        "all three legs": td,
        "a table": td.replace(features="tabular"),
        "on-policy": td.replace(target=(6 / 7, 1 / 7)),
        "λ = 1": td.replace(lam=1),
    }
    expected = run(
        "Baird",
        {k: agent.replace(expected=True) for k, agent in agents.items()},
        steps=steps,
        seeds=1,
    )
    sampled = run("Baird", agents, steps=steps, seeds=seeds)
    left, right = exhibit.panels("ab", (11, 4.6))
    exhibit.curves(left, "Baird: expected updates", expected, "rmsve")
    exhibit.curves(right, "Baird: sampled updates", sampled, "rmsve")
    left.set_ylim(1e-3, 1e6)
    diverged = [name for name, flags in expected.diverged.items() if flags.any()]
    exhibit.equal("what diverges in expectation", ", ".join(diverged), "all three legs", TUTORIAL)
    for name in ("a table", "on-policy"):
        exhibit.equal(
            f"sampled runs that diverge: {name}", sampled.diverged[name].sum(), 0, TUTORIAL
        )
    exhibit.notes.append(
        "λ = 1 is stable in expectation, but its products of ratios have infinite variance here. "
        "The table's error falls too, but over hundreds of thousands of steps."
    )


def survivors(exhibit: Exhibit, seeds: int = 100) -> None:
    """Which remedies survive Baird's example, and what do they cost on an easier problem?"""
    kinds = [TD, VTrace, TreeBackupTD, HTD, GTD2, ProximalGTD2, TDC, TDRC, ETD]
    kinds += [ResidualGradient, GradientMonteCarlo]
    names = [kind.__name__ for kind in kinds] + ["LSTD"]
    baird = run(
        "Baird",
        [*(kind(alpha=0.005) for kind in kinds), LSTD()],
        steps=20_000,
        seeds=seeds,
        metrics="rmsve",
    )
    tuned = run(
        "Collision",
        [*(sweep(kind, alpha=powers(2, -11, -4)) for kind in kinds), LSTD()],
        steps=20_000, seeds=seeds, points=50, metrics="rmsve",
    ).best_of_each(holdout=seeds > 1)  # fmt: skip
    left, right = exhibit.panels("ab", (11, 5), sharey=True)
    finals = [np.median(curves[:, -1]) for curves in baird.curves().values()]
    method = f"median of {seeds} seeds after 20,000 steps, α = 0.005"
    exhibit.label(left, "Baird", method, "RMSVE")
    exhibit.dots(left, names, {"median": np.clip(finals, 1e-3, 1e3)})
    left.set(xscale="log")
    left.set_xticks([1e-3, 1e-1, 1e1, 1e3], ["≤ 0.001", "0.1", "10", "≥ 1,000"])
    errors = [mean(tuned, label, "rmsve", slice(-5, None)) for label in tuned.labels]
    exhibit.label(right, "Collision", "the best α, on held-out seeds; last 2,000 steps", "RMSVE")
    exhibit.dots(right, names, {"mean": errors})
    right.set(xlim=(0, None))
    lost = [
        name
        for name, flags in zip(names, baird.diverged.values(), strict=True)
        if flags.mean() > 0.5
    ]
    exhibit.equal("most runs diverge on Baird", ", ".join(lost), "TD, TreeBackupTD, HTD", EXACT)
    exhibit.above("V-trace's error on Baird, which grows more slowly", finals[1], 100, EXACT)
    exhibit.near("TD(0) on Collision", errors[0], 0.32, 0.04, "Ghiassian & Sutton")
    exhibit.near(
        "ETD(0) on Collision", errors[names.index("ETD")], 0.12, 0.04, "Ghiassian & Sutton"
    )


# For GTD2, TDC, HTD, TD, V-trace and TDRC: the paper's table, and then an independent simulation's.
_TDRC_TABLE = {
    "tabular": (
        (0.079, 0.063, 0.048, 0.046, 0.060, 0.049),
        (0.0790, 0.0630, 0.0472, 0.0459, 0.0594, 0.0479),
    ),
    "inverted": (
        (0.063, 0.053, 0.048, 0.051, 0.059, 0.047),
        (0.0630, 0.0522, 0.0477, 0.0506, 0.0585, 0.0467),
    ),
    "dependent": (
        (0.041, 0.034, 0.025, 0.024, 0.038, 0.026),
        (0.0408, 0.0336, 0.0247, 0.0235, 0.0380, 0.0256),
    ),
    "Baird": (
        (0.357, 0.196, 2.123, 4.101, 4.101, 0.242),
        (0.344, 0.185, 2.121, 4.116, 4.116, 0.221),
    ),
}


def tdrc_table(exhibit: Exhibit, seeds: int = 200) -> None:
    """Is TDRC as quick as TD where TD works, and as safe as TDC where it does not?"""
    common = {"alpha": powers(2, -7, 0), "optimizer": "adagrad"}
    agents = [sweep(GTD2, eta=powers(2, -6, 6), **common)]
    agents += [sweep(kind, eta=powers(2, 0, 6), **common) for kind in (TDC, HTD)]
    agents += [sweep(kind, **common) for kind in (TD, VTrace, TDRC)]
    axes = exhibit.panels("ab;cd", (10, 7))
    for ax, (name, (paper, simulated)) in zip(axes, _TDRC_TABLE.items(), strict=True):
        problem, steps = f"RandomWalk(off_policy=True, features={name})", 3000
        title = f"Random walk, {name} features"
        if name == "Baird":
            problem, steps, title = "Baird(start=6)", 5000, name
        results = run(problem, agents, steps=steps, seeds=seeds, points=1000, metrics="rmspbe")
        best = results.best_of_each(holdout=seeds > 1)
        areas = np.array([mean(best, label, "rmspbe") for label in best.labels])
        methods = [setting.agent for setting in best.settings.values()]
        exhibit.label(
            ax,
            title,
            f"Adagrad; the best setting, on a held-out half of {seeds} seeds",
            "Mean RMSPBE",
        )
        exhibit.dots(ax, methods, {"measured": areas, "Ghiassian et al. 2020": paper})
        ax.set_xlim(left=0)
        if name == "Baird":
            gap = np.abs(areas / simulated - 1)[1:].max()
            exhibit.below("Baird: largest relative gap, GTD2 aside", gap, 0.15, INDEPENDENT)
        else:
            exhibit.below(
                f"{name}: largest gap", np.abs(areas - simulated).max(), 0.003, INDEPENDENT
            )
    exhibit.notes += [
        "The paper's values are recalled from its Table 1, so they are drawn but not judged by.",
        "GTD2 on Baird does not reproduce: it does better here. The paper samples its update as "
        "ρ(h·x)(x − γx′), which has the same mean as ours and more noise.",
        "Boyan's chain does not reproduce, and is left out: the paper's code uses another chain.",
    ]


def residual_gradient(exhibit: Exhibit, alpha: float = 0.0002, episodes: int = 400_000) -> None:
    """Residual gradient always converges, but to what?"""
    agents = {
        "TD": TD(alpha=alpha),
        "naive residual gradient": ResidualGradient(alpha=alpha),
        "double-sampled": ResidualGradient(alpha=alpha, double_sampled=True),
    }
    limits = {"ASplit": (1, 0.75, 1), "APresplit": (1, 0.75, 0.75)}
    for ax, (problem, values) in zip(exhibit.panels("ab", (10, 3.2)), limits.items(), strict=True):
        learned = {
            name: agent.start(problem).learn(episodes=episodes).weights
            for name, agent in agents.items()
        }
        method = f"one run of {episodes:,} episodes; true values: ½, 1, 0"
        exhibit.label(ax, problem, method, "Learned value")
        exhibit.dots(ax, ["A", "B", "C"], learned)
        for (name, weights), value in zip(learned.items(), values, strict=True):
            exhibit.near(f"{problem}, {name}: v(B)", weights[1], value, 0.02, BOOK)


def chattering(
    exhibit: Exhibit, alpha: float = 0.01, epsilon: float = 0.1, episodes: int = 200_000
) -> None:
    """On-policy Sarsa cannot diverge, but does it settle?"""
    learner = Sarsa(alpha=alpha, epsilon=epsilon).start("Gordon")
    q = np.array([learner.learn(episodes=1).q(0) for _ in range(episodes)])
    switched = np.diff(q.argmax(1), prepend=0) != 0
    values, counts = exhibit.panels("a;b", (6.4, 6), height_ratios=(2, 1))
    shown = np.arange(0, min(episodes, 50_000), 10)
    exhibit.label(values, "Gordon's example", "the start of one run", "Episodes", "Action value")
    exhibit.lines(values, shown + 1, {"q(start, up)": q[shown, 0], "q(start, down)": q[shown, 1]})
    exhibit.label(counts, "The greedy action keeps changing", "", "Episodes", "Changes so far")
    exhibit.lines(counts, shown + 1, {"changes": switched.cumsum()[shown]})
    switches = 1000 * switched.mean()
    exhibit.near("greedy switches in 1,000 episodes", switches, 252, 25, INDEPENDENT)
    exhibit.below("largest value in size", np.abs(q).max(), 2, EXACT)


def spiral(exhibit: Exhibit, alpha: float = 0.00001, gamma: float = 0.9) -> None:
    """Is on-policy TD safe with a non-linear approximator?"""
    learner = TD(alpha=alpha, gamma=gamma, expected=True).start("Spiral")
    first_step = learner.learn(steps=1).weights[0] / alpha
    path: list[list[float]] = []
    while len(path) < 2000 and (not path or abs(path[-1][0]) < 45):
        pace = max(1, int(0.005 / alpha * np.exp(-0.1 * learner.weights[0])))
        path.append([learner.learn(steps=pace).weights[0], *map(learner.v, range(3)), pace * alpha])
    theta, *v, spent = np.array(path).T
    plane, growth = exhibit.panels("ab", (10, 4.4))
    across, up = (v[0] - v[1]) / 2**0.5, (v[0] + v[1] - 2 * v[2]) / 6**0.5
    method = "expected TD(0); the true values are at the cross"
    exhibit.label(
        plane, "The estimates spiral outward", method, "(v₁ − v₂)/√2", "(v₁ + v₂ − 2v₃)/√6"
    )
    exhibit.lines(plane, across, {"values": up})
    plane.set(aspect="equal")
    plane.plot(0, 0, "+", color="black")
    exhibit.label(growth, "The one weight", "", "Sum of the step sizes", "θ")
    exhibit.lines(growth, spent.cumsum(), {"θ": theta})
    exhibit.near("first expected step, over α", first_step, 15.7342, 0.001, EXACT)
    exhibit.near("sum of the step sizes when θ blows up", spent.sum(), 0.636, 0.02, EXACT)


@long
def dqn_stability(
    exhibit: Exhibit, seeds: int = 100, steps: int = 30_000, period: int = 100
) -> None:
    """Do replay, stable targets and double Q keep estimates below the largest possible return?"""
    from scipy.stats import binomtest

    # Each renewal lets values grow by one reward, so a slow target could never reach the limit.
    plain = DQN(n=1, alpha=0.001, target_period=period)
    agents = {
        ", ".join(itertools.compress(("replay", "target", "double"), aids)) or "none": (
            plain.replace(replay=aids[0], target_network=aids[1], double=aids[2])
        )
        for aids in itertools.product((False, True), repeat=3)
        if aids[1] or not aids[2]  # With one network, double Q-learning is Q-learning.
    }
    results = run(
        "CartPole", agents, steps=steps, seeds=seeds, points=60, metrics="largest_value,return"
    )
    peaks = {name: results.filled(name, "largest_value").max(1) for name in agents}
    shares, curves = exhibit.panels("ab", (11.5, 4.6))
    limits = {"past 100, the most possible": 100, "past twice that": 200}
    series = {
        name: [100 * (peak > limit).mean() for peak in peaks.values()]
        for name, limit in limits.items()
    }
    method = f"CartPole, γ = 0.99, {seeds} seeds; exact 95% intervals"
    exhibit.label(shares, "Runs that ever overestimate", method, "Runs (%)")
    exhibit.dots(shares, list(agents), series)
    shares.set(xlim=(-3, 103))
    for k, limit in enumerate(limits.values()):
        for row, (name, peak) in enumerate(peaks.items()):
            low, high = 100 * np.array(binomtest(int((peak > limit).sum()), seeds).proportion_ci())
            shares.hlines(row + 0.08 * k, low, high, color=f"C{k}")
            exhibit.record(
                "intervals", f"past {limit}", [name], [100 * (peak > limit).mean()], low, high
            )
    exhibit.curves(
        curves, "The largest estimate in the states met", results, "largest_value", log=True
    )
    measured = np.median(peaks["replay, target, double"])
    claim = "median peak with all three aids, beside replay alone"
    exhibit.below(claim, measured, np.median(peaks["replay"]), TUTORIAL)
