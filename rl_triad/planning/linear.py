"""Solving (I − P)x = b, the step at the heart of every exact answer."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import csgraph

from rl_triad.compiled import Floats
from rl_triad.planning.krylov import ChainSolver

DENSE = 60
"""Up to this many unknowns, sparse matrices cost more than they save."""
SMALL = 1000
"""Up to this many unknowns, even factors that fill in completely are cheap."""


def solve_chain(P: sparse.sparray | Floats, b: Floats) -> Floats:
    """x = b + Px, for a P whose powers tend to zero. `b` may have several columns.

    Exact factors suit chains and grids. Elsewhere they fill in hopelessly, and iteration is used.
    """
    size = P.shape[0]
    if not size:
        return b.copy()
    if size <= DENSE:
        return _densely(P if isinstance(P, np.ndarray) else P.toarray(), b)
    P = sparse.csr_array(P)
    if size <= SMALL or is_narrow(P):
        return _by_factors(P, b)
    solver = ChainSolver(P.indptr, P.indices, P.data, size, 1.0, relative=False, widest=P.nnz)
    solver.follow(np.arange(size))
    columns = [_by_iteration(solver, P, column) for column in b.reshape(size, -1).T]
    return np.stack(columns, axis=-1).reshape(b.shape)


def is_narrow(P: sparse.csr_array) -> bool:
    """Whether a few states separate the rest, as in a plane, which keeps exact factors sparse.

    A few hubs, such as a start that every fall leads back to, are eliminated last and do no harm.
    """
    size = P.shape[0]
    links = sparse.csr_array(P + P.T)
    degree = np.diff(links.indptr)
    is_hub = degree > 10 * degree.mean() + 30
    if 0 < is_hub.sum() < np.sqrt(size):
        links = links[~is_hub][:, ~is_hub]
    if not links.nnz:
        return True
    rank = np.argsort(csgraph.reverse_cuthill_mckee(links, symmetric_mode=True))
    entries = links.tocoo()
    return bool(np.abs(rank[entries.row] - rank[entries.col]).max() <= 4 * np.sqrt(size) + 200)


def _densely(P: Floats, b: Floats) -> Floats:
    """LAPACK is called directly, as at this size the wrappers' checks take longer than it does."""
    system = np.negative(P, order="C")
    system.ravel()[:: len(P) + 1] += 1.0
    factors, pivots, x, singular = lapack.dgesv(system, b)
    if singular:
        raise _nearly_closed()
    return x + lapack.dgetrs(factors, pivots, b - system.dot(x))[0]


def _by_factors(P: sparse.csr_array, b: Floats) -> Floats:
    from scipy.sparse.linalg import splu

    system = sparse.eye_array(P.shape[0], format="csr") - P
    # Minimum degree takes time that grows as the square of a hub's links. COLAMD sets hubs aside.
    has_hubs = max(np.bincount(system.indices).max(initial=0), np.diff(system.indptr).max()) > SMALL
    ordering = "COLAMD" if has_hubs else "MMD_AT_PLUS_A"
    try:
        factors = splu(system.tocsc(), permc_spec=ordering, diag_pivot_thresh=0.01)
    except RuntimeError:
        raise _nearly_closed() from None
    x = factors.solve(b)
    return x + factors.solve(b - system @ x)


def _by_iteration(solver: ChainSolver, P: sparse.csr_array, b: Floats) -> Floats:
    x, residual, previous = np.zeros(len(b)), b, np.inf
    while True:
        worst, scale = np.abs(residual).max(), np.abs(b).max() + 2 * np.abs(x).max()
        if worst <= 1e-15 * scale:
            return x
        if not worst < previous / 2:
            if worst <= 1e-13 * scale:
                return x
            raise _nearly_closed()
        x = x + solver.solve(residual, max(1e-9 * worst, 2e-16 * scale))[0]
        residual, previous = b - x + P @ x, worst


def _nearly_closed() -> ValueError:
    return ValueError(
        "some states can be left only by a chance too small to tell from 0 beside 1; "
        "make it 0, or at least 1e-12"
    )
