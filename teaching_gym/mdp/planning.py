"""The planner: policy iteration over a batch of rewards.

`rows` is the (S·A, S) matrix of transition probabilities times the discount, in the form of `chains`, with each
row's columns distinct and in order. A pair is unavailable where `barrier` is −∞.

Inside, only the available pairs exist, and are called options. State s has the options `firsts[s]` up to
`firsts[s + 1]`, and a policy is the option that each state `picks`.
"""

import numpy as np
from numpy.typing import NDArray

from teaching_gym.checks import Bools, Floats, Ints
from teaching_gym.compiled import check_interrupt, inline, kernel, step
from teaching_gym.mdp.chains import (
    LONG,
    RESIDUAL,
    ROWS_PER_LOOK,
    SMALL,
    WIDE,
    Rows,
    largest,
    scratch,
    solve,
    sweep,
)

Indices = NDArray[np.uint32]

MAX_REWARD = 1e100  # the iterative solver squares the values, which must not overflow

# What `plan` returns: 0 for a reward that it cannot use, else a sum of these flags.
SOLVED = 1
DOUBTFUL = 2  # rounding error may have decided a choice
FORBIDS = 4  # a reward is −∞ at an available pair

# A lead is a tie if it is at most the larger of these shares of the values, and of the rewards that make them up.
TIE_OF_VALUES = 4e-15
TIE_OF_REWARDS = 5e-13
LONG_HORIZON = 200.0  # beyond it, a gain that passes for a tie in one step may add up to a real lead

_NOISE = 5 * RESIDUAL  # times the largest value and the horizon, more than the error of any evaluation
_UNRESOLVED = 1e-6  # a value whose own residual is this share of it was drowned by far larger ones
_LOOKAHEAD = 3  # steps of value iteration that choose a first policy; each costs less than an evaluation
_SOON_FORGOTTEN = 0.98  # up to this discount, a large MDP is solved sooner afresh than from a warm start
_SAMPLED = 32  # states whose moves tell whether an MDP is local
_NEARBY = 8  # a move is local if it changes the state's number by at most S over this
_SWEEPS = 2  # pairs of sweeps between two improvements of modified policy iteration
_LOCAL_SWEEPS = 4  # the same where moves are local, so that values spread slowly
_MOST_ROUGH = 30  # such improvements between two exact evaluations


@kernel
def plan(
    rows: Rows, barrier: Floats, discount: float, rewards: Floats, policies: Ints, values: Floats, qs: Floats,
    doubts: Bools | None = None, large: bool | None = True,
) -> int:  # fmt: skip
    """Solve N `rewards`, each by pair or by state, and return the flags above.

    The N problems' arrays lie end to end, so that those of a single one need no reshaping, which is slow beside a small
    plan. `policies` (N·S,) holds a warm start or −1, and `values` zeros; then they and `qs` (N·S, A) hold the answer.
    `doubts` (N,) is set where the answer is `DOUBTFUL`. A switch must gain more than the evaluation's error, so that
    ties cannot cycle.
    """
    n = barrier.size // qs.shape[1]
    size = policies.size // n
    width = rewards.size // max(size, 1)
    firsts, pairs, options = _list_options(rows, barrier, n)
    chain, work = scratch(n, rows[1].size)
    forward, local = False, False
    if large is not None:
        forward, local = _is_forward(firsts, options), _is_local(firsts, options)
        if _is_full(options, n):
            options, chain = (options[0], options[1][:0], options[2]), (chain[0], chain[1][:0], chain[2])
    reward, q, picks, chosen = np.empty(pairs.size), np.empty(pairs.size), np.empty(n, np.uint32), np.empty(n)
    flags = SOLVED
    for i in range(size):
        if i % ROWS_PER_LOOK == ROWS_PER_LOOK - 1 or rows[1].size > LONG:
            check_interrupt()
        policy, value, table = policies[i * n : (i + 1) * n], values[i * n : (i + 1) * n], qs[i * n : (i + 1) * n]
        cold = policy[0] < 0
        read = _read(firsts, pairs, rewards[i * width : (i + 1) * width], policy, qs.shape[1], reward, picks)
        if read == 0:
            return 0
        if large is not None:  # noqa: SIM102  (numba prunes only a bare test for None)
            if n > SMALL and (cold or forward or discount <= _SOON_FORGOTTEN):
                _start_large(firsts, options, reward, forward, local, picks, value)
                if not forward:
                    _improve_roughly(firsts, options, reward, discount, local, picks, value, q, chain, chosen, work[2])
                cold = False
        for ahead in range(_LOOKAHEAD + 1 if cold else 0):  # value iteration over a short horizon
            if ahead:
                sweep(options, reward, value, q)
            _improve(firsts, q if ahead else reward, 0.0, picks, value)
        while True:
            _select(options, reward, picks, chain, chosen)
            solve(chain, chosen, value, discount, work, large, 0.0)
            sweep(options, reward, value, q)
            error = _NOISE * largest(value) / (1.0 - discount)
            if not _improve(firsts, q, error, picks, work[2]):
                break
            if large is not None:  # noqa: SIM102
                if n > SMALL:
                    _improve_roughly(firsts, options, reward, discount, local, picks, value, q, chain, chosen, work[2])
        doubtful = _write(firsts, pairs, options, reward, discount, error, value, q, picks, policy, table)
        flags |= read | DOUBTFUL * doubtful
        if doubts is not None:
            doubts[i] = doubtful
    return flags


