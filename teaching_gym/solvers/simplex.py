"""Kernels of a dense simplex method for small programs, whose every answer is checked against the original rows.

A search solves thousands of programs that differ in a few bounds. Each takes a few pivots, far less than the set-up of
a call to a general solver. The variables are the n columns x, then the m rows' activities A x. The (m, n) `tableau`
gives the `basic` variables as linear functions of the `resting` ones.

`optimise` is plain Python, since numba would compile each of its steps again inside it.
"""

from typing import Any

import numpy as np

from teaching_gym.checks import Floats, Ints
from teaching_gym.compiled import kernel, step

TOLERANCE = 1e-8  # of feasibility, in the program's own units
SOLVED, IMPOSSIBLE, UNSURE = 0, 1, 2
_NO_PIVOT, _DOUBTFUL_PIVOT = 3, 4  # how the dual method stops at a row that may prove the program impossible
_DOUBTFUL_PIVOTS = 100  # that one solve may take
_NONE: Any = np.int64(-1)  # no row or column; with a plain −1, numba would compile `_pivot` a second time for it
_FLAT = 1e-10  # a smaller reduced cost is zero


@kernel
def certify(matrix: Floats, costs: Floats, lower: Floats, upper: Floats, duals: Floats) -> float:
    """Return a number that costs · x is not below at any feasible x, whatever the `duals` (weak duality).

    With costs of zero, a positive number proves that there is no such x. Duals of a useless sign are set to zero.
    """
    m, n = matrix.shape
    left = np.empty(n)
    for j in range(n):
        left[j] = costs[j]
    total, size, largest = 0.0, 0.0, 1.0
    for i in range(m):
        bound = lower[n + i] if duals[i] > 0.0 else upper[n + i]
        if duals[i] == 0.0 or np.isinf(bound):
            duals[i] = 0.0
            continue
        total, size, largest = total + duals[i] * bound, size + abs(duals[i] * bound), max(largest, abs(duals[i]))
        for j in range(n):
            left[j] -= duals[i] * matrix[i, j]
    for j in range(n):
        bound = lower[j] if left[j] > 0.0 else upper[j]
        if np.isfinite(bound):
            total, size = total + left[j] * bound, size + abs(left[j] * bound)
        elif abs(left[j]) > 1e-12 * largest:  # less is rounding error in a sum that cancels
            return -np.inf
    return total - 1e-14 * size


@step
def _pivot(tableau: Floats, reduced: Floats, basic: Ints, resting: Ints, i: int, j: int) -> None:
    m, n = tableau.shape
    row, inverse = np.empty(n), 1.0 / tableau[i, j]
    for k in range(n):
        row[k] = -inverse * tableau[i, k]
    row[j] = inverse
    for r in range(m):
        factor, tableau[r, j] = tableau[r, j], 0.0
        if abs(factor) > 1e-15:
            for k in range(n):
                tableau[r, k] += factor * row[k]
    factor, reduced[j] = reduced[j], 0.0
    for k in range(n):
        tableau[i, k] = row[k]
        reduced[k] += factor * row[k]
    basic[i], resting[j] = resting[j], basic[i]


@kernel
def _price(tableau: Floats, basic: Ints, resting: Ints, costs: Floats, reduced: Floats) -> None:
    m, n = tableau.shape
    for j in range(n):
        reduced[j] = costs[resting[j]] if resting[j] < n else 0.0
    for i in range(m):
        if basic[i] < n and costs[basic[i]] != 0.0:
            for j in range(n):
                reduced[j] += costs[basic[i]] * tableau[i, j]


@kernel
def _shift(tableau: Floats, basic: Ints, moves: Floats, point: Floats) -> None:
    """Move the basic variables as the resting ones move by `moves`."""
    for i in range(basic.size):
        total = 0.0
        for j in range(moves.size):
            total += tableau[i, j] * moves[j]
        point[basic[i]] += total


