"""Kernels that solve v = r + M v, where M is a Markov chain times the discount.

A chain is `(starts, columns, weights)`, a CSR matrix whose rows may repeat a column. Indices are unsigned because
numba then skips its test for negative ones. `columns` may be empty if each row is, or has every column in order.
"""

import numpy as np
from numpy.typing import NDArray

from teaching_gym.checks import Floats
from teaching_gym.compiled import kernel

Rows = tuple[NDArray[np.uint32], NDArray[np.uint32], Floats]

RESIDUAL = 4e-15  # iteration ends at this residual, relative to the largest value
ALWAYS_DIRECT = 40  # up to this many states, elimination beats iteration at any discount
WIDE = 12  # rows this long on average repay a vectorised loop
_MOST_DIRECT = 1500


@kernel
def largest(vector: Floats) -> float:
    """Return max |vector|."""
    most = 0.0
    for i in range(vector.size):
        most = max(most, abs(vector[i]))
    return most


@kernel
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


@kernel
def factorise(chain: Rows, lu: Floats) -> None:
    """Write the LU factors of I − M into `lu`. The matrix is diagonally dominant, so it needs no pivoting."""
    starts, columns, weights = chain
    n = lu.shape[0]
    for s in range(n):
        for t in range(n):
            lu[s, t] = 0.0
        lu[s, s] = 1.0
        for k in range(starts[s], starts[s + 1]):
            lu[s, columns[k] if columns.size else np.uint32(k - starts[s])] -= weights[k]
    for p in range(n):
        inverse = 1.0 / lu[p, p]
        for s in range(p + 1, n):
            if lu[s, p] != 0.0:
                factor = lu[s, p] * inverse
                lu[s, p] = factor
                for t in range(np.uint32(p + 1), np.uint32(n)):
                    lu[s, t] -= factor * lu[p, t]


@kernel
def substitute(lu: Floats, right: Floats, out: Floats) -> None:
    """Solve (I − M) out = right from the factors."""
    n = right.size
    for s in range(n):
        total = right[s]
        for t in range(s):
            total -= lu[s, t] * out[t]
        out[s] = total
    for s in range(n - 1, -1, -1):
        total = out[s]
        for t in range(np.uint32(s + 1), np.uint32(n)):
            total -= lu[s, t] * out[t]
        out[s] = total / lu[s, s]


@kernel
def _double(chain: Rows, reward: Floats, values: Floats) -> None:
    """Solve a chain with at most one successor a state, by summing 1, 2, 4, ... steps."""
    starts, columns, weights = chain
    n = reward.size
    ahead, weight = np.empty(n, np.uint32), np.empty(n)
    for s in range(n):
        moves = starts[s + 1] > starts[s]
        ahead[s] = columns[starts[s]] if moves else np.uint32(s)
        weight[s] = weights[starts[s]] if moves else 0.0
        values[s] = reward[s]
    # v(s) = values[s] + weight[s] v(ahead[s]) holds throughout, so the update may be made in place.
    remaining = 1.0
    while remaining > 0.0:
        remaining = 0.0
        for s in range(n):
            t = ahead[s]
            values[s] += weight[s] * values[t]
            product = weight[s] * weight[t]
            weight[s] = product if product > 1e-18 else 0.0
            ahead[s] = ahead[t]
            remaining += weight[s]


@kernel
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(left.size):
        total += left[i] * right[i]
    return total


@kernel
def _bicgstab(chain: Rows, residual: Floats, goal: float, steps: int, change: Floats) -> None:
    """Approach the solution of (I − M) change = residual (van der Vorst, 1992). It may break down; callers check."""
    n = residual.size
    work = np.zeros((6, n))
    zero, r, p, v, t, shadow = work[0], work[1], work[2], work[3], work[4], work[5]
    for i in range(n):
        change[i], r[i], p[i] = 0.0, residual[i], residual[i]
        shadow[i] = (i * 0.6180339887) % 1.0 - 0.4  # a sparse residual, the usual choice, breaks down at once
    rho = _dot(shadow, r)
    for _ in range(steps):
        sweep(chain, zero, p, v)
        for i in range(n):
            v[i] = p[i] - v[i]
        alpha = rho / _dot(shadow, v)
        if not np.isfinite(alpha):
            return
        for i in range(n):
            change[i] += alpha * p[i]
            r[i] -= alpha * v[i]
        sweep(chain, zero, r, t)
        for i in range(n):
            t[i] = r[i] - t[i]
        omega = _dot(t, r) / _dot(t, t)
        if not np.isfinite(omega):
            return
        for i in range(n):
            change[i] += omega * r[i]
            r[i] -= omega * t[i]
        if not largest(r) > goal:
            return
        previous, rho = rho, _dot(shadow, r)
        beta = rho / previous * alpha / omega
        for i in range(n):
            p[i] = r[i] + beta * (p[i] - omega * v[i])


@kernel
def _iterate(chain: Rows, reward: Floats, values: Floats, sweeps: int) -> bool:
    """Refine `values` in at most about `sweeps` passes over the chain; return whether they are exact."""
    n = reward.size
    work = np.empty((3, n))
    residual, trial, change = work[0], work[1], work[2]
    best, steps = np.inf, min(100, sweeps)  # a bare literal would compile `_bicgstab` twice
    for s in range(n):
        trial[s] = values[s]
    while True:
        sweep(chain, reward, trial, residual)
        for s in range(n):
            residual[s] -= trial[s]
        error, goal = largest(residual), RESIDUAL * max(largest(trial), largest(reward))
        better = (error < 0.5 * best or error <= goal) and np.isfinite(_dot(trial, trial))
        if better:
            best = error
            for s in range(n):
                values[s] = trial[s]
        if sweeps <= 0 or (better and error <= goal):
            return better and error <= goal
        if better:
            _bicgstab(chain, residual, 0.5 * goal, steps, change)
            for s in range(n):
                trial[s] += change[s]
        else:  # plain sweeps always converge
            for _ in range(steps):
                sweep(chain, reward, values, trial)
                sweep(chain, reward, trial, values)
            best, steps = np.inf, 2 * steps
            for s in range(n):
                trial[s] = values[s]
        sweeps -= steps


@kernel
def solve(chain: Rows, reward: Floats, values: Floats, discount: float, lu: Floats) -> None:
    """Solve v = reward + M v to rounding error. `values` holds a guess, then the answer; `lu` is from `scratch`."""
    starts = chain[0]
    n = reward.size
    single = True
    for s in range(n):
        single = single and starts[s + 1] - starts[s] <= 1
    if single:
        _double(chain, reward, values)
        return
    if n > ALWAYS_DIRECT:
        # Plain sweeps alone, which get a third of the passes or more, reach rounding error within `certain`.
        certain = int(200.0 / (1.0 - discount)) + 1000
        sweeps = certain if n > _MOST_DIRECT else min(certain, 12 + n * n * n // (30 * (int(starts[n]) + n)))
        if _iterate(chain, reward, values, sweeps) or sweeps == certain:
            return
        lu = np.empty((n, n))
    factorise(chain, lu)
    substitute(lu, reward, values)


@kernel
def scratch(n: int, entries: int) -> tuple[Rows, Floats]:
    """Return an empty chain with room for `entries`, and the `lu` argument of `solve`."""
    side = n if n <= ALWAYS_DIRECT else 0
    return (np.zeros(n + 1, np.uint32), np.empty(entries, np.uint32), np.empty(entries)), np.empty((side, side))