@inline
def _list_options(rows: Rows, barrier: Floats, n: int) -> tuple[Indices, Indices, Rows]:
    """Return `firsts`, the pair of each option, and the options' rows."""
    actions = barrier.size // n
    firsts, pairs = np.empty(n + 1, np.uint32), np.empty(barrier.size + 1, np.uint32)
    size = np.uint32(0)
    for s in range(n):
        firsts[s] = size
        for pair in range(np.uint32(s * actions), np.uint32((s + 1) * actions)):
            pairs[size] = pair
            size += np.uint32(barrier[pair] == 0.0)
    firsts[n], pairs[size] = size, barrier.size
    starts = np.empty(size + 1, np.uint32)
    for j in range(starts.size):  # the rows of unavailable pairs are empty, so the entries stay where they are
        starts[j] = rows[0][pairs[j]]
    return firsts, pairs[:size], (starts, rows[1], rows[2])


@step
def _read(
    firsts: Indices, pairs: Indices, given: Floats, warm: Ints, actions: int, reward: Floats, picks: Indices
) -> int:
    """Take the options' `reward` from one `given` by pair or by state, and `picks` from `warm`; return the flags."""
    by_state, flags = given.size == picks.size, SOLVED
    for s in range(picks.size):
        wanted, pick = s * actions + warm[s], -1
        for j in range(firsts[s], firsts[s + 1]):
            reward[j] = given[np.uint32(s) if by_state else pairs[j]]
            if abs(reward[j]) <= MAX_REWARD:
                pick = j if (pick < 0) | (pairs[j] == wanted) else pick
            elif reward[j] == -np.inf:
                flags = SOLVED | FORBIDS
            else:
                return 0
        if pick < 0:
            return 0
        picks[s] = pick
    return flags


@step
def _select(options: Rows, reward: Floats, picks: Indices, chain: Rows, chosen: Floats) -> None:
    """Copy the rows of the `picks` into `chain`, and their rewards into `chosen`."""
    starts, columns, weights = options
    used = np.uint32(0)
    for s in range(picks.size):
        k, end = starts[picks[s]], starts[picks[s] + np.uint32(1)]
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
        chain[0][s + 1], chosen[s] = used, reward[picks[s]]


@step
def _improve(firsts: Indices, q: Floats, threshold: float, picks: Indices, best: Floats) -> bool:
    """Pick the best option wherever that gains more than `threshold`; return whether any pick changed.

    `best` gets the Q-value of each pick.
    """
    changed = False
    j = np.uint32(0)
    for s in range(picks.size):
        pick, end = picks[s], firsts[s + 1]
        needed = q[pick] + threshold
        while j < end:
            here = q[j]
            pick, needed = j if here > needed else pick, here if here > needed else needed
            j += np.uint32(1)
        changed |= pick != picks[s]
        picks[s], best[s] = pick, q[pick]
    return changed


@step
def _write(
    firsts: Indices, pairs: Indices, options: Rows, reward: Floats, discount: float, error: float, value: Floats,
    q: Floats, picks: Indices, policy: Ints, table: Floats,
) -> bool:  # fmt: skip
    """Write the `policy`, with ties to the lowest action, and the Q `table`; return whether any choice is in doubt.

    A choice is in doubt if its lead is within the evaluation's `error`, and is not plainly a tie.
    """
    actions, doubtful = table.shape[1], False
    tie, patient = max(TIE_OF_VALUES, TIE_OF_REWARDS * (1.0 - discount)), LONG_HORIZON * (1.0 - discount) < 1.0
    for s in range(picks.size):
        pick, first = picks[s], np.uint32(s * actions)
        for action in range(actions if firsts[s + 1] - firsts[s] < actions else 0):
            table[s, action] = -np.inf
        best, lowest = q[pick], pairs[pick]
        doubtful |= abs(best - value[s]) > _UNRESOLVED * (abs(best) + abs(reward[pick]))
        for j in range(firsts[s], firsts[s + 1]):
            table[s, pairs[j] - first] = q[j]
            if best - q[j] <= 2.0 * error + tie * abs(best) and j != pick:
                doubtful |= abs(best - q[j]) > tie * abs(best) or (patient and _differ(options, reward, j, pick))
                lowest = pairs[j] if pairs[j] < lowest else lowest
        policy[s] = lowest - first
    return doubtful