@kernel
def _dual(
    tableau: Floats,
    basic: Ints,
    resting: Ints,
    lower: Floats,
    upper: Floats,
    reduced: Floats,
    point: Floats,
    duals: Floats,
    insist: bool,
) -> int:
    """Pivot until `point` is feasible, with steepest-edge pricing and the ratio test of Harris (1973).

    It stops at a row that no sound pivot can mend, and writes that row's `duals`. With `insist` it takes the first
    pivot all the same.
    """
    m, n = tableau.shape
    gains = np.empty(n)
    for pivots in range(200 + 10 * n):
        i, best, size = _NONE, 0.0, 1.0
        for r in range(m):
            miss = max(lower[basic[r]] - point[basic[r]], point[basic[r]] - upper[basic[r]])
            if miss > TOLERANCE / 2 and miss * miss > best:
                norm = 1.0
                for k in range(n):
                    norm += tableau[r, k] * tableau[r, k]
                if miss * miss > best * norm:
                    i, best, size = r, miss * miss / norm, np.sqrt(norm)
        if i < 0:
            return SOLVED
        leaving = basic[i]
        sign, target = (1.0, lower[leaving]) if point[leaving] < lower[leaving] else (-1.0, upper[leaving])
        limit, reach = np.inf, 0.0
        for k in range(n):
            gain, v = sign * tableau[i, k], resting[k]
            room = upper[v] - point[v] if gain > 0.0 else point[v] - lower[v]
            gains[k] = gain if room > 0.0 and abs(gain) > 1e-11 * size else 0.0
            if gains[k] != 0.0:
                limit, reach = min(limit, max(reduced[k] / gain, 0.0) + 1e-9 / abs(gain)), reach + abs(gain) * room
        j = _NONE
        for k in range(n):
            if gains[k] != 0.0 and reduced[k] / gains[k] <= limit and (j < 0 or abs(gains[k]) > abs(gains[j])):
                j = k
        doubtful = j < 0 or reach < abs(target - point[leaving]) or abs(gains[j]) < 1e-6 * size
        if doubtful and (pivots or not insist):
            for r in range(m):
                duals[r] = sign / size if n + r == leaving else 0.0
            for k in range(n):
                if resting[k] >= n and abs(tableau[i, k]) > 1e-14 * size:
                    duals[resting[k] - n] = -sign * tableau[i, k] / size
            return _NO_PIVOT if j < 0 else _DOUBTFUL_PIVOT
        if reduced[j] / gains[j] < 0.0:
            reduced[j] = 0.0
        move = (target - point[leaving]) / tableau[i, j]
        for r in range(m):
            point[basic[r]] += move * tableau[r, j]
        point[resting[j]], point[leaving] = point[resting[j]] + move, target
        _pivot(tableau, reduced, basic, resting, i, j)
    return UNSURE


@kernel
def _primal(
    tableau: Floats, basic: Ints, resting: Ints, lower: Floats, upper: Floats, reduced: Floats, point: Floats
) -> None:
    """Pivot from a feasible `point` until no reduced cost promises a gain."""
    m, n = tableau.shape
    rooms = np.empty(m)
    for _ in range(200 + 10 * n):
        j, best = _NONE, _FLAT
        for k in range(n):
            v = resting[k]
            if abs(reduced[k]) > best and (point[v] < upper[v] if reduced[k] < 0.0 else point[v] > lower[v]):
                j, best = k, abs(reduced[k])
        if j < 0:
            return
        entering = resting[j]
        sign, end = (1.0, upper[entering]) if reduced[j] < 0.0 else (-1.0, lower[entering])
        i, limit = _NONE, abs(end - point[entering])
        move = limit
        for r in range(m):
            rate, v = sign * tableau[r, j], basic[r]
            rooms[r] = np.inf
            if abs(rate) > 1e-10:
                rooms[r] = max(((upper[v] if rate > 0.0 else lower[v]) - point[v]) / rate, 0.0)
                limit = min(limit, rooms[r] + TOLERANCE / 100 / abs(rate))
        if np.isinf(limit):
            return
        for r in range(m):
            if rooms[r] <= limit and (i < 0 or abs(tableau[r, j]) > abs(tableau[i, j])):
                i, move = r, rooms[r]
        for r in range(m):
            point[basic[r]] += sign * move * tableau[r, j]
        point[entering] = end if i < 0 else point[entering] + sign * move
        if i >= 0:
            point[basic[i]] = upper[basic[i]] if sign * tableau[i, j] > 0.0 else lower[basic[i]]
            _pivot(tableau, reduced, basic, resting, i, j)


