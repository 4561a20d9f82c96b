"""One linear program that is changed and solved again, from the last basis.

A small one goes to the dense simplex method. A large one goes to HiGHS, as does any whose answer that method cannot
certify.
"""

from contextlib import suppress
from enum import Enum, auto
from threading import Event
from typing import Any

import highspy
import numpy as np
from scipy import sparse

from teaching_gym.checks import Floats, Ints
from teaching_gym.solvers import simplex
from teaching_gym.solvers.deadline import OutOfTime, seconds_left
from teaching_gym.solvers.highs import INTERRUPTS, interrupt_once, run_apart, run_here
from teaching_gym.solvers.simplex import TOLERANCE

_Status = highspy.HighsModelStatus
_PRESOLVE_FROM = 2000  # rows; below that, presolve takes longer than it saves
_INTERIOR_GAP = 1e-10  # relative; it leaves a variable that belongs at a bound within about the tolerance of it
_QUICK_ENTRIES = 12_000  # up to here HiGHS ends within a fraction of a second, and needs no thread of its own
_MOST_DENSE = 250_000  # rows times columns; above that, a dense pivot costs more than HiGHS's set-up


class LPStatus(Enum):
    """How a solve ended. Only INFEASIBLE proves anything impossible."""

    OPTIMAL = auto()
    INFEASIBLE = auto()
    TIME_LIMIT = auto()
    FAILED = auto()


class LinearProgram:
    """Minimises costs · x subject to bounds on x and on rows of x. The objective must be bounded.

    Attributes:
        lower, upper: the bounds of the columns, then those of the rows.
        proof: after INFEASIBLE, if known: multipliers of the rows whose sum cannot hold, and by how much it fails. A
            positive multiplier takes its row's lower bound, and a negative one the upper.
    """

    def __init__(self) -> None:
        self.n_columns = self.n_rows = 0
        self.lower, self.upper = np.empty(0), np.empty(0)
        self.blocks: list[tuple[Any, Ints]] = []
        self.patches: dict[int, tuple[Ints, Ints, Floats]] = {}
        self.proof: tuple[Floats, float] | None = None
        self._tableau: _Tableau | None = None
        self._highs: _Highs | None = None

    def add_columns(self, lower: Floats, upper: Floats) -> Ints:
        """Add variables; return their indices."""
        first = self.n_columns
        self.lower = np.concatenate([self.lower[:first], lower, self.lower[first:]])
        self.upper = np.concatenate([self.upper[:first], upper, self.upper[first:]])
        self.n_columns, self._tableau, self._highs = first + len(lower), None, None
        return np.arange(first, self.n_columns)

    def add_rows(self, matrix: Any, columns: Ints, lower: Any, upper: Any) -> Ints:
        """Add the rows lower ≤ matrix · x[columns] ≤ upper; return their indices. `matrix` is dense or sparse."""
        size = matrix.shape[0]
        self.blocks.append((matrix, columns))
        self.lower = np.concatenate([self.lower, np.full(size, lower, np.float64)])
        self.upper = np.concatenate([self.upper, np.full(size, upper, np.float64)])
        self.n_rows += size
        return np.arange(self.n_rows - size, self.n_rows)

    def row_bounds(self) -> tuple[Floats, Floats]:
        """Return the rows' lower and upper bounds, as views to be changed in place."""
        return self.lower[self.n_columns :], self.upper[self.n_columns :]

    def cap_row(self, row: int, upper: float) -> None:
        """Change one row's upper bound."""
        self.upper[self.n_columns + row] = upper

    def bound_columns(self, columns: Ints, lower: Any, upper: Any) -> None:
        """Change variables' bounds."""
        self.lower[columns], self.upper[columns] = lower, upper

    def set_entries(self, rows: Ints, columns: Ints, values: Floats) -> None:
        """Set coefficients. A later call that starts at the same column must name the same places."""
        if columns.size:
            self.patches[int(columns[0])], self._tableau = (rows, columns, values), None

    def matrix(self) -> sparse.csr_array:
        """Return all rows, over all columns."""
        spread = sparse.eye_array(self.n_columns, format="csr")
        whole = sparse.vstack([sparse.csr_array(rows) @ spread[columns] for rows, columns in self.blocks], format="csr")
        for rows, columns, values in self.patches.values():
            whole += sparse.csr_array((values - whole[rows, columns], (rows, columns)), whole.shape)
        return whole

    def minimise_interior(self, columns: Ints, costs: Floats) -> highspy.HighsSolution | None:
        """Return HiPO's solution if it is optimal; see `interior`. It keeps to the deadline."""
        objective = np.zeros(self.n_columns)
        objective[columns] = costs
        with suppress(OutOfTime):
            return _Highs(self.n_columns).minimise_interior(self, objective)
        return None

    def minimise(self, columns: Ints, costs: Floats) -> tuple[LPStatus, Floats]:
        """Minimise costs · x[columns]; return how it ended and, if optimal, x. It keeps to the deadline."""
        objective, self.proof = np.zeros(self.n_columns), None
        objective[columns] = costs
        if self.n_rows * self.n_columns <= _MOST_DENSE:
            for fresh in (False, True) if self._tableau else (True,):  # an old tableau has gathered rounding error
                if fresh or self._tableau is None:
                    self._tableau = _Tableau(self.n_columns)
                status, point, duals = self._tableau.minimise(self, objective)
                if status == simplex.SOLVED:
                    return LPStatus.OPTIMAL, point[: self.n_columns]
                if status == simplex.IMPOSSIBLE:
                    self.proof = (
                        duals,
                        simplex.certify(self._tableau.matrix, 0 * objective, self.lower, self.upper, duals),
                    )
                    return LPStatus.INFEASIBLE, np.empty(0)
        self._tableau, self._highs = None, self._highs or _Highs(self.n_columns)
        highs, self._highs = self._highs, None  # a run that is given up may still be working on its model
        try:
            answer = highs.minimise(self, objective)
        except OutOfTime:
            return LPStatus.TIME_LIMIT, np.empty(0)
        self._highs = highs
        return answer


