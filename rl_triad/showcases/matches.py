"""Scoring players in the showcases."""

from collections.abc import Callable

import numpy as np

from rl_triad.agents import Learner
from rl_triad.compiled import Floats
from rl_triad.problems import as_problem
from rl_triad.runner import run


def wins_against_random(learner: Learner, games: int) -> Floats:
    """For each game, whether a trained `AfterstateTD` wins as White against random moves."""
    frozen = learner.agent.replace(alpha=0, initial=learner.weights)
    seeds = range(10**6, 10**6 + games)
    results = run(
        "Backgammon(opponent=random)", {"": frozen}, episodes=1, seeds=seeds, metrics="return"
    )
    return results.curves("return")[""][:, 0]


def episode_returns(problem: str, policy: Callable[[Floats], int], episodes: int) -> Floats:
    """Of a fixed policy, which is given each observation."""
    env, returns = as_problem(problem).make_env(), np.zeros(episodes)
    for episode in range(episodes):
        (observation, _), is_over = env.reset(seed=episode), False
        while not is_over:
            observation, reward, terminated, truncated, _ = env.step(policy(observation))
            returns[episode] += float(reward)
            is_over = terminated or truncated
    return returns
