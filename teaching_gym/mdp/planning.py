"""Planning kernels, over a batch of rewards.

`rows` is the (S·A, S) matrix of transition probabilities times the discount, in the form of `chains`, with each
row's columns distinct and in order. A pair is unavailable where `barrier` or the reward is −∞.
"""

import numpy as np

from teaching_gym.checks import Floats, Ints
from teaching_gym.compiled import kernel
from teaching_gym.mdp.chains import ALWAYS_DIRECT, RESIDUAL, WIDE, Rows, largest, scratch, solve, sweep

MAX_REWARD = 1e100  # the iterative solver squares the values, which must not overflow
_LOOKAHEAD = 3  # steps of value iteration that choose a first policy; each costs less than an evaluation
_SWEEPS = 4  # pairs of sweeps between two improvements of modified policy iteration


@kernel
def _noise(discount: float) -> float:
    """More than the error of any exact evaluation, relative to the largest value."""
    return 5.0 * RESIDUAL / (1.0 - discount)


@kernel
def tie_tolerance(discount: float) -> float:
    """Q-values that differ by less than this, times the largest |value|, are equal."""
    return max(1e-10, 10.0 * _noise(discount))


@kernel
def select(rows: Rows, policy: Ints, chain: Rows) -> None:
    """Copy the rows of `policy` into `chain`."""
    starts, columns, weights = rows
    actions = (starts.size - 1) // policy.size
    used = np.uint32(0)
    for s in range(policy.size):
        row = np.uint32(s * actions + policy[s])
        k, end = starts[row], starts[row + np.uint32(1)]
        if end - k >= WIDE or columns.size == 0:
            width = np.uint64(end - k)
            for j in range(width):
                chain[2][used + j] = weights[k + j]
            for j in range(width if columns.size else np.uint64(0)):
                chain[1][used + j] = columns[k + j]
            used, k = np.uint32(used + width), end
        while k < end:
            chain[1][used], chain[2][used] = columns[k], weights[k]
            used += np.uint32(1)
            k += np.uint32(1)
        chain[0][s + 1] = used


@kernel
def _improve(q: Floats, threshold: float, policy: Ints) -> int:
    """Switch to the best action wherever that gains more than `threshold`; return the number of switches."""
    actions = q.size // policy.size
    switches = 0
    for s in range(policy.size):
        first = np.uint32(s * actions)
        needed = q[first + np.uint32(policy[s])] + threshold
        for a in range(np.uint32(actions)):
            if q[first + a] > needed:
                needed, policy[s] = q[first + a], a
                switches += 1
    return switches


@kernel
def _is_full(rows: Rows, n: int) -> bool:
    """Whether each row is empty or has all `n` columns."""
    for pair in range(rows[0].size - 1):  # noqa: SIM110
        if 0 < rows[0][pair + 1] - rows[0][pair] < n:
            return False
    return True


@kernel
def _guess(rows: Rows, steps: int, reward: Floats, policy: Ints, value: Floats, q: Floats) -> None:
    """Set `policy` and `value` to the best over a short horizon."""
    actions = q.size // policy.size
    for step in range(steps + 1):
        if step:
            sweep(rows, reward, value, q)
        table = q if step else reward
        for s in range(policy.size):
            best, most = 0, -np.inf
            for a in range(actions):
                here = table[np.uint32(s * actions + a)]
                best, most = a if here > most else best, max(most, here)
            policy[s], value[s] = best, most


@kernel
def plan(
    rows: Rows, barrier: Floats, discount: float, rewards: Floats, policies: Ints, values: Floats, qs: Floats
) -> bool:
    """Solve each of the (N, S·A) `rewards`. Return False, at once, at one with NaN or a size past `MAX_REWARD`.

    `policies` (N, S) holds a warm start or −1, `values` zeros; then the answer. Small problems take policy iteration.
    Large ones take modified policy iteration until the policy settles, then the same. A switch must gain more than the
    evaluation's error, so ties cannot cycle.
    """
    n = policies.shape[1]
    actions = barrier.size // n
    chain, lu = scratch(n, rows[1].size)
    wide = rows[1].size >= WIDE * barrier.size  # such chains mix fast, and need fewer sweeps
    if wide and _is_full(rows, n):
        rows, chain = (rows[0], rows[1][:0], rows[2]), (chain[0], chain[1][:0], chain[2])
    reward, chosen, spare = np.empty(barrier.size), np.empty(n), np.empty(n)
    for i in range(rewards.shape[0]):
        policy, value, q = policies[i], values[i], qs[i]
        usable = True
        for pair in range(barrier.size):
            reward[pair] = rewards[i, pair] + barrier[pair]
            usable &= (abs(reward[pair]) <= MAX_REWARD) | (reward[pair] == -np.inf)
        if not usable:
            return False
        if policy[0] < 0:
            _guess(rows, 2 if wide else _LOOKAHEAD, reward, policy, value, q)
        for s in range(n):
            policy[s] = min(max(policy[s], 0), actions - 1)
            for a in range(actions):
                if reward[s * actions + policy[s]] == -np.inf:
                    policy[s] = a
            if reward[s * actions + policy[s]] == -np.inf:
                return False
        rough = 0 if n <= ALWAYS_DIRECT else 200
        while True:
            select(rows, policy, chain)
            for s in range(n):
                chosen[s] = reward[s * actions + policy[s]]
            if rough:
                for _ in range(1 if wide else _SWEEPS):
                    sweep(chain, chosen, value, spare)
                    sweep(chain, chosen, spare, value)
            else:
                solve(chain, chosen, value, discount, lu)
            sweep(rows, reward, value, q)
            scale = largest(value)
            switches = _improve(q, _noise(discount) * scale, policy)
            if switches == 0 and rough == 0:
                break
            rough = max(rough - 1, 0) if switches else 0
        for s in range(n):
            enough = q[s * actions + policy[s]] - tie_tolerance(discount) * scale
            for a in range(policy[s] - 1, -1, -1):
                if q[s * actions + a] >= enough:
                    policy[s] = a
    return True


@kernel
def plan_one(
    rows: Rows, barrier: Floats, discount: float, reward: Floats, policy: Ints, values: Floats, q: Floats
) -> bool:
    """`plan` for one finite (S,) or (S·A,) reward, with an (S, A) `q`. It spares small MDPs numpy's overhead."""
    table, copies = np.empty((1, barrier.size)), barrier.size // reward.size
    for i in range(reward.size):
        if reward[i] == -np.inf:
            return False
        for copy in range(copies):
            table[0, i * copies + copy] = reward[i]
    for s in range(values.size):
        values[s] = 0.0
    return plan(rows, barrier, discount, table, policy.reshape(1, -1), values.reshape(1, -1), q.reshape(1, -1))


@kernel
def is_playable(policy: Ints, barrier: Floats, partial: bool) -> bool:
    """Whether each entry of `policy` is an available action or, if `partial`, −1."""
    actions = barrier.size // policy.size
    for s in range(policy.size):
        a = policy[s]
        if not ((partial and a == -1) or (0 <= a < actions and barrier[s * actions + a] == 0.0)):
            return False
    return True
