"""The exact mean of a rule's steps, while its weights are held still.

Memory must be linear: each new value is a sum of old ones and of features, times numbers that
depend on this transition or the last. Its mean at each node then solves a linear system, and a
step, which is linear in it too, can be averaged with that mean in its place.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rl_triad.analysis.case import MAX_TRACED
from rl_triad.analysis.forms import Symbol, Unreadable
from rl_triad.analysis.mean_updates import Endless, MeanUpdate, of_batches
from rl_triad.analysis.reading import Reading
from rl_triad.analysis.task import dense
from rl_triad.approximation.features import Matrix
from rl_triad.compiled import Floats, Ints
from rl_triad.planning.linear import solve_chain


class Moment(NamedTuple):
    """E[`carried` × the product of `lags`; at a node], where `carried` is a number or a trace."""

    carried: Symbol | None
    lags: tuple[Symbol, ...]


Feed = tuple[Floats, Moment, Symbol | None]
"""Of a moment: the weight of each transition, another moment, and perhaps features."""


def mean_update(reading: Reading) -> MeanUpdate:
    averages = _Averages(reading)
    averages.solve()
    systems = map(averages.system, reading.case.batches(reading.transitions))
    others = np.ravel(reading.initial[1:])
    return of_batches(systems)._replace(others=others, rates=tuple(reading.rates))


def has_finite_variance(reading: Reading) -> bool:
    """Whether the rule's memory has: the mean square of its decays must be below 1."""
    averages, chance = _Averages(reading), reading.transitions.chance
    try:
        for group in averages.groups():
            links = averages.links(group, lambda weights: weights**2 / chance)
            _settled(links, np.ones(links.shape[0]))
    except Endless:
        return False
    return True


