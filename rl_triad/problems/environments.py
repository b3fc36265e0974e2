"""`make_env`: any problem as a Gymnasium environment."""

from typing import Any

import gymnasium as gym

from rl_triad.problems.resolve import as_problem


def make_env(problem: object, render_mode: str | None = None) -> gym.Env[Any, Any]:
    """A new environment of `problem`, in any form that `run` takes, with its time limit."""
    env = as_problem(problem).make_env(render_mode)
    if render_mode not in (None, env.render_mode):
        raise ValueError(
            "someone else's environment takes render_mode as a setting of its own, "
            f"as in Taxi-v4(render_mode={render_mode})"
        )
    return env