@kernel
def _rest(resting: Ints, lower: Floats, upper: Floats, reduced: Floats, point: Floats, moves: Floats) -> None:
    """Put each resting variable at the bound that its cost favours, and write those `moves` from a point of zeros.

    Where there is no such bound, the cost is changed until the point is feasible.
    """
    n = resting.size
    for v in range(point.size):
        point[v] = 0.0
    for j in range(n):
        v, nudge = resting[j], 1e-6 * (1.0 + (j * 0.618034) % 1.0)  # unequal nudges keep ties from cycling
        up, down = reduced[j] < -_FLAT and upper[v] < np.inf, reduced[j] > _FLAT and lower[v] > -np.inf
        if not (up or down) and (v >= n or not lower[v] < 0.0 < upper[v]):
            down, up = lower[v] > -np.inf, upper[v] < np.inf
        if down:
            point[v], reduced[j] = lower[v], max(reduced[j], 0.0) + nudge
        elif up:
            point[v], reduced[j] = upper[v], min(reduced[j], 0.0) - nudge
        else:
            reduced[j] = 0.0
        moves[j] = point[v]


@kernel
def _read_duals(matrix: Floats, resting: Ints, reduced: Floats, point: Floats, duals: Floats, moves: Floats) -> None:
    """Write the `duals` of an optimal basis, and the `moves` that take the tableau's rounding error out of `point`."""
    m, n = matrix.shape
    for i in range(m):
        duals[i] = 0.0
    for j in range(n):
        moves[j] = 0.0
        if resting[j] >= n:
            duals[resting[j] - n], moves[j] = reduced[j], point[resting[j]]
            for k in range(n):
                moves[j] -= matrix[resting[j] - n, k] * point[k]


@kernel
def _cost_to_certify(matrix: Floats, costs: Floats, lower: Floats, upper: Floats, point: Floats) -> float:
    """Return the cost of `point` less the tolerance, or ∞ if it breaks an original row or bound."""
    m, n = matrix.shape
    for i in range(m):
        activity = 0.0
        for j in range(n):
            activity += matrix[i, j] * point[j]
        point[n + i] = activity
    for v in range(n + m):
        if not lower[v] - TOLERANCE <= point[v] <= upper[v] + TOLERANCE:
            return np.inf
    total, size = 0.0, 1.0
    for j in range(n):
        total, size = total + costs[j] * point[j], size + abs(costs[j] * point[j])
    return total - TOLERANCE * size


def optimise(
    matrix: Floats,
    tableau: Floats,
    basic: Ints,
    resting: Ints,
    costs: Floats,
    lower: Floats,
    upper: Floats,
    point: Floats,
    duals: Floats,
) -> int:
    """Minimise costs · x from the tableau's basis. Write the solution into `point`, or a proof of none into `duals`."""
    reduced, moves = np.empty(costs.size), np.empty(costs.size)
    _price(tableau, basic, resting, costs, reduced)
    _rest(resting, lower, upper, reduced, point, moves)
    _shift(tableau, basic, moves, point)
    for attempt in range(_DOUBTFUL_PIVOTS):
        status = _dual(tableau, basic, resting, lower, upper, reduced, point, duals, attempt > 0)
        if status >= _NO_PIVOT and certify(matrix, np.zeros(costs.size), lower, upper, duals) > TOLERANCE / 100:
            return IMPOSSIBLE
        if status != _DOUBTFUL_PIVOT:
            break
    if status != SOLVED:
        return UNSURE
    _price(tableau, basic, resting, costs, reduced)
    for mended in (False, True):  # the nudged costs mostly have the same optimum as the true ones
        if mended:
            _primal(tableau, basic, resting, lower, upper, reduced, point)
        _read_duals(matrix, resting, reduced, point, duals, moves)
        _shift(tableau, basic, moves, point)
        needed = _cost_to_certify(matrix, costs, lower, upper, point)
        if certify(matrix, costs, lower, upper, duals) >= needed:
            return SOLVED
    return UNSURE
