"""You are the reinforcement learner: a problem played at the keyboard, with its dynamics hidden."""

import contextlib
import itertools
import random
from collections.abc import Callable

import numpy as np

from rl_triad.agents import QLearning
from rl_triad.mdp import FiniteMDP
from rl_triad.metrics.optima import optima
from rl_triad.planning import solve
from rl_triad.problems import Problem, as_problem
from rl_triad.results.statistics import t_interval
from rl_triad.runner import run
from rl_triad.settings import checks
from rl_triad.settings.text import aligned, counted

MAX_MODEL_ROWS = 60
LONG_RUN = 100_000


def play(
    source: object,
    ask: Callable[[str], str],
    say: Callable[[str], None],
    steps: int | None,
    seed: int | None,
) -> None:
    """`ask` raises EOFError when the input ends."""
    problem = as_problem(source)
    if problem.mdp is None:
        raise ValueError(f"play needs a finite problem, and {problem.name} is not one")
    steps = checks.checked("steps", checks.optional(checks.whole(1)), steps)
    seed = checks.checked("seed", checks.whole(0), random.getrandbits(32) if seed is None else seed)
    mdp = problem.for_seed(seed).mdp
    assert mdp is not None
    env, first_action = problem.make_env(), int(problem.action_space.start)
    number: Callable[[object], int] = problem.observations.number  # type: ignore[union-attr]
    rewards: list[float] = []
    episode_ends = [0]
    typed: list[str] = []
    state = number(env.reset(seed=seed)[0])
    say("You are the reinforcement learner. Earn all the reward you can; q ends the game.")
    while len(rewards) != steps:
        names = {a: mdp.action_name(a) for a in np.flatnonzero(mdp.allowed[state]).tolist()}
        if not typed:
            try:
                line = ask(
                    f"State {mdp.state_name(state)}. Action ({_listed(list(names.values()))})? "
                )
            except EOFError:
                break
            typed = (
                [line.strip()] if _matches(line.strip(), names) else line.replace(",", " ").split()
            )
            continue
        word = typed.pop(0)
        found = _matches(word, names)
        if word.lower() in ("q", "quit", "exit") and word not in names.values():
            break
        if len(found) != 1:
            say(f"  {word[:40]!r} is not one of the actions here.")
            continue
        observation, reward, terminated, truncated, _ = env.step(found[0] + first_action)
        rewards.append(float(reward))
        state = number(env.reset()[0] if terminated or truncated else observation)
        ending = "; the episode ends" if terminated or truncated else ""
        episode_ends += [len(rewards)] * bool(ending)
        so_far = f"mean {np.mean(rewards):.4g} over {counted(len(rewards), 'step')}"
        say(f"  reward {rewards[-1]:+.4g}{ending}; {so_far}")
    returns = [sum(rewards[first:last]) for first, last in itertools.pairwise(episode_ends)]
    say(f"\n{_model(mdp)}\n\n{_scores(problem.for_seed(seed), rewards, returns)}")


def _matches(word: str, names: dict[int, str]) -> list[int]:
    """The action of that name, or else those whose names begin so."""
    exact = [a for a, name in names.items() if name.casefold() == word.casefold()]
    begun = [a for a, name in names.items() if word and name.casefold().startswith(word.casefold())]
    return exact or ([] if word.isdigit() else begun)


def _listed(names: list[str]) -> str:
    return ", ".join(names if len(names) <= 10 else [*names[:3], "...", names[-1]])


def _model(mdp: FiniteMDP) -> str:
    if mdp.grid is not None:
        return "\n".join(["The maze was:", *(row.tobytes().decode() for row in mdp.grid.cells)])
    pairs = np.argwhere(mdp.allowed & ~mdp.terminal[:, None])
    best = np.zeros_like(mdp.allowed)
    with contextlib.suppress(ValueError):  # By the same measure as the scores, if there is a best.
        best = solve(mdp, objective="total" if mdp.ending.any() else "average").optimal_actions
    rows = [["state", "action", "reward", "leads to", ""]]
    for state, action in pairs[:MAX_MODEL_ROWS]:
        where = [
            f"{'the end' if ends else mdp.state_name(after)} {chance:.0%}"
            for chance, after, _, ends in mdp.P[state][action]
        ]
        names = mdp.state_name(state), mdp.action_name(action)
        mark = "optimal" if best[state, action] else ""
        rows.append([*names, f"{mdp.mean_reward[state, action]:+.4g}", _listed(where), mark])
    more = [f"and {len(pairs) - MAX_MODEL_ROWS:,} more"] * (len(pairs) > MAX_MODEL_ROWS)
    return "\n".join(["The model was:", aligned(rows, left=(0, 1, 3, 4)), *more])


def _scores(problem: Problem, rewards: list[float], returns: list[float]) -> str:
    """Reward a step and, where episodes end, the return of those that did."""
    metrics = ["reward", "return"] if problem.terminates else ["reward"]

    def q_learning(steps: int, points: int) -> list[float]:
        results = run(problem, {"": QLearning(epsilon=0.1)}, steps=steps, seeds=100, points=points)
        return [float(t_interval(results.filled("", metric)[:, -1]).mean) for metric in metrics]

    scores: dict[str, list[float]] = {}
    if rewards:
        yours = np.mean(rewards), np.mean(returns) if returns else np.nan
        scores[f"You, in {counted(len(rewards), 'step')}"] = list(map(float, yours[: len(metrics)]))
        scores["Q-learning, in as many"] = q_learning(len(rewards), 1)
    scores[f"Q-learning, by {LONG_RUN:,} steps"] = q_learning(LONG_RUN, 10)
    best = optima(problem, for_prediction_too=True)
    best.setdefault("reward", best.get("return", np.nan) / best.get("length", np.nan))
    scores["The optimum"] = [best.get(metric, np.nan) for metric in metrics]
    rows = [["who", "reward a step", "return an episode"][: 1 + len(metrics)]]
    rows += [[who, *(f"{v:.4g}".replace("nan", "-") for v in row)] for who, row in scores.items()]
    remark = "Q-learning's are means of 100 runs, which explore a tenth of the time."
    return f"{aligned(rows, left=(0,))}\n{remark}"
