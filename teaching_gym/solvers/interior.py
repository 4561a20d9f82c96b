"""Solves one large linear program by HiGHS's interior-point method, HiPO.

On thousands of states that is several times quicker than a cold start of the simplex method. It leaves no basis to
start another solve from, so it serves only a search that is one program. Where there are many actions most rows never
bind, so it starts with a few for each state and adds those that the answer breaks.
"""

from dataclasses import dataclass

import numpy as np

from teaching_gym.checks import Floats, Ints
from teaching_gym.solvers.lp import LinearProgram
from teaching_gym.solvers.simplex import TOLERANCE

_FIRST_ROWS, _MORE_ROWS = 4, 2  # inequalities for each equality: in the first pass, and added in each later one
_PRESSED = 10 * TOLERANCE  # a variable this close to its bound, and with a larger reduced cost, belongs there


@dataclass(frozen=True, eq=False)
class InteriorSolution:
    """An optimal `point`, and the multiplier of each row."""

    point: Floats
    duals: Floats


def solve_interior(program: LinearProgram, columns: Ints, costs: Floats) -> InteriorSolution | None:
    """Minimise costs · x[columns]. None proves nothing: only the simplex method is trusted to say "infeasible"."""
    size, matrix, (lower, upper) = program.n_columns, program.matrix(), program.row_bounds()
    used = np.isfinite(upper)
    equalities = max(int(used.sum()), 1)
    excess = np.where(used, -np.inf, lower)  # by how much each row that is left out is broken
    wanted = _FIRST_ROWS * equalities
    while True:
        used[np.argsort(-excess)[:wanted]] = True
        part = LinearProgram()
        everything = part.add_columns(program.lower[:size], program.upper[:size])
        part.add_rows(matrix[used], everything, lower[used], upper[used])
        if (found := part.minimise_interior(columns, costs)) is None:
            return None
        point = np.array(found.col_value)
        excess, wanted = np.where(used, -np.inf, lower - matrix @ point), _MORE_ROWS * equalities
        if excess.max() <= TOLERANCE:
            break
    duals, least = np.zeros(program.n_rows), program.lower[:size]
    duals[used] = found.row_dual
    return InteriorSolution(np.where(point - least < np.minimum(found.col_dual, _PRESSED), least, point), duals)
