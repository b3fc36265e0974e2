"""A prediction task: a model, two policies, features and a discount, as matrices."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from rl_triad.approximation.features import Features, Table
from rl_triad.compiled import Flags, Floats, Ints
from rl_triad.mdp import FiniteMDP
from rl_triad.planning.chains import discounted_sum, reaching, selector, state_distribution


@dataclass(frozen=True, eq=False)
class Chain:
    """The target's chain over the states, or (state, action) pairs, that the behaviour visits."""

    mdp: FiniteMDP
    target: Floats
    behavior: Floats
    of_actions: bool = False
    limit: int | None = None

    @cached_property
    def _all_shares(self) -> Floats:
        shares = state_distribution(self.mdp, self.behavior, self.limit)
        return (shares[:, None] * self.behavior).ravel() if self.of_actions else shares

    @cached_property
    def visited(self) -> Ints:
        """Those visited, and any that the target reaches only past a time limit."""
        return np.flatnonzero(reaching(self._links(self.target).T, self._all_shares > 0))

    @cached_property
    def d(self) -> Floats:
        return self._all_shares[self.visited]

    @cached_property
    def P(self) -> Any:
        return self.links(self.target)

    @cached_property
    def r(self) -> Floats:
        return self.mean(self.mdp.mean_reward, self.target)

    @cached_property
    def ends(self) -> Flags:
        return self.mean(self.mdp.ending, self.target) > 0

    def _links(self, weights: Floats, by_reward: bool = False) -> Any:
        mdp = self.mdp
        moves = mdp.transitions
        if by_reward:
            paid = mdp.probability * mdp.reward * ~mdp.terminated
            moves = sparse.csr_array((paid, (mdp.row, mdp.next_state)), moves.shape)
        return moves @ selector(weights) if self.of_actions else selector(weights) @ moves

    def links(self, weights: Floats, by_reward: bool = False) -> Any:
        """The transition matrix when actions count by `weights`, which need not sum to 1."""
        return self._links(weights, by_reward)[self.visited][:, self.visited]

    @cached_property
    def is_off_policy(self) -> bool:
        states = np.unique(self.visited // self.mdp.actions) if self.of_actions else self.visited
        return not np.allclose(self.target[states], self.behavior[states], rtol=0, atol=1e-12)

    def mean(self, per_pair: Floats, weights: Floats) -> Floats:
        return (per_pair.ravel() if self.of_actions else (weights * per_pair).sum(1))[self.visited]

    def spread(self, value: float | Floats) -> Floats:
        """A setting given once or for each state, as one number for each visited entry."""
        state = self.visited // self.mdp.actions if self.of_actions else self.visited
        return np.broadcast_to(value, self.mdp.states)[state].astype(float)

    def discounted_sum(self, P: Any, discount: Floats, b: Floats, leaks: Flags) -> Floats:
        return discounted_sum(P, discount, b, leaks, self.name)

    def name(self, k: int) -> str:
        entry = self.visited[k]
        return self.mdp.state_name(entry // self.mdp.actions if self.of_actions else entry)

    def values(self, gamma: float | Floats) -> Floats:
        return self.discounted_sum(self.P, self.spread(gamma), self.r, self.ends)

    def feature_matrix(self, features: Any) -> Any:
        """X, sparse if mostly 0, with its columns in the order of a learner's flat weights."""
        if features is None or isinstance(features, Features):
            features = (features or Table()).matrix(self.mdp.states)
        if features.ndim == 3:
            features = features.reshape(self.mdp.allowed.size, -1)
        elif self.of_actions:
            features = sparse.kron(features, sparse.eye_array(self.mdp.actions))
        X = sparse.csr_array(features)[self.visited]
        X.eliminate_zeros()
        return X.toarray() if X.nnz > X.shape[0] * X.shape[1] / 10 else X


def dense(matrix: Any) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@dataclass(frozen=True, eq=False)
class Task:
    chain: Chain
    X: Any
    gamma: Floats
    lam: Floats

    def weighted(self, weights: Floats, columns: Any) -> Floats:
        """Xᵀ diag(weights) columns"""
        return dense((self.X * weights[:, None]).T @ columns)

    def onward(self, P: Any) -> Any:
        """PΓX: the discounted features of the next state."""
        return P @ (self.X * self.gamma[:, None])

    @cached_property
    def C(self) -> Floats:
        return self.weighted(self.chain.d, self.X)

    @cached_property
    def differences(self) -> Any:
        """(I − PΓ)X"""
        return self.X - self.onward(self.chain.P)

    @cached_property
    def values(self) -> Floats:
        chain = self.chain
        return chain.discounted_sum(chain.P, self.gamma, chain.r, chain.ends)

    def system(
        self, emphasis: Floats, differences: Any, r: Floats, links: Any
    ) -> tuple[Floats, Floats]:
        """A and b of the mean update b − Aw: XᵀDK·differences and XᵀDKr.

        `emphasis` is the diagonal of D, and K = (I − links·ΓΛ)⁻¹ sums over the trace.
        """
        if not self.lam.any():
            return self.weighted(emphasis, differences), self.weighted(emphasis, r)
        both = np.column_stack([dense(differences), r])
        summed = self.chain.discounted_sum(links, self.gamma * self.lam, both, self.chain.ends)
        product = self.weighted(emphasis, summed)
        return product[:, :-1], product[:, -1]

    @cached_property
    def td(self) -> tuple[Floats, Floats]:
        return self.system(self.chain.d, self.differences, self.chain.r, self.chain.P)

    @cached_property
    def basis(self) -> tuple[Floats, Floats]:
        """The non-zero eigenvalues of C, and their eigenvectors: the directions that matter."""
        values, vectors = np.linalg.eigh(self.C)
        kept = _is_significant(values)
        return values[kept], vectors[:, kept]

    @cached_property
    def whitening(self) -> Floats:
        """W, within the range of C, such that WᵀCW = I.

        Each feature is first brought to one size, or rounding would hide the small ones.
        """
        sizes = np.sqrt(self.C.diagonal())
        sizes = np.where(sizes > 0, sizes, 1.0)[:, None]
        values, vectors = np.linalg.eigh(self.C / sizes / sizes.T)
        kept, vectors = _is_significant(values), vectors / sizes
        W, idle = vectors[:, kept] / np.sqrt(values[kept]), np.linalg.qr(vectors[:, ~kept])[0]
        return W - idle @ (idle.T @ W)

    def projected_error(self) -> tuple[Floats, Floats]:
        """M and c such that MSPBE = (b − Aw)ᵀC⁺(b − Aw) = ‖Mw − c‖²."""
        return self.whitening.T @ self.td[0], self.whitening.T @ self.td[1]

    def error(self, w: Floats) -> float:
        """RMSVE"""
        return float(np.sqrt(self.chain.d @ (self.X @ w - self.values) ** 2))

    @cached_property
    def best_weights(self) -> Floats:
        return self.whitening @ (self.whitening.T @ self.weighted(self.chain.d, self.values))


def _is_significant(eigenvalues: Floats) -> Flags:
    return eigenvalues > eigenvalues.max() * len(eigenvalues) * 1e-15