class _Tableau:
    """The state of the dense method."""

    def __init__(self, size: int) -> None:
        self.matrix, self._tableau = np.empty((0, size)), np.empty((0, size))
        self._basic, self._resting, self._blocks = np.empty(0, np.int64), np.arange(size), 0

    def minimise(self, program: LinearProgram, costs: Floats) -> tuple[int, Floats, Floats]:
        if self._blocks < len(program.blocks):
            self._extend(program)
        point, duals = np.empty(program.lower.size), np.empty(program.n_rows)
        state = self.matrix, self._tableau, self._basic, self._resting
        return simplex.optimise(*state, costs, program.lower, program.upper, point, duals), point, duals

    def _extend(self, program: LinearProgram) -> None:
        (known, size), first = self.matrix.shape, 0
        rows = np.zeros((program.n_rows - known, size))
        for matrix, columns in program.blocks[self._blocks :]:
            rows[first : first + matrix.shape[0], columns] = (
                matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
            )
            first += matrix.shape[0]
        if known:
            inside, outside = self._basic < size, self._resting < size
            terms = rows[:, self._basic[inside]] @ self._tableau[inside]
            terms[:, outside] += rows[:, self._resting[outside]]
        else:
            for places, columns, values in program.patches.values():
                rows[places, columns] = values
            terms = rows
        self.matrix, self._tableau = np.concatenate([self.matrix, rows]), np.concatenate([self._tableau, terms])
        self._basic = np.concatenate([self._basic, size + np.arange(known, program.n_rows)])
        self._blocks = len(program.blocks)


