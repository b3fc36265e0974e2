"""Learning as it happens, as a GIF. It needs no display."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from rl_triad.agents import AfterstateTD, Agent, Learner
from rl_triad.agents.registry import as_agents
from rl_triad.plots.style import STYLES, heading
from rl_triad.plots.values import grid_map, value_surface
from rl_triad.problems import as_problem
from rl_triad.settings import checks
from rl_triad.settings.files import PathLike, replacing

CLIPS = 4
"""Where there is motion to see, the run is shown at this many stages."""
FRAME_MS = 80


def watch(
    problem: Any,
    agent: Any,
    path: PathLike,
    steps: int | None = None,
    frames: int | None = None,
    seed: int = 0,
) -> None:
    """Train one learner for `steps`, and show its progress at ever longer intervals."""
    if Path(path).suffix.lower() != ".gif":
        raise ValueError(f"an animation is saved as .gif, not as {path}")
    agents = as_agents(agent)
    if len(agents) != 1 or not isinstance(agents[0], Agent):
        raise ValueError("watch shows one built-in or compiled agent at a time")
    learner = agents[0].start(as_problem(problem), seed)
    mdp = learner.problem.mdp
    steps = checks.checked("steps", checks.optional(checks.whole(1)), steps)
    frames = checks.checked("frames", checks.optional(checks.whole(2, 2000)), frames)
    with rc_context(STYLES["paper"]):
        figure = Figure((8, 3.4), dpi=90, layout="constrained")
        if mdp is None or mdp.scene:
            drawn = _clips(figure, learner, steps or 200_000, frames or 200)
        else:
            usual = 1000 if mdp.behavior is not None else 30_000
            drawn = _stages(figure, learner, steps or usual, frames or 50)
        pictures = list(_photographed(figure, drawn))
    durations = [FRAME_MS * (1 if mdp is None or mdp.scene else 2)] * (len(pictures) - 1) + [2000]
    with replacing(path) as file:
        pictures[0].save(
            file, "GIF", save_all=True, append_images=pictures[1:], duration=durations, loop=0
        )


def _photographed(figure: Figure, drawn: Iterator[None]) -> Iterator[Image.Image]:
    canvas = FigureCanvasAgg(figure)
    for _ in drawn:
        canvas.draw()  # type: ignore[no-untyped-call]
        figure.set_layout_engine("none")  # So that nothing jumps between frames.
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())[..., :3])  # type: ignore[no-untyped-call]
        yield picture.quantize(128, Image.Quantize.FASTOCTREE)


def _stages(figure: Figure, learner: Learner, steps: int, frames: int) -> Iterator[None]:
    """Values spreading through a maze, or the weights and values of another finite problem."""
    mdp: Any = learner.problem.mdp
    is_maze = mdp.grid is not None
    marks = np.unique(((np.linspace(0, 1, frames) ** (2.5 if is_maze else 1)) * steps).astype(int))
    can_rank = learner.parts.of_actions and not learner.parts.setting("has_preferences")
    values, weights, choices = [], [], []
    for more in np.diff(marks, prepend=0):
        learner.learn(steps=more)
        states = range(mdp.states)
        values.append([learner.v(state) for state in states])
        weights.append(learner.weights.ravel()[:40])
        if is_maze and learner.parts.of_actions:
            choices.append([learner.q(s) if can_rank else learner.probabilities(s) for s in states])
    v, w = (np.nan_to_num(found, nan=0, posinf=1e100, neginf=-1e100) for found in (values, weights))
    axes = figure.subplots(1, 1 if is_maze else 2, squeeze=False)[0]
    for k, mark in enumerate(marks):
        for ax in axes:
            ax.clear()
        if is_maze:
            arrows = None
            if choices:
                q = np.array(choices[k])
                arrows = (q == q.max(1, keepdims=True)) & (np.ptp(q, axis=1, keepdims=True) > 0)
            image = grid_map(axes[0], mdp, v[k], arrows, (v.min(), v.max() + 1e-12), numbers=False)
            if not k:
                figure.colorbar(image, ax=axes[0], label="Value")
        else:
            axes[0].plot(marks[: k + 1], w[: k + 1])
            axes[0].set(xlim=(0, marks[-1]), ylim=_span(w), xlabel="Steps", ylabel="Weights")
            axes[1].bar(range(mdp.states), v[k])
            axes[1].set(ylim=_span(v), xlabel="State", ylabel="Value")
            if mdp.states <= 12:
                axes[1].set_xticks(
                    range(mdp.states), [mdp.state_name(s)[:6].replace("$", "") for s in states]
                )
        heading(axes[0], f"{learner.parts.name} on {learner.problem.name}", f"step {mark:,}")
        yield


def _span(values: Any) -> tuple[float, float]:
    low, high = min(0, values.min()), max(0, values.max())
    return low - 0.05 * (high - low), high + 0.05 * (high - low) or 1


def _clips(figure: Figure, learner: Learner, steps: int, frames: int) -> Iterator[None]:
    """The problem in motion at a few stages, beside the learner's values."""
    problem = learner.problem
    if problem.env is not None:
        raise ValueError(f"watch cannot draw {problem.name}; use one of rl_triad's own problems")
    env = problem.make_env("rgb_array")
    scene, side = figure.subplots(1, 2)
    has_plane = getattr(problem.observations, "dimensions", 0) == 2
    stride = getattr(problem.model, "steps_per_frame", 1)
    marks = (steps * np.linspace(0, 1, CLIPS) ** 3).astype(int)
    length, bar = max(1, frames // CLIPS), None
    for clip, (mark, more) in enumerate(zip(marks, np.diff(marks, prepend=0), strict=True)):
        learner.learn(steps=more)
        path, pictures, estimates = _rollout(env, learner, clip, length, stride)
        for ax in (scene, side):
            ax.clear()
        shown = scene.imshow(pictures[0])
        scene.axis("off")
        heading(
            scene, f"{learner.parts.name} on {problem.name}", f"after {mark:,} steps of learning"
        )
        if has_plane:
            image = value_surface(side, learner, problem.defaults.observation_names, sign=-1)
            bar = bar or figure.colorbar(image, ax=side, label="Cost to go")
            bar.update_normal(image)
            points = np.array(path).T
        else:
            points = np.array([np.arange(len(estimates)) * stride, estimates])
            side.set(
                xlim=(0, length * stride),
                ylim=_span(points[1]),
                xlabel="Steps",
                ylabel="Estimated value",
            )
        (trail,) = side.plot(
            [], [], "o-", color="#d55e00", markevery=[-1], markersize=6, linewidth=1
        )
        for k, picture in enumerate(pictures):
            shown.set_data(picture)
            trail.set_data(points[:, : k + 1])
            yield


def _rollout(
    env: Any, learner: Learner, seed: int, length: int, stride: int
) -> tuple[Any, Any, Any]:
    """One episode, or its start, with no learning."""
    observation, info = env.reset(seed=seed)
    path, pictures, estimates = [], [], []
    for step in range(length * stride):
        if step % stride == 0:
            path.append(observation)
            pictures.append(env.render())
            estimates.append(learner.v(observation))
        extra = info if isinstance(learner.agent, AfterstateTD) else info.get("action_mask")
        observation, _, terminated, truncated, info = env.step(learner.act(observation, extra))
        if terminated or truncated:
            return [*path, observation], [*pictures, env.render()], [*estimates, estimates[-1]]
    return path, pictures, estimates
