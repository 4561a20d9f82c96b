"""Kernels that solve v = r + M v, where M is a Markov chain times the discount.

A chain is `(starts, columns, weights)`, a CSR matrix whose rows may repeat a column. Indices are unsigned because
numba then skips its test for negative ones. `columns` may be empty if each row is, or has every column in order.

A kernel's argument `large` is True, or None for an MDP of at most `SMALL` states. With None, numba leaves out the
iterative methods, which take longer to compile than all the rest.
"""

import numpy as np
from numpy.typing import NDArray

from teaching_gym.checks import Floats
from teaching_gym.compiled import check_interrupt, inline, step

Rows = tuple[NDArray[np.uint32], NDArray[np.uint32], Floats]
Work = tuple[Floats, NDArray[np.uint32], Floats]  # room for LU factors, and for a state and a number for each state

RESIDUAL = 4e-15  # iteration ends at this residual, relative to the largest value
SMALL = 40  # up to this many states, elimination beats iteration at any discount
WIDE = 12  # rows this long on average repay a vectorised loop
LONG = 20_000  # a pass over this many entries takes long enough for a look at Ctrl-C to cost nothing
ROWS_PER_LOOK = 64  # rows of a batch between two looks at Ctrl-C

_MOST_ELIMINATED = 1500  # states; elimination takes about half a second here
_ELIMINATION_SPEED = 30  # n³ over this is the cost of elimination, in entries passed over
_FEWEST_STEPS = 15  # of BiCGSTAB, that can be hoped to suffice; they do on long rows, which mix fast
_STEPS = 60  # of BiCGSTAB between two checks; a chain that needs more repays a preconditioner
_NEGLIGIBLE = 1e-18  # a weight that no longer changes a sum


@step
def largest(vector: Floats) -> float:
    """Return max |vector|."""
    most = 0.0
    for i in range(vector.size):
        most = max(most, abs(vector[i]))
    return most


@step
def sweep(chain: Rows, reward: Floats, values: Floats, out: Floats) -> None:
    """Set `out` to reward + M values."""
    starts, columns, weights = chain
    if columns.size == 0:
        for s in range(reward.size):
            first, total = np.uint64(starts[s]), 0.0
            for t in range(np.uint64(starts[s + 1]) - first):
                total += weights[first + t] * values[t]
            out[s] = reward[s] + total
    elif starts[reward.size] >= WIDE * reward.size:
        for s in range(reward.size):
            total = 0.0
            for j in range(np.uint64(starts[s]), np.uint64(starts[s + 1])):
                total += weights[j] * values[columns[j]]
            out[s] = reward[s] + total
    else:
        k = starts[0]
        for s in range(reward.size):
            total = reward[s]
            while k < starts[s + 1]:
                total += weights[k] * values[columns[k]]
                k += np.uint32(1)
            out[s] = total


@inline
def scratch(n: int, entries: int) -> tuple[Rows, Work]:
    """Return an empty chain with room for `entries`, and the `work` argument of `solve`."""
    side = n if n <= SMALL else 0
    starts = np.empty(n + 1, np.uint32)
    starts[0] = 0
    chain = (starts, np.empty(entries, np.uint32), np.empty(entries))
    return chain, (np.empty((side, side)), np.empty(n, np.uint32), np.empty(n))


@step
def solve(
    chain: Rows, reward: Floats, values: Floats, discount: float, work: Work, large: bool | None, enough: float
) -> None:
    """Solve v = reward + M v, to rounding error or a residual of `enough`. `values` holds a guess, then the answer."""
    starts = chain[0]
    deterministic = True
    for s in range(reward.size):
        deterministic &= starts[s + 1] - starts[s] <= 1
    if deterministic:
        _double(chain, reward, values, work[1], work[2])
        return
    lu = work[0]
    if large is not None:  # noqa: SIM102  (numba prunes only a bare test for None)
        if reward.size > SMALL:
            if _iterate(chain, reward, values, discount, enough):
                return
            lu = np.empty((reward.size, reward.size))
    _eliminate(chain, reward, values, lu)


