"""Checks users' transitions and brings them to one form: a CSR matrix whose row s·A + a is P(s, a, ·)."""

from typing import Any

import numpy as np
from scipy import sparse

from teaching_gym.checks import Bools, floats
from teaching_gym.names import Names

MAX_STATES = 1_000_000
MAX_PAIRS = 10_000_000
MAX_ENTRIES = 50_000_000


def check_size(states: int, actions: int, entries: int = 0) -> None:
    """Refuse an MDP past the stated limits, before anything of its size is allocated."""
    for size, limit, what in (
        (states, MAX_STATES, "states"),
        (states * actions, MAX_PAIRS, "state-action pairs"),
        (entries, MAX_ENTRIES, "stored entries (large MDPs must be sparse)"),
    ):
        if size > limit:
            raise ValueError(f"transitions: too large, with {size:,} {what}; the limit is {limit:,}")


def stack(transitions: Any) -> sparse.csr_array:
    """Return the (S·A, S) matrix of an (S, A, S) array, a list of A sparse matrices, or such a matrix itself."""
    if sparse.issparse(transitions):
        if transitions.ndim == 3 and transitions.shape[0] == transitions.shape[2]:
            transitions = transitions.reshape((-1, transitions.shape[0]))
        pairs, states = transitions.shape if transitions.ndim == 2 else (0, 0)
        if not states or not pairs or pairs % states:
            raise ValueError(f"transitions: one sparse matrix must have shape (S·A, S), not {transitions.shape}")
        check_size(states, pairs // states, transitions.nnz)
        return sparse.csr_array(transitions, dtype=np.float64, copy=True)
    if isinstance(transitions, list | tuple) and any(map(sparse.issparse, transitions)):
        states, actions = np.shape(transitions[0])[0], len(transitions)
        for action, matrix in enumerate(transitions):
            if not sparse.issparse(matrix) or matrix.shape != (states, states):
                raise ValueError(f"transitions: action {action} needs a sparse matrix of shape ({states}, {states})")
        check_size(states, actions, sum(matrix.nnz for matrix in transitions))
        by_action = sparse.csr_array(sparse.vstack(transitions, format="csr"), dtype=np.float64)
        return by_action[np.arange(states * actions).reshape(actions, states).T.ravel()]
    array = transitions if isinstance(transitions, np.ndarray) else floats(transitions, "transitions")
    if array.ndim != 3 or array.shape[0] != array.shape[2] or not array.size:
        swapped = array.ndim == 3 and array.size and array.shape[1] == array.shape[2]
        hint = "; it looks like (A, S, S), so pass transitions.transpose(1, 0, 2)" if swapped else ""
        raise ValueError(f"transitions must have shape (S, A, S), not {array.shape}{hint}")
    check_size(array.shape[0], array.shape[1], array.size)
    return sparse.csr_array(floats(array, "transitions").reshape(-1, array.shape[0]))


def normalise(matrix: sparse.csr_array, used: Bools, states: Names, actions: Names) -> sparse.csr_array:
    """Empty the rows that are not `used`, and check that the others are distributions, up to rounding."""

    def place(pair: int) -> str:
        return f"state {states[pair // len(actions)]!r}, action {actions[pair % len(actions)]!r}"

    matrix.data[np.repeat(~used, np.diff(matrix.indptr))] = 0.0
    bad = ~(np.isfinite(matrix.data) & (matrix.data >= 0))
    if bad.any():
        k = bad.argmax()
        raise ValueError(
            f"transitions: {place(matrix.tocoo().row[k])} has probability {matrix.data[k]:g} of state "
            f"{states[matrix.indices[k]]!r}; none may be negative, infinite or NaN"
        )
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    widths, sums = np.diff(matrix.indptr), matrix.sum(axis=1)
    wrong = used & ~sums_to_one(sums, widths)
    if wrong.any():
        pair = int(wrong.argmax())
        hint = "; if it cannot be taken, say so with `available` or `terminal`" if sums[pair] == 0 else ""
        raise ValueError(f"transitions: the probabilities of {place(pair)} sum to {sums[pair]:.6g}, not 1{hint}")
    # Rows that are right to rounding error stay as they are, so that saving and loading changes no bit.
    matrix.data /= np.repeat(np.where(np.abs(sums - 1) > 1e-13, sums, 1.0), widths)
    return matrix


def sums_to_one(sums: Any, entries: Any) -> Any:
    """Whether each sum of so many `entries` could be 1, had they been rounded to three decimals."""
    return np.abs(sums - 1) <= np.minimum(5e-4 * entries, 5e-3) + 1e-9


def estimate(counts: sparse.csr_array) -> sparse.csr_array:
    """Return the shares of each row of (S·A, S) `counts`."""
    shares = counts.copy()
    shares.data /= np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
    return shares


def fill_unseen(counts: sparse.csr_array, wanted: Bools) -> sparse.csr_array:
    """Return `counts` with a stand-in for each of the (S, A) `wanted` pairs that has none.

    The stand-in is the pooled counts of the pair's state or, if the state was never left, of all states.
    """
    states, actions = wanted.shape
    unseen = np.flatnonzero(wanted.ravel() & (counts.sum(axis=1) == 0))
    by_state = sparse.csr_array(sparse.kron(sparse.eye_array(states), np.ones((1, actions))) @ counts)
    pools = sparse.vstack([by_state, sparse.csr_array(counts.sum(axis=0)[None])], format="csr")
    pool = np.where(by_state.sum(axis=1) > 0, np.arange(states), states)[unseen // actions]
    check_size(states, actions, counts.nnz + int(np.diff(pools.indptr)[pool].sum(dtype=np.int64)))
    return counts + sparse.csr_array((np.ones(unseen.size), (unseen, pool)), (states * actions, states + 1)) @ pools
