"""Planning kernels for batches in which each row may have a discount of its own, with a hard or a soft maximum.

`scales`, `discounts` and `large` are as in `evaluation`.
"""

import numpy as np

from teaching_gym.checks import Bools, Floats, Ints
from teaching_gym.compiled import check_interrupt, kernel, step
from teaching_gym.mdp.chains import LONG, ROWS_PER_LOOK, Rows, largest, scratch, solve, sweep
from teaching_gym.mdp.evaluation import mix
from teaching_gym.mdp.planning import MAX_REWARD, SOLVED, plan

_ROUNDING = 1e-14  # the residual that is allowed in a state, over the size of its value and reward
_NEAR = 1e-12  # a residual below this share of the largest value may be rounding error too,
_MOST_STALLS = 8  # and is taken for that once so many Newton steps have not halved it
_ROUGHEST = 0.01  # the share of its residual that an iterative solve may leave; less as Newton closes in
_LOOKAHEAD = 3  # steps of soft value iteration before the first Newton step; each costs far less than one
_SMALLEST_ODDS = -700.0  # exp of less is subnormal, which is slow and adds nothing
_MAX_VALUE = 1e10 * MAX_REWARD  # more, or NaN, comes of a state with every action forbidden, or of a tiny η


@step
def _scale(weights: Floats, scale: float, out: Floats) -> None:
    for k in range(weights.size):
        out[k] = scale * weights[k]


@kernel
def plan_each(
    rows: Rows, barrier: Floats, discounts: Floats, rewards: Floats, policies: Ints, values: Floats, qs: Floats,
    doubts: Bools, large: bool | None,
) -> int:  # fmt: skip
    """`planning.plan` with a discount for each reward. `rows` holds plain probabilities."""
    discounted, flags = (rows[0], rows[1], np.empty(rows[2].size)), SOLVED
    n = barrier.size // qs.shape[1]
    for i in range(discounts.size):
        if i % ROWS_PER_LOOK == ROWS_PER_LOOK - 1:
            check_interrupt()
        _scale(rows[2], discounts[i], discounted[2])
        reward, at = rewards[i * barrier.size : (i + 1) * barrier.size], slice(i * n, (i + 1) * n)
        one = plan(discounted, barrier, discounts[i], reward, policies[at], values[at], qs[at], doubts[i:], large)
        if one == 0:
            return 0
        flags |= one
    return flags


@step
def _soften(q: Floats, eta: float, policy: Floats, values: Floats) -> None:
    """Set `policy` to the softmax of η `q` in each state, and `values` to logsumexp(η `q`) / η."""
    actions = q.size // values.size
    for s in range(values.size):
        first, end = np.uint32(s * actions), np.uint32((s + 1) * actions)
        best, mass = -np.inf, 0.0
        for pair in range(first, end):
            best = max(best, q[pair])
        for pair in range(first, end):
            odds = eta * (q[pair] - best)
            policy[pair] = 1.0 if odds == 0.0 else np.exp(odds) if odds > _SMALLEST_ODDS else 0.0
            mass += policy[pair]
        for pair in range(first, end):
            policy[pair] /= mass
        values[s] = best + np.log(mass) / eta


@step
def _subtract(value: Floats, reward: Floats, policy: Floats, eta: float, backup: Floats) -> float:
    """Turn `backup` into the residual of `value`, which is 0 where it is within that state's own rounding error.

    Return the least such error, or 0 if a value is not usable.
    """
    actions, least = reward.size // value.size, np.inf
    for s in range(value.size):
        size = abs(backup[s]) + 1.0 / eta
        for pair in range(np.uint32(s * actions), np.uint32((s + 1) * actions)):
            size += policy[pair] * abs(reward[pair]) if policy[pair] > 0.0 else 0.0
        if not size <= _MAX_VALUE:
            return 0.0
        gap = backup[s] - value[s]
        backup[s], least = gap if abs(gap) > _ROUNDING * size else 0.0, min(least, _ROUNDING * size)
    return least


@kernel
def plan_soft(
    rows: Rows, barrier: Floats, scales: Floats, discounts: Floats, etas: Floats, rewards: Floats, warm: bool,
    values: Floats, qs: Floats, large: bool | None,
) -> bool:  # fmt: skip
    """Solve V = logsumexp(η Q) / η for each of the (N, S·A) `rewards`. Return False at one that is not usable.

    This is soft policy iteration, which is Newton's method, so a few steps suffice at any discount.
    `values` holds zeros, or a start if `warm`; then the answer.
    """
    n = values.shape[1]
    chain, work = scratch(n, rows[1].size)
    discounted = (rows[0], rows[1], np.empty(rows[2].size))
    reward, policy, residual, change = np.empty(barrier.size), np.empty(barrier.size), np.empty(n), np.empty(n)
    for i in range(rewards.shape[0]):
        value, q = values[i], qs[i]
        if i == 0 or scales[i] != scales[i - 1]:
            _scale(rows[2], scales[i], discounted[2])
        for pair in range(barrier.size):
            reward[pair] = rewards[i, pair] if barrier[pair] == 0.0 else -np.inf
            if not (abs(reward[pair]) <= MAX_REWARD or reward[pair] == -np.inf):
                return False
        for _ in range(0 if warm else _LOOKAHEAD):
            sweep(discounted, reward, value, q)
            _soften(q, etas[i], policy, value)
        least_error, stalls = np.inf, 0
        while True:
            if i % ROWS_PER_LOOK == ROWS_PER_LOOK - 1 or rows[1].size > LONG:
                check_interrupt()
            sweep(discounted, reward, value, q)
            _soften(q, etas[i], policy, residual)
            rounding = _subtract(value, reward, policy, etas[i], residual)
            error = largest(residual)
            if not rounding > 0.0:
                return False
            stalls = stalls + 1 if 0.5 * least_error <= error <= _NEAR * largest(value) else 0
            if error == 0.0 or stalls == _MOST_STALLS:
                break
            least_error = min(least_error, error)
            mix(discounted, policy, 1.0, chain)
            for s in range(n):
                change[s] = 0.0
            enough = max(error * min(_ROUGHEST, 0.5 * (1.0 - discounts[i]), etas[i] * error), 0.25 * rounding)
            solve(chain, residual, change, discounts[i], work, large, enough)
            for s in range(n):
                value[s] += change[s]
    return True
