"""Noticing a goal that a start cannot reach."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from rl_triad.compiled import Flags, Ints
from rl_triad.mdp import FiniteMDP
from rl_triad.planning.chains import reaching


def unreachable_goal(mdp: FiniteMDP, trapped: Flags | None = None) -> str:
    """Word of a start from which no policy reaches a goal, or outside a maze, a terminal state.

    `trapped` flags the states from which no episode ends. If they are known, it may spare a search.
    """
    goals = mdp.terminal if mdp.grid is None else mdp.grid.has("G")
    if not np.count_nonzero(goals):
        return ""
    starts: Ints = np.flatnonzero(mdp.start > 0)
    if trapped is not None and (mdp.grid is None or _ends_only_at(mdp, goals)):
        stranded = starts[trapped[starts]]
    else:  # Outside a maze, any other ending will do too.
        stranded = _stranded(mdp, starts, goals if mdp.grid else np.asarray(mdp.ending.any(1)))
    if not len(stranded):
        return ""
    what = "a terminal state" if mdp.grid is None else "the goal"
    return f"{what} cannot be reached from the start, {mdp.state_name(stranded[0])}"


def _ends_only_at(mdp: FiniteMDP, goals: Flags) -> bool:
    """Whether every ending is at a goal, but for those of walls, which are never entered."""
    assert mdp.grid is not None
    return bool((goals | mdp.grid.has("#"))[mdp.next_state[mdp.terminated]].all())


def _stranded(mdp: FiniteMDP, starts: Ints, goals: Flags) -> Ints:
    parts = mdp.probability, mdp.next_state, mdp.offsets[:: mdp.actions].astype(np.int32)
    links = sparse.csr_array(parts, shape=(mdp.states, mdp.states))
    if len(starts) > 1:
        return starts[~reaching(links, goals)[starts]]
    reached = csgraph.breadth_first_order(links, starts[0], return_predecessors=False)
    return starts[:0] if goals[reached].any() else starts
