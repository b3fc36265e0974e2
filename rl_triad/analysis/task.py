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

    def _links(self, weights: Floats) -> Any:
        if self.of_actions:
            return self.mdp.transitions @ selector(weights)
        return selector(weights) @ self.mdp.transitions

    def links(self, weights: Floats) -> Any:
        """The transition matrix when actions count by `weights`, which need not sum to 1."""
        return self._links(weights)[self.visited][:, self.visited]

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
        """X, sparse, with its columns in the order of a learner's flattened weights."""
        if features is None or isinstance(features, Features):
            features = (features or Table()).matrix(self.mdp.states)
        if features.ndim == 3:
            features = features.reshape(self.mdp.allowed.size, -1)
        elif self.of_actions:
            features = sparse.kron(features, sparse.eye_array(self.mdp.actions))
        X = sparse.csr_array(features)[self.visited]
        X.eliminate_zeros()
        return X


@dataclass(frozen=True, eq=False)
class Task:
    chain: Chain
    X: Any
    gamma: Floats
    lam: Floats

    @cached_property
    def C(self) -> Floats:
        return self.weighted(self.chain.d, self.X)

    def weighted(self, weights: Floats, columns: Any) -> Floats:
        """Xᵀ diag(weights) columns"""
        product = (sparse.diags_array(weights) @ self.X).T @ columns
        return product.toarray() if sparse.issparse(product) else product

    def system(self, emphasis: Floats, trace_links: Any = None) -> tuple[Floats, Floats]:
        """A and b of the mean update b − Aw: XᵀDK(I − PΓ)X and XᵀDKr, with K = (I − PΓΛ)⁻¹.

        `emphasis` is the diagonal of D, and `trace_links` stands for P in K.
        """
        chain = self.chain
        return self.traced(emphasis, chain.P, chain.r, trace_links)

    def traced(
        self, emphasis: Floats, P: Any, r: Floats, links: Any = None
    ) -> tuple[Floats, Floats]:
        differences = self.X - P @ (sparse.diags_array(self.gamma) @ self.X)
        if not self.lam.any():
            return self.weighted(emphasis, differences), self.weighted(emphasis, r)
        both = np.column_stack([differences.toarray(), r])
        links = P if links is None else links
        summed = self.chain.discounted_sum(links, self.gamma * self.lam, both, self.chain.ends)
        product = self.weighted(emphasis, summed)
        return product[:, :-1], product[:, -1]

    @cached_property
    def td(self) -> tuple[Floats, Floats]:
        return self.system(self.chain.d)

    @cached_property
    def basis(self) -> tuple[Floats, Floats]:
        """The non-zero eigenvalues of C, and their eigenvectors: the directions that matter."""
        values, vectors = np.linalg.eigh(self.C)
        kept = values > values.max() * len(values) * 1e-15
        return values[kept], vectors[:, kept]

    def projected_error(self) -> tuple[Floats, Floats]:
        """M and c such that MSPBE = (b − Aw)ᵀC⁺(b − Aw) = ‖Mw − c‖²."""
        values, vectors = self.basis
        whitening = (vectors / np.sqrt(values)).T
        return whitening @ self.td[0], whitening @ self.td[1]