# Direct methods


@inline
def _double(chain: Rows, reward: Floats, values: Floats, ahead: NDArray[np.uint32], weight: Floats) -> None:
    """Solve a chain with at most one successor a state, by summing 1, 2, 4, ... steps."""
    starts, columns, weights = chain
    for s in range(reward.size):
        ahead[s], weight[s], values[s] = s, 0.0, reward[s]
        if starts[s + 1] > starts[s]:
            ahead[s], weight[s] = columns[starts[s]], weights[starts[s]]
    # v(s) = values[s] + weight[s] v(ahead[s]) holds throughout, so the update may be made in place.
    remaining = 1.0
    while remaining > 0.0:
        remaining = 0.0
        for s in range(reward.size):
            t = ahead[s]
            if t == s and weight[s] > 0.0:  # a cycle has closed, and the rest is a geometric series
                values[s], weight[s] = values[s] / (1.0 - weight[s]), 0.0
            values[s] += weight[s] * values[t]
            product = weight[s] * weight[t]
            weight[s] = product if product > _NEGLIGIBLE else 0.0
            ahead[s] = ahead[t]
            remaining += weight[s]


@inline
def _eliminate(chain: Rows, reward: Floats, values: Floats, lu: Floats) -> None:
    """Solve by Gaussian elimination in `lu`. I − M is diagonally dominant, so it needs no pivoting."""
    starts, columns, weights = chain
    n = reward.size
    for s in range(n):
        for t in range(n):
            lu[s, t] = 0.0
        lu[s, s], values[s] = 1.0, reward[s]
        for k in range(starts[s], starts[s + 1]):
            lu[s, columns[k] if columns.size else np.uint32(k - starts[s])] -= weights[k]
    for p in range(n):
        inverse, end = 1.0 / lu[p, p], n
        while end > p + WIDE and lu[p, end - 1] == 0.0:  # a banded chain leaves most of the row empty
            end -= 1
        for s in range(p + 1, n):
            if lu[s, p] != 0.0:
                factor = lu[s, p] * inverse
                values[s] -= factor * values[p]
                for t in range(np.uint32(p + 1), np.uint32(end)):
                    lu[s, t] -= factor * lu[p, t]
    for s in range(n - 1, -1, -1):
        total = values[s]
        for t in range(np.uint32(s + 1), np.uint32(n)):
            total -= lu[s, t] * values[t]
        values[s] = total / lu[s, s]


# Iterative methods


@step
def _relax(chain: Rows, reward: Floats, values: Floats) -> None:
    """Make a Gauss-Seidel pass up the states and one down, in place. That solves a triangular chain exactly."""
    starts, columns, weights = chain
    n = reward.size
    for i in range(2 * n):
        s = np.uint32(i if i < n else 2 * n - 1 - i)
        total, stays = reward[s], 0.0
        k = starts[s]
        while k < starts[s + np.uint32(1)]:
            t = columns[k] if columns.size else np.uint32(k - starts[s])
            if t == s:
                stays += weights[k]
            else:
                total += weights[k] * values[t]
            k += np.uint32(1)
        values[s] = total / (1.0 - stays) if stays > 0.0 else total


@inline
def _band(chain: Rows) -> tuple[int, int]:
    """Return the most that a move raises the state's number, and the most that one lowers it."""
    starts, columns, _ = chain
    n, up, down = starts.size - 1, 0, 0
    if columns.size == 0:
        return n, n
    for s in range(n):
        k = starts[s]
        while k < starts[s + 1]:
            up, down = max(up, columns[k] - s), max(down, s - columns[k])
            k += np.uint32(1)
        if min(up, down) > n // 2:
            return n, n
    return up, down


@step
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(left.size):
        total += left[i] * right[i]
    return total


@step
def _copy(source: Floats, out: Floats) -> None:
    for i in range(source.size):
        out[i] = source[i]


