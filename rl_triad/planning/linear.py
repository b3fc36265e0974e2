"""Solving (I − P)x = b, the step at the heart of every exact answer."""

from typing import Any

import numpy as np
from scipy import sparse

from rl_triad.compiled import Floats, Ints

SMALL = 300
"""Up to this many unknowns, factorising at once is the fastest way."""


def solve_chain(P: Any, b: Floats, guess: Floats | None = None) -> Floats:
    """x = b + Px, for a sparse P whose powers tend to zero. `b` may have several columns.

    Factorising suits chains with local structure, and fills in hopelessly on well-mixed ones. On
    those a Krylov method converges within a few dozen steps, so it is tried first.
    """
    from scipy.sparse.linalg import splu

    size = P.shape[0]
    if not size:
        return b.copy()
    system = sparse.csr_array(sparse.eye_array(size, format="csr") - P)
    if size > SMALL and not is_local(system.indptr, system.indices, np.arange(size)):
        columns = b.reshape(size, -1).T
        solved = []
        for column in columns:
            if (x := _krylov(system, column, guess if b.ndim == 1 else None)) is None:
                break
            solved.append(x)
        else:
            return np.stack(solved, axis=-1).reshape(b.shape)
    try:
        factors = splu(system.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.01)
    except RuntimeError:
        raise ValueError(
            "some states can be left only by a chance too small to tell from 0 beside 1; "
            "make it 0, or at least 1e-12"
        ) from None
    x = factors.solve(b)
    return x + factors.solve(b - system @ x)


def is_local(offsets: Ints, successors: Ints, origins: Ints) -> bool:
    """Whether few states are within a few steps of any one, as in a grid and unlike a random graph.

    State s leads to `successors[offsets[s]:offsets[s + 1]]`. Two of the `origins` are tried.
    """
    size = len(offsets) - 1
    most = min(20 * np.sqrt(size) + 100, size / 2)
    for origin in origins[[len(origins) // 3, 2 * len(origins) // 3]].tolist():
        seen, frontier = {origin}, {origin}
        for _ in range(int(np.log2(size)) // 2 + 2):
            reached = set()
            for state in frontier:
                reached.update(successors[offsets[state] : offsets[state + 1]].tolist())
                if len(reached) > most:
                    return False
            frontier = reached - seen
            seen |= frontier
    return True


def _krylov(system: Any, b: Floats, guess: Floats | None) -> Floats | None:
    from scipy.sparse.linalg import gmres

    x = np.zeros_like(b) if guess is None else guess
    previous = np.inf
    while True:
        residual = b - system @ x
        worst = np.abs(residual).max()
        if worst <= 2e-15 * (np.abs(b).max() + 2 * np.abs(x).max()):
            return x
        if not worst < previous / 2:
            return x if worst <= 1e-12 * np.abs(x).max() else None
        previous = worst
        x = x + gmres(system, residual, rtol=1e-9, restart=40, maxiter=2)[0]
