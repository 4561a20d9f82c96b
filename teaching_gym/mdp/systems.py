"""The linear system of a policy, (I − M) x = b, and the one place that chooses how to solve it.

M is the policy's Markov chain times the discount. Values solve the system, and expected visits its transpose.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from teaching_gym.checks import Floats
from teaching_gym.mdp import evaluation
from teaching_gym.mdp.chains import Rows

_ALWAYS_DENSE = 150  # states; up to here LAPACK beats the overhead of anything sparse
_MOST_DENSE = 5000  # states; the factors take 200 MB here
_DENSE_PRODUCTS = 100_000  # entries of the (S·A, S) matrix up to which a dense product beats a sparse one
_DENSE_SHARE = 0.05  # a chain with this share of its entries set has no sparse factors
_HUB = 10  # a state with this many times the usual number of neighbours is eliminated last, at little cost
_LOCAL_WIDTH = 2  # times √S; a plane grid's band is narrower, and a random graph's far wider
_ITERATION_COST = 1500  # an iterative solve takes as long as this many of LAPACK's operations, for each entry


def rows_of(matrix: sparse.sparray) -> Rows:
    """Return a sparse matrix as kernels take it. The two may share their memory."""
    rows = sparse.csr_array(matrix)
    starts, columns = (each.astype(np.int32, copy=False).view(np.uint32) for each in (rows.indptr, rows.indices))
    return starts, columns, rows.data.astype(np.float64, copy=False)


class Structure:
    """What the linear algebra needs to know of a sparse (S·A, S) `matrix` of moves. Each fact is worked out once."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.matrix = matrix
        self.n_states: int = matrix.shape[1]
        self.n_actions: int = matrix.shape[0] // self.n_states

    @cached_property
    def operator(self) -> Any:
        """The matrix in the form whose products are quickest."""
        return self.matrix.toarray() if np.prod(self.matrix.shape) <= _DENSE_PRODUCTS else self.matrix

    @cached_property
    def transposed(self) -> Any:
        """The transpose of `operator`."""
        return self.operator.T

    @cached_property
    def forward(self) -> bool:
        """Whether each move leads to a later state, as in an unrolled MDP, so that every chain is triangular."""
        moves = self.matrix.tocoo()
        return bool((moves.col > moves.row // self.n_actions).all())

    @cached_property
    def fills_in(self) -> bool:
        """Whether sparse factors would be nearly dense, judged by the narrowest band that the moves can be put in."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        n, moves = self.n_states, self.matrix.tocoo()
        links = sparse.csr_array((moves.data, (moves.row // self.n_actions, moves.col)), shape=(n, n))
        if n > _ALWAYS_DENSE and links.nnz > _DENSE_SHARE * n * n:
            return True
        links = sparse.csr_array(links + links.T + sparse.eye_array(n))
        neighbours = np.diff(links.indptr)
        ordinary = neighbours <= _HUB * np.median(neighbours)
        links = links[ordinary][:, ordinary]
        place = np.argsort(reverse_cuthill_mckee(sparse.csr_matrix(links), symmetric_mode=True))
        widths = place - np.minimum.reduceat(place[links.indices], links.indptr[:-1])
        return bool(widths.mean() + (~ordinary).sum() > _LOCAL_WIDTH * np.sqrt(n))


class PolicySystem:
    """The system (I − M) x = b of one policy, from `MDP.factorize`.

    A small system is factorised densely, and one with local moves sparsely. One whose sparse factors would fill in is
    solved by iteration, until so many right-hand sides have been asked for that dense factors are cheaper.

    >>> mdp = tg.MDP([[[0, 1]], [[0, 1]]], 0.5)
    >>> system = mdp.factorize(np.array([0, 0]))
    >>> system.solve(np.array([0.0, 1.0]))  # the values of a reward in the second state
    array([1., 2.])
    >>> system.solve_transposed(mdp.start)  # the discounted visits
    array([1., 1.])
    """

    def __init__(self, moves: Structure, scale: float, discount: float, policy: Any) -> None:
        """Take the discounted moves as `moves` times `scale`, their effective `discount`, and the policy."""
        self._moves, self._scale, self._discount = moves, scale, discount
        self._n = moves.n_states
        self._policy = policy
        self._iterated = 0  # right-hand sides solved by iteration so far

    def solve(self, right: Floats) -> Floats:
        """Return x with (I − M) x = `right`, for (S,) or (S, K) `right`."""
        return self._solve(right, transposed=False)

    def solve_transposed(self, right: Floats) -> Floats:
        """Return x with (I − M)ᵀ x = `right`, for (S,) or (S, K) `right`."""
        return self._solve(right, transposed=True)

    def q_values(self, rewards: Floats) -> Floats:
        """Return the policy's Q-values under (S·A,) `rewards`, or under each column of (S·A, K) ones."""
        return rewards + self._moves.operator @ (self._scale * self.solve(self._average(rewards)))

    def q_transposed(self, coefficients: Floats) -> Floats:
        """Return the gradient of `coefficients` · Q in the reward, for (S·A,) or (S·A, K) `coefficients`."""
        visits = self.solve_transposed(self._scale * (self._moves.transposed @ coefficients))
        spread = self._table.reshape(*self._table.shape, *[1] * (visits.ndim - 1)) * visits[:, None]
        return coefficients + spread.reshape(coefficients.shape)

    @cached_property
    def _table(self) -> Floats:
        """The policy as (S, A) probabilities."""
        if self._policy.ndim == 2:
            return self._policy
        return (self._policy[:, None] == np.arange(self._moves.n_actions)).astype(np.float64)

    def _average(self, by_pair: Any) -> Any:
        """Return the policy's mean, in each state, of an array or a sparse matrix with a row for each pair."""
        n, actions = self._n, self._moves.n_actions
        if self._policy.ndim == 1 and self._policy.min() >= 0:
            return by_pair[np.arange(n) * actions + self._policy]
        if isinstance(by_pair, np.ndarray):
            return (self._table[:, None] @ by_pair.reshape(n, actions, -1)).reshape(n, *by_pair.shape[1:])
        taken = np.flatnonzero(self._table)
        return sparse.csr_array((self._table.ravel()[taken], (taken // actions, taken)), (n, n * actions)) @ by_pair

    @cached_property
    def _chain(self) -> Any:
        return self._scale * self._average(self._moves.operator if self._n <= _ALWAYS_DENSE else self._moves.matrix)

    def _solve(self, right: Floats, transposed: bool) -> Floats:
        from scipy.linalg.lapack import dgetrs

        if not right.size:
            return np.zeros(right.shape)
        if self._n > _ALWAYS_DENSE:
            if self._moves.forward:
                return self._iterate(right, transposed)  # which takes one pass over a triangular chain
            if self._chain.nnz <= self._n or not self._moves.fills_in:
                return self._sparse_factors.solve(np.asarray(right, np.float64), "T" if transposed else "N")
            self._iterated += right.size // self._n
            if self._n > _MOST_DENSE or self._iterated * _ITERATION_COST * self._chain.nnz < self._n**3:
                return self._iterate(right, transposed)
        return dgetrs(*self._dense_factors, right, trans=int(not transposed))[0]

    @cached_property
    def _dense_factors(self) -> tuple[Floats, Any]:
        """The factors of the transpose, which is in LAPACK's order of memory and never needs its rows swapped."""
        from scipy.linalg.lapack import dgetrf

        system = -(self._chain if isinstance(self._chain, np.ndarray) else self._chain.toarray())
        system.flat[:: self._n + 1] += 1.0
        return dgetrf(system.T, overwrite_a=True)[:2]

    @cached_property
    def _sparse_factors(self) -> Any:
        from scipy.sparse.linalg import splu

        system = sparse.csc_matrix(sparse.eye_array(self._n) - self._chain)
        # The system is diagonally dominant, so the diagonal serves as the pivots.
        return splu(system, diag_pivot_thresh=0.0)

    def _iterate(self, right: Floats, transposed: bool) -> Floats:
        rights = np.ascontiguousarray(right.reshape(self._n, -1).T, dtype=np.float64)
        solutions = rights.copy()
        chain = rows_of(self._chain.T if transposed else self._chain)
        evaluation.solve_many(chain, self._discount, rights, solutions, True)
        return solutions.T.reshape(right.shape)
