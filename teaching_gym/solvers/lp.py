"""One HiGHS model that is changed and solved again, from the last basis."""

from enum import Enum, auto
from typing import Any

import highspy
import numpy as np
from scipy import sparse

from teaching_gym.checks import Floats, Ints

TOLERANCE = 1e-8  # of feasibility, in the program's own units
_Status = highspy.HighsModelStatus
_PRESOLVE_FROM = 2000  # rows; below that, presolve takes longer than it saves


class LPStatus(Enum):
    """How a solve ended. Only INFEASIBLE proves anything impossible."""

    OPTIMAL = auto()
    INFEASIBLE = auto()
    TIME_LIMIT = auto()
    FAILED = auto()


class LinearProgram:
    """Minimises costs · x subject to bounds on x and on rows of x. The objective must be bounded."""

    def __init__(self) -> None:
        self._highs = highspy.Highs()
        self._set(
            output_flag=False,
            threads=1,  # with more, a forked child hangs
            primal_feasibility_tolerance=TOLERANCE,
            dual_feasibility_tolerance=TOLERANCE,
            small_matrix_value=1e-12,
        )
        self.n_columns = 0
        self._costs, self._lower, self._upper = np.empty(0), np.empty(0), np.empty(0)

    def add_columns(self, lower: Floats, upper: Floats, entries: sparse.csc_array | None = None) -> Ints:
        """Add variables, with any `entries` in the rows so far; return their indices."""
        if entries is None:
            self._highs.addVars(len(lower), lower, upper)
        else:
            starts, rows = entries.indptr[:-1].astype(np.int32), entries.indices.astype(np.int32)
            self._highs.addCols(len(lower), np.zeros(len(lower)), lower, upper, entries.nnz, starts, rows, entries.data)
        self._costs = np.append(self._costs, np.zeros(len(lower)))
        self.n_columns += len(lower)
        return np.arange(self.n_columns - len(lower), self.n_columns)

    def add_rows(self, matrix: Any, columns: Ints, lower: Any, upper: Any) -> Ints:
        """Add the rows lower ≤ matrix · x[columns] ≤ upper; return their indices. `matrix` is dense or sparse."""
        rows = matrix if isinstance(matrix, sparse.csr_array) else sparse.csr_array(matrix)
        size = rows.shape[0]
        lower, upper = np.full(size, lower, np.float64), np.full(size, upper, np.float64)
        starts, indices = rows.indptr[:-1].astype(np.int32), columns[rows.indices].astype(np.int32)
        if self._highs.addRows(size, lower, upper, rows.nnz, starts, indices, rows.data) == highspy.HighsStatus.kError:
            raise ValueError("the problem's numbers span too many orders of magnitude for a linear program")
        self._lower, self._upper = np.append(self._lower, lower), np.append(self._upper, upper)
        return np.arange(len(self._lower) - size, len(self._lower))

    def bound_rows(self, rows: Ints, lower: Floats, upper: Floats) -> None:
        """Change rows' bounds."""
        changed = np.flatnonzero((self._lower[rows] != lower) | (self._upper[rows] != upper))
        for row, low, high in zip(
            rows[changed].tolist(), lower[changed].tolist(), upper[changed].tolist(), strict=True
        ):
            self._highs.changeRowBounds(row, low, high)
        self._lower[rows], self._upper[rows] = lower, upper

    def bound_columns(self, columns: Ints, lower: Floats, upper: Floats) -> None:
        """Change variables' bounds."""
        self._highs.changeColsBounds(len(columns), columns.astype(np.int32), lower, upper)

    def set_entries(self, row: int, columns: Ints, values: Floats) -> None:
        """Change coefficients of one row."""
        for column, value in zip(columns.tolist(), values.tolist(), strict=True):
            self._highs.changeCoeff(row, column, value)

    def minimise(self, columns: Ints, costs: Floats, seconds: float = np.inf) -> tuple[LPStatus, Floats]:
        """Minimise costs · x[columns]; return how it ended and, if optimal, x."""
        objective = np.zeros(self.n_columns)
        objective[columns] = costs
        if (changed := np.flatnonzero(objective != self._costs)).size:
            self._highs.changeColsCost(changed.size, changed.astype(np.int32), objective[changed])
            self._costs = objective
        self._set(time_limit=self._highs.getRunTime() + max(seconds, 0.0))  # HiGHS's clock runs over all solves
        presolve = len(self._lower) >= _PRESOLVE_FROM and not self._highs.getBasis().valid
        status = self._run("on" if presolve else "off")
        if status is LPStatus.FAILED or (presolve and status is LPStatus.INFEASIBLE):
            # A stale basis can fail, and presolve can call a feasible model infeasible.
            self._highs.clearSolver()
            status = self._run("off")
        return status, np.array(self._highs.getSolution().col_value) if status is LPStatus.OPTIMAL else np.empty(0)

    def _run(self, presolve: str) -> LPStatus:
        self._set(presolve=presolve)
        if self._highs.run() == highspy.HighsStatus.kError and self._highs.getModelStatus() == _Status.kNotset:
            self._set(threads=0)  # other code in this process has fixed the number of threads; 0 accepts it
            self._highs.run()
        return {
            _Status.kOptimal: LPStatus.OPTIMAL,
            _Status.kInfeasible: LPStatus.INFEASIBLE,
            _Status.kTimeLimit: LPStatus.TIME_LIMIT,
        }.get(self._highs.getModelStatus(), LPStatus.FAILED)

    def _set(self, **options: Any) -> None:
        for name, value in options.items():
            self._highs.setOptionValue(name, value)
