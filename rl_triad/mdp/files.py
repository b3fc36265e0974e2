"""Loading and saving models, by the file's suffix."""

from typing import Any

from rl_triad.mdp.finite import FiniteMDP
from rl_triad.mdp.maze import maze
from rl_triad.settings.files import PathLike, read_text


def load(path: PathLike, **maze_settings: Any) -> FiniteMDP:
    return maze(read_text(path, 10**7), str(path), **maze_settings)


def save(mdp: FiniteMDP, path: PathLike) -> None:
    raise NotImplementedError
