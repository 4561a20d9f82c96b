"""Kernels for given policies, (S·A,) action probabilities: their values, occupancy and trajectories."""

import numpy as np
from numpy.typing import NDArray

from teaching_gym.checks import Floats, Ints
from teaching_gym.compiled import kernel
from teaching_gym.mdp.chains import Rows, scratch, solve


@kernel
def occupy(rows: Rows, discount: float, start: Floats, policies: Floats, visits: Floats) -> None:
    """Write each policy's expected discounted visits into `visits` (N, S). The walk ends at a row of zeros."""
    starts, columns, weights = rows
    n = start.size
    actions = policies.shape[1] // n
    chain, lu = scratch(n, columns.size)
    filled = np.empty(n, np.uint32)
    for i in range(policies.shape[0]):
        for s in range(n):
            filled[s] = 0
            visits[i, s] = start[s]
        for pair in range(policies.shape[1]):  # a counting sort transposes the chain
            if policies[i, pair] > 0.0:
                for k in range(starts[pair], starts[pair + 1]):
                    filled[columns[k]] += 1
        for s in range(n):
            chain[0][s + 1] = chain[0][s] + filled[s]
            filled[s] = chain[0][s]
        for pair in range(policies.shape[1]):
            if policies[i, pair] > 0.0:
                for k in range(starts[pair], starts[pair + 1]):
                    slot = filled[columns[k]]
                    chain[1][slot], chain[2][slot] = pair // actions, policies[i, pair] * weights[k]
                    filled[columns[k]] += 1
        solve(chain, start, visits[i], discount, lu)


@kernel
def evaluate(rows: Rows, discount: float, policy: Floats, reward: Floats, values: Floats) -> None:
    """Write the values of `policy` under the (S·A,) `reward` into `values`."""
    starts, columns, weights = rows
    n = values.size
    actions = policy.size // n
    chain, lu = scratch(n, columns.size)
    expected = np.zeros(n)
    used = 0
    for pair in range(policy.size):
        if policy[pair] > 0.0:
            expected[pair // actions] += policy[pair] * reward[pair]
            for k in range(starts[pair], starts[pair + 1]):
                chain[1][used], chain[2][used] = columns[k], policy[pair] * weights[k]
                used += 1
        chain[0][pair // actions + 1] = used
    solve(chain, expected, values, discount, lu)


@kernel
def appraise(rows: Rows, discount: float, start: Floats, policies: Ints, reward: Floats, worth: Floats) -> None:
    """Write start · values of each of the (N, S) `policies`, which are actions, under the (S, A) `reward`."""
    starts, columns, weights = rows
    n, actions = reward.shape
    chain, lu = scratch(n, columns.size)
    chosen, values = np.empty(n), np.empty(n)
    for i in range(worth.size):
        used = 0
        for s in range(n):
            a, chosen[s], values[s] = policies[i, s], 0.0, 0.0
            if 0 <= a < actions:
                chosen[s] = reward[s, a]
                for k in range(starts[s * actions + a], starts[s * actions + a + 1]):
                    chain[1][used], chain[2][used] = columns[k], weights[k]
                    used += 1
            chain[0][s + 1] = used
        solve(chain, chosen, values, discount, lu)
        worth[i] = 0.0
        for s in range(n):
            worth[i] += start[s] * values[s]


@kernel
def reach(rows: Rows, policy: Ints, reached: NDArray[np.bool_]) -> None:
    """Extend `reached` to all that `policy` leads to from there. It stops where the policy is negative."""
    starts, columns, _ = rows
    actions = (starts.size - 1) // policy.size
    stack = np.empty(policy.size, np.int64)
    top = 0
    for s in range(policy.size):
        if reached[s]:
            stack[top] = s
            top += 1
    while top:
        top -= 1
        s = stack[top]
        if policy[s] >= 0:
            pair = s * actions + policy[s]
            for k in range(starts[pair], starts[pair + 1]):
                if not reached[columns[k]]:
                    reached[columns[k]] = True
                    stack[top] = columns[k]
                    top += 1


@kernel
def draw(weights: Floats, uniform: float) -> int:
    """Return the index at quantile `uniform` of non-negative `weights`, whose sum is positive."""
    total = 0.0
    for i in range(weights.size):
        total += weights[i]
    left, last = uniform * total, 0
    for i in range(weights.size):
        if weights[i] > 0.0:
            left, last = left - weights[i], i
            if left < 0.0:
                break
    return last


@kernel
def move(rows: Rows, pair: int, uniform: float) -> int:
    """Return the state after `pair`, or −1 if the episode ends there."""
    starts, columns, weights = rows
    first, end = starts[pair], starts[pair + 1]
    return int(columns[first + draw(weights[first:end], uniform)]) if end > first else -1


@kernel
def walk(rows: Rows, policy: Floats, firsts: Ints, uniforms: Floats, steps: Ints) -> None:
    """Fill `steps` (episodes, horizon, 2) with states and actions, using `uniforms` of the same shape."""
    for episode in range(steps.shape[0]):
        s = firsts[episode]
        for t in range(steps.shape[1]):
            a = draw(policy[s], uniforms[episode, t, 0])
            steps[episode, t, 0], steps[episode, t, 1] = s, a
            s = move(rows, s * policy.shape[1] + a, uniforms[episode, t, 1])
            if s < 0:
                break
