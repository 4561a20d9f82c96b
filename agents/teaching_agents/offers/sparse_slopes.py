"""The leads' dependence on the incentive, for problems too large to hold it as a matrix.

The three forms differ in how they solve a Newton step: by a sparse factorisation, by a banded one, or by iteration.
"""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg, splu

from teaching_agents.offers.newton import FLAT, Solver
from teaching_agents.offers.sides import Sides
from teaching_agents.posterior.leads import Leads
from teaching_agents.posterior.normals import add_gram
from teaching_gym.checks import Floats, Ints
from teaching_gym.mdp.systems import rows_of

_RIDGE = 1e-9  # with it the Newton system is quasi-definite, so it can be factorised in any order, without pivoting
_MOST_BAND = 80_000_000  # entries, for memory
_MOST_BAND_WORK = 4_000_000  # operations for each state; past that, iteration is quicker
_WIDE, _CORRECTIONS = 150, 2  # a band this wide is dear enough to factorise that its steps are corrected
_RESIDUAL, _MOST_ITERATIONS = 1e-2, 100  # of conjugate gradients; a rough Newton step does as well as an exact one


def sparse_slopes(leads: Leads, sides: Sides, scale: Floats) -> tuple["SparseSlopes", Sides]:
    """Return the slopes of `leads` / `scale`, in the form whose Newton step is quickest, and the sides that they have.

    A side that pays only for actions which are to be led is left out.
    """
    slopes = SparseSlopes(leads, sides, scale)
    states = np.bincount(slopes.paid.indices, minlength=len(sides.lever))
    useful = (states > 0) | (slopes.direct.max(axis=0).toarray().ravel() > 0)
    sides = sides.only(useful)
    by_state = not slopes.direct[:, useful].count_nonzero() or (np.diff(slopes.paid.indptr) <= 1).all()
    if by_state and (states[useful] == 1).all():
        banded = BandedSlopes(leads, sides, scale)
        size, width = len(banded.order), banded.width
        if size * width <= _MOST_BAND and width**2 * (1 - 2 / 3 * width / size) <= _MOST_BAND_WORK:
            return banded, sides
    if leads.valuation.mdp.fills_in:
        return IterativeSlopes(leads, sides, scale), sides
    return slopes if useful.all() else SparseSlopes(leads, sides, scale), sides