class _Averages:
    def __init__(self, reading: Reading) -> None:
        self.reading, self.t = reading, reading.transitions
        self.means: dict[Moment, Floats] = {Moment(None, ()): self.t.node_shares}
        self.terms = [(t, self.moment(t.memory, t.vector, t.probe)) for t in reading.steps()]
        self.feeds: dict[Moment, list[Feed]] = {}
        needed = [moment for _, moment in self.terms]
        for moment in needed:
            if moment not in self.means and moment not in self.feeds:
                self.feeds[moment] = self.sources(moment)
                needed += [source for _, source, _ in self.feeds[moment]]

    def moment(self, factors: tuple[Symbol, ...], *vectors: Symbol | None) -> Moment:
        lags = tuple(factor for factor in factors if factor in self.reading.lagged)
        carried = [factor for factor in factors if factor not in lags]
        carried += [vector for vector in vectors if vector and vector.kind == "trace"]
        if len(carried) > 1 or any(symbol.kind == "dot" for symbol in carried):
            raise Unreadable
        return Moment(carried[0] if carried else None, lags)

    def sources(self, moment: Moment) -> list[Feed]:
        weights = self.t.chance * ~self.t.ended
        for lag in moment.lags:
            weights = weights * self.reading.lagged[lag]
        if moment.carried is None:
            return [(weights, Moment(None, ()), None)]
        found = []
        for (factors, vector), c in self.reading.changes[moment.carried].items():
            is_trace = moment.carried.kind == "trace"
            if is_trace != (vector is not None) or (vector and vector.kind == "weights"):
                raise Unreadable
            source = self.moment(factors, vector)
            self.check_forgotten(source, c * weights)
            found.append((c * weights, source, vector if vector and vector.is_features else None))
        return found

    def check_forgotten(self, moment: Moment, coefficient: Floats) -> None:
        """Memory must not outlast an episode."""
        if (moment.carried or moment.lags) and coefficient[self.t.first].any():
            raise Unreadable

    def groups(self) -> Iterator[list[Moment]]:
        """Numbers may feed traces, but not the other way round, so they come first."""
        for is_trace in (False, True):
            if group := [moment for moment in self.feeds if _is_trace(moment) == is_trace]:
                yield group

    def links(
        self, group: list[Moment], weigh: Callable[[Floats], Floats] = np.asarray
    ) -> sparse.csr_array:
        """How much of each of these moments, at each node, is passed on to each."""
        nothing = sparse.csr_array((self.t.nodes, self.t.nodes))
        blocks = [[nothing] * len(group) for _ in group]
        for row, moment in zip(blocks, group, strict=True):
            for weights, source, _ in self.feeds[moment]:
                if source in group:
                    k = group.index(source)
                    row[k] = row[k] + self.t.arrivals(weigh(weights))[1:]
        return sparse.block_array(blocks, format="csr") if group[1:] else blocks[0][0]

    def solve(self) -> None:
        t, X = self.t, self.reading.case.features
        for group in self.groups():
            width = self.reading.size if (is_trace := _is_trace(group[0])) else 1
            if t.nodes * width > 2 * MAX_TRACED:
                raise ValueError(f"with a trace, states × weights must be at most {MAX_TRACED:,}")
            given = np.zeros((len(group), t.nodes, width))
            for total, moment in zip(given, group, strict=True):
                for weights, source, features in self.feeds[moment]:
                    if source in group:
                        continue
                    flow = weights * self.means[source][t.node]
                    if features is None:
                        total[:, 0] += np.bincount(t.next_node + 1, flow, t.nodes + 1)[1:]
                    else:
                        places = t.next_node + 1, self.reading.rows(features)
                        into = sparse.csr_array((flow, places), (t.nodes + 1, X.shape[0]))
                        total += dense(into @ X)[1:]
            solved = _settled(self.links(group), given.reshape(-1, width)).reshape(given.shape)
            self.means |= zip(group, solved if is_trace else solved[..., 0], strict=True)

    def system(self, part: Floats) -> tuple[Floats, Floats]:
        t, n = self.t, self.reading.size
        g = np.zeros((len(self.reading.initial), n))
        G = np.zeros((len(g), n, len(g), n))
        for term, moment in self.terms:
            self.check_forgotten(moment, term.coefficient)
            weights = part * t.chance * term.coefficient
            if not _is_trace(moment):
                weights = weights * self.means[moment][t.node]
            if term.vector.kind == "weights":
                G[term.into, :, term.of] -= weights.sum() * np.eye(n)
                continue
            left, rows = self.table(term.vector, moment)
            if term.probe is None:
                g[term.into] += left.T @ np.bincount(rows, weights, left.shape[0])
            else:
                right, columns = self.table(term.probe, moment)
                G[term.into, :, term.of] -= _outer_sum(weights, left, rows, right, columns)
        return G.reshape(g.size, g.size), g.ravel()

    def table(self, vector: Symbol, moment: Moment) -> tuple[Matrix, Ints]:
        """A matrix, and which of its rows the vector is in each transition."""
        if vector.is_features:
            return self.reading.case.features, self.reading.rows(vector)
        return self.means[moment], self.t.node


def _is_trace(moment: Moment) -> bool:
    return moment.carried is not None and moment.carried.kind == "trace"


def _outer_sum(weights: Floats, left: Matrix, rows: Ints, right: Matrix, columns: Ints) -> Floats:
    """Σ weights[k] × left[rows[k]] ⊗ right[columns[k]]"""
    is_dense = isinstance(left, np.ndarray) and isinstance(right, np.ndarray)
    if is_dense and len(rows) * left.shape[1] ** 2 < 1e6:
        return (left[rows].T * weights) @ right[columns]
    used = weights != 0
    pairs = weights[used], (rows[used], columns[used])
    return dense(left.T @ (sparse.csr_array(pairs, (left.shape[0], right.shape[0])) @ right))


def _settled(links: sparse.csr_array, given: Floats) -> Floats:
    """x = given + links·x, provided that repeating it converges."""
    links.eliminate_zeros()
    if not links.nnz:
        return given
    kept = abs(links).sum(0)
    if kept.min() > 1 - 1e-12 and links.min() >= 0:
        raise Endless
    if kept.max() > 1 - 1e-12:
        try:
            lifetimes = solve_chain(abs(links).T, np.ones(len(kept)))
        except ValueError:
            lifetimes = -kept
        if not 0 < lifetimes.min() <= lifetimes.max() < 1e13:
            raise Endless if links.min() >= 0 else Unreadable
    return solve_chain(links, given)