class _Highs:
    """A HiGHS model, and what it has been told of the program."""

    def __init__(self, size: int) -> None:
        self._model, self._stop = highspy.Highs(), Event()
        self._set(
            output_flag=False,
            threads=1,  # with more, a forked child hangs
            primal_feasibility_tolerance=TOLERANCE,
            dual_feasibility_tolerance=TOLERANCE,
            small_matrix_value=1e-12,
        )
        self._costs, self._lower, self._upper = np.zeros(size), np.zeros(size), np.zeros(size)
        self._model.addVars(size, self._lower, self._upper)
        self._blocks, self._patches = 0, dict[int, Floats]()

    def minimise(self, program: LinearProgram, costs: Floats) -> tuple[LPStatus, Floats]:
        self._update(program, costs)
        presolve = program.n_rows >= _PRESOLVE_FROM and not self._model.getBasis().valid
        status = self._run("on" if presolve else "off", "simplex")
        if presolve and status is LPStatus.INFEASIBLE:  # presolve can say so of a feasible model
            self._model.clearSolver()
            status = self._run("off", "simplex")
        if status is LPStatus.FAILED:  # the dual simplex method diverges on some infeasible models
            self._model.clearSolver()
            status = self._run("off", "ipm")
        return status, np.array(self._model.getSolution().col_value) if status is LPStatus.OPTIMAL else np.empty(0)

    def minimise_interior(self, program: LinearProgram, costs: Floats) -> highspy.HighsSolution | None:
        self._update(program, costs)
        self._set(run_crossover="off", ipm_optimality_tolerance=_INTERIOR_GAP)
        return self._model.getSolution() if self._run("on", "hipo") is LPStatus.OPTIMAL else None

    def _update(self, program: LinearProgram, costs: Floats) -> None:
        model, size, lower, upper = self._model, program.n_columns, program.lower, program.upper
        first = known = self._lower.size
        for matrix, columns in program.blocks[self._blocks :]:
            rows = sparse.csr_array(matrix)
            starts, indices = rows.indptr[:-1].astype(np.int32), columns[rows.indices].astype(np.int32)
            new, first = slice(first, first + starts.size), first + starts.size
            answer = model.addRows(starts.size, lower[new], upper[new], rows.nnz, starts, indices, rows.data)
            if answer == highspy.HighsStatus.kError:
                raise ValueError("the problem's numbers span too many orders of magnitude for a linear program")
        for key, (places, columns, values) in program.patches.items():
            for k in np.flatnonzero(values != self._patches.get(key, 0.0)):
                model.changeCoeff(places[k], columns[k], values[k])
            self._patches[key] = values
        changed = np.flatnonzero((self._lower != lower[:known]) | (self._upper != upper[:known]))
        if (columns := changed[changed < size]).size:
            model.changeColsBounds(columns.size, columns.astype(np.int32), lower[columns], upper[columns])
        for row in changed[changed >= size].tolist():
            model.changeRowBounds(row - size, lower[row], upper[row])
        if (columns := np.flatnonzero(costs != self._costs)).size:
            model.changeColsCost(columns.size, columns.astype(np.int32), costs[columns])
        self._costs, self._lower, self._upper, self._blocks = costs, lower.copy(), upper.copy(), len(program.blocks)

    def _run(self, presolve: str, solver: str) -> LPStatus:
        model = self._model
        # HiGHS's clock runs over all solves of a model.
        self._set(presolve=presolve, solver=solver, time_limit=model.getRunTime() + seconds_left())
        if model.getNumNz() <= _QUICK_ENTRIES:
            run_here(model.run)
        else:
            model.setCallback(interrupt_once(self._stop), None)
            for kind in INTERRUPTS:
                model.startCallback(kind)
            run_apart(model.run, self._stop)
        return {
            _Status.kOptimal: LPStatus.OPTIMAL,
            _Status.kInfeasible: LPStatus.INFEASIBLE,
            _Status.kTimeLimit: LPStatus.TIME_LIMIT,
        }.get(self._model.getModelStatus(), LPStatus.FAILED)

    def _set(self, **options: Any) -> None:
        for name, value in options.items():
            self._model.setOptionValue(name, value)