class SparseSlopes:
    """`Slopes` in the Bellman system's terms: scores = direct · y + onward · V, where system · V = paid · y."""

    corrections = 0

    def __init__(self, leads: Leads, sides: Sides, scale: Floats) -> None:
        valuation, weigh = leads.valuation, sparse.diags_array(1 / scale)
        payments = sparse.csr_array(
            leads.model.rewards.payments.matrix[:, sides.lever] * (sides.reach * valuation.worth)
        )
        unit = float(np.median(scale))  # V is held in this unit, so that the blocks are of like size
        self.direct = weigh @ (payments[leads.leaders] - payments[leads.pairs])
        self.onward = weigh @ sparse.csr_array(leads.onward) * unit
        self.paid = payments[leads.planned] / unit
        self.system = sparse.eye_array(valuation.mdp.n_states, format="csr") - valuation.mdp.discounted[leads.planned]
        self._factor = leads.system

    def apply(self, y: Floats) -> Floats:
        return self.direct @ y + self.onward @ self._factor.solve(self.paid @ y)

    def adjoint(self, v: Floats) -> Floats:
        return v @ self.direct + self._factor.solve_transposed(v @ self.onward) @ self.paid

    def factorize(self, curvature: Floats, diagonal: Floats) -> Solver:
        states, ties = self.system.shape[0], sparse.hstack([-self.paid, self.system], format="csr")
        rows = sparse.diags_array(np.sqrt(curvature)) @ sparse.hstack([self.direct, self.onward], format="csr")
        hessian = rows.T @ rows + sparse.diags_array(np.concatenate([diagonal, np.full(states, _RIDGE)]))
        system = sparse.block_array([[hessian, ties.T], [ties, -_RIDGE * sparse.eye_array(states)]])
        factor = splu(sparse.csc_matrix(system), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return lambda right: factor.solve(np.vstack([right, np.zeros((2 * states, right.shape[1]))]))[: len(diagonal)]


class BandedSlopes(SparseSlopes):
    """For levers that each pay in one state: for any action, or as the state's only lever.

    The Newton step is then a system in V alone. An `order` of the states makes it a band of `width` diagonals.
    """

    def __init__(self, leads: Leads, sides: Sides, scale: Floats) -> None:
        super().__init__(leads, sides, scale)
        self._squares = self.paid.power(2)
        shares = sparse.diags_array(1 / self._squares.sum(axis=0)) @ self.paid.T @ self.system  # y, given V
        rows = sparse.vstack([self.onward + self.direct @ shares, self.system], format="csr")
        owners = np.append(leads.pairs // leads.valuation.mdp.n_actions, np.arange(rows.shape[1]))
        self.order, self.width = _narrowest_band(rows, owners)
        self._rows, self._ordered = rows_of(rows[:, self.order].sorted_indices()), self.system[:, self.order]
        self.corrections = _CORRECTIONS if self.width >= _WIDE else 0

    @cached_property
    def _band(self) -> Floats:
        """Room for the factor, which each factorisation takes over from the last."""
        return np.empty((len(self.order), self.width))

    def factorize(self, curvature: Floats, diagonal: Floats) -> Solver:
        give = self._squares @ (1 / diagonal)
        stiffness = 1 / (give + _RIDGE * np.median(give[give > 0]))
        self._band.fill(0.0)
        bent = curvature * (curvature >= FLAT * curvature.max())
        add_gram(self._rows, np.append(bent, stiffness), self._band, True)
        self._band[:, 0] *= 1 + 1e-13
        factor = lapack.dpbtrf(self._band.T, lower=1, overwrite_ab=1)[0]

        def solve(right: Floats) -> Floats:
            free = right / diagonal[:, None]  # the step if the leads had no curvature
            pushed = self.paid @ free
            values = lapack.dpbtrs(factor, self._ordered.T @ (stiffness[:, None] * pushed), lower=1)[0]
            return free + self.paid.T @ (stiffness[:, None] * (self._ordered @ values - pushed)) / diagonal[:, None]

        return solve


class IterativeSlopes(SparseSlopes):
    """For large MDPs whose moves are not local, so that any factor would be dense. It takes conjugate gradients."""

    def __init__(self, leads: Leads, sides: Sides, scale: Floats) -> None:
        super().__init__(leads, sides, scale)
        self._squares = (self.direct + self.onward @ self.paid).power(2)  # of the slopes, if V looked one step ahead

    def factorize(self, curvature: Floats, diagonal: Floats) -> Solver:
        def times(y: Floats) -> Floats:
            return self.adjoint(curvature * self.apply(y)) + diagonal * y

        # Scaling the system by its diagonal preconditions it, and makes the residual's size mean something.
        scale = 1 / np.sqrt(curvature @ self._squares + diagonal)
        system = LinearOperator((scale.size, scale.size), lambda y: scale * times(scale * y), dtype=np.float64)

        def solve(right: Floats) -> Floats:
            return scale * cg(system, scale * right, rtol=_RESIDUAL, maxiter=_MOST_ITERATIONS)[0]

        return lambda right: np.column_stack([solve(column) for column in right.T])


def _narrowest_band(rows: sparse.csr_array, owners: Ints) -> tuple[Ints, int]:
    """Return an order of the columns in which each row spans few, and the most that one spans.

    That is the bandwidth of rowsᵀ rows, which is not formed here, as it may be dense. `owners` is each row's state.
    """
    from scipy.sparse.csgraph import reverse_cuthill_mckee  # slow to import, and small problems never need it

    size, lengths = rows.shape[1], np.diff(rows.indptr)
    starts = rows.indptr[:-1][lengths > 0]
    links = sparse.csr_matrix((np.ones(rows.nnz, bool), (owners.repeat(lengths), rows.indices)), (size, size))

    def width(order: Ints) -> int:
        places = np.argsort(order)[rows.indices]
        return int((np.maximum.reduceat(places, starts) - np.minimum.reduceat(places, starts)).max()) + 1

    order = min(np.arange(size), reverse_cuthill_mckee(links), key=width)
    return order, width(order)