@step
def _apply(chain: Rows, relaxed: bool, zero: Floats, vector: Floats, out: Floats) -> None:
    """Set `out` to (I − M) `vector`; if `relaxed`, with `_relax` as the preconditioner."""
    if relaxed:
        _copy(vector, out)
        _relax(chain, zero, out)
    else:
        sweep(chain, zero, vector, out)
    for i in range(vector.size):
        out[i] = vector[i] - out[i]


@step
def _bicgstab(chain: Rows, relaxed: bool, residual: Floats, goal: float, steps: int, values: Floats) -> None:
    """Move `values` towards the solution, given their `residual` (van der Vorst, 1992). It may break down."""
    n = residual.size
    work = np.empty((7, n))
    zero, r, p, v, t, shadow, change = work[0], work[1], work[2], work[3], work[4], work[5], work[6]
    for i in range(n):
        zero[i], change[i], r[i] = 0.0, 0.0, 0.0 if relaxed else residual[i]
        golden = i * 0.6180339887  # the usual shadow, the residual, breaks down at once if that is sparse
        shadow[i] = golden - np.floor(golden) - 0.4
    if relaxed:
        _relax(chain, residual, r)
    _copy(r, p)
    rho = _dot(shadow, r)
    for _ in range(steps):
        if chain[0][n] > LONG:
            check_interrupt()
        _apply(chain, relaxed, zero, p, v)
        alpha = rho / _dot(shadow, v)
        if not np.isfinite(alpha):
            break
        for i in range(n):
            change[i] += alpha * p[i]
            r[i] -= alpha * v[i]
        _apply(chain, relaxed, zero, r, t)
        omega = _dot(t, r) / _dot(t, t)
        if not np.isfinite(omega):
            break
        unfinished = 0
        for i in range(n):
            change[i] += omega * r[i]
            r[i] -= omega * t[i]
            unfinished += abs(r[i]) > goal
        if unfinished == 0:
            break
        previous, rho = rho, _dot(shadow, r)
        beta = rho / previous * alpha / omega
        for i in range(n):
            p[i] = r[i] + beta * (p[i] - omega * v[i])
    for i in range(n):
        values[i] += change[i]


@step
def _iterate(chain: Rows, reward: Floats, values: Floats, discount: float, enough: float) -> bool:
    """Refine `values`; return whether they are final, or False once elimination would have been quicker.

    BiCGSTAB does the work, and Gauss-Seidel where that stalls.
    """
    n, (up, down) = reward.size, _band(chain)
    if up == 0 or down == 0:
        _relax(chain, reward, values)
        return True
    most = int(200.0 / (1.0 - discount)) + 1000  # a third of these, of Gauss-Seidel alone, reach rounding error
    if n <= _MOST_ELIMINATED:
        elimination = (n * up * down) // _ELIMINATION_SPEED + n * n // 2
        most = min(most, elimination // (np.int64(chain[0][n]) + n) + _FEWEST_STEPS * (chain[0][n] >= WIDE * n))
        if most < _FEWEST_STEPS:
            return False
    residual, trial = np.empty(n), np.empty(n)
    _copy(values, trial)
    least_error, steps, taken = np.inf, min(_STEPS, most), 0
    while True:
        sweep(chain, reward, trial, residual)
        for s in range(n):
            residual[s] -= trial[s]
        error, goal = largest(residual), max(enough, RESIDUAL * max(largest(trial), largest(reward)))
        better = (error < 0.5 * least_error or error <= goal) and np.isfinite(_dot(trial, trial))
        if better:
            least_error = error
            _copy(trial, values)
            if error <= goal:
                return True
        if taken >= most:
            return n > _MOST_ELIMINATED
        if better:
            _bicgstab(chain, taken > 0, residual, 0.5 * goal, steps, trial)
        else:
            for _ in range(steps):
                check_interrupt()
                _relax(chain, reward, values)
            _copy(values, trial)
            least_error = np.inf
        taken += steps
        steps = min(steps if better else 2 * steps, most - taken)