@inline
def _differ(options: Rows, reward: Floats, one: int, other: int) -> bool:
    """Whether two options have different rewards or moves."""
    starts, columns, weights = options
    k, shift = np.int64(starts[one]), np.int64(starts[other]) - np.int64(starts[one])
    different = reward[one] != reward[other] or starts[one + 1] + shift != starts[other + 1]
    while k < starts[one + 1] and not different:
        different = weights[k] != weights[k + shift] or (columns.size > 0 and columns[k] != columns[k + shift])
        k += 1
    return different


# Large MDPs, where an exact evaluation costs as much as many sweeps


@inline
def _is_forward(firsts: Indices, options: Rows) -> bool:
    """Whether each move leads to a later state."""
    starts, columns, _ = options
    for s in range(firsts.size - 1):
        for j in range(firsts[s], firsts[s + 1]):
            if starts[j + 1] > starts[j] and columns[starts[j]] <= s:
                return False
    return True


@inline
def _is_local(firsts: Indices, options: Rows) -> bool:
    """Whether most moves lead to states with nearby numbers, so that a pass in order carries values far."""
    starts, columns, _ = options
    n, near = firsts.size - 1, 0
    for s in range(0, n, 1 + n // _SAMPLED):
        for k in range(starts[firsts[s]], starts[firsts[s] + 1]):
            near += 1 if _NEARBY * abs(np.int64(columns[k]) - s) <= n else -1
    return near > 0 and not _is_wide(options)


@inline
def _is_full(options: Rows, n: int) -> bool:
    """Whether the rows are long, and each is empty or has all `n` columns."""
    starts = options[0]
    for j in range(starts.size - 1):
        if 0 < starts[j + 1] - starts[j] < n:
            return False
    return _is_wide(options)


@step
def _is_wide(options: Rows) -> bool:
    """Whether the rows are long. Such chains mix fast, and need fewer sweeps."""
    return options[2].size >= WIDE * (options[0].size - 1)


@inline
def _back_up(firsts: Indices, options: Rows, reward: Floats, downwards: bool, picks: Indices, value: Floats) -> None:
    """Make one pass of value iteration in place, with each loop from a state to itself summed exactly."""
    starts, columns, weights = options
    for i in range(picks.size):
        s = np.uint32(picks.size - 1 - i if downwards else i)
        best, pick, k = -np.inf, picks[s], starts[firsts[s]]
        for j in range(firsts[s], firsts[s + 1]):
            total, stays = reward[j], 0.0
            while k < starts[j + 1]:
                if columns[k] == s:
                    stays = weights[k]
                else:
                    total += weights[k] * value[columns[k]]
                k += np.uint32(1)
            total = total / (1.0 - stays) if stays > 0.0 else total
            if total > best:
                best, pick = total, j
        value[s], picks[s] = best, pick


@inline
def _start_large(
    firsts: Indices, options: Rows, reward: Floats, forward: bool, local: bool, picks: Indices, value: Floats
) -> None:
    """Find a first policy. For a `forward` MDP this is backward induction, which finds the best."""
    if forward or local:
        for turn in range(1 if forward else _LOOKAHEAD + 1):
            _back_up(firsts, options, reward, turn % 2 == 0, picks, value)
    else:
        _improve(firsts, reward, 0.0, picks, value)


@step
def _improve_roughly(
    firsts: Indices, options: Rows, reward: Floats, discount: float, local: bool, picks: Indices, value: Floats,
    q: Floats, chain: Rows, chosen: Floats, spare: Floats,
) -> None:  # fmt: skip
    """Run modified policy iteration, which evaluates by a few sweeps, until the policy settles."""
    for _ in range(_MOST_ROUGH):
        if options[2].size > LONG:
            check_interrupt()
        _select(options, reward, picks, chain, chosen)
        for _ in range(1 if _is_wide(options) else _LOCAL_SWEEPS if local else _SWEEPS):
            sweep(chain, chosen, value, spare)
            sweep(chain, chosen, spare, value)
        sweep(options, reward, value, q)
        if not _improve(firsts, q, _NOISE * largest(value) / (1.0 - discount), picks, value):
            break
