"""The reward model: reward(s, a) = base(s, a) + features(s, a) · weights + payments(s, a) · incentive.

K is the number of weights and M the number of levers, the entries of an incentive.
"""

import copy
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from teaching_gym.checks import Bools, Floats, Ints, floats
from teaching_gym.compiled import kernel
from teaching_gym.mdp import MDP
from teaching_gym.mdp.chains import Rows, sweep
from teaching_gym.mdp.systems import rows_of
from teaching_gym.names import Names, unknown

_MOST_DENSE = 100_000  # entries; up to here, dense arrays are compared sooner than sparse ones
_SAME = 1e-13  # terms this close, relatively, differ by rounding error alone


class Term:
    """A linear map from a vector of named entries to a reward.

    Attributes:
        matrix: sparse, (S·A, entries).
        names: of the entries.
        kind: "state", "state-action" or "custom".
    """

    def __init__(self, mdp: MDP, places: Any, names: Iterable[object] | None, entry: str, argument: str) -> None:
        """Read `places`: "state", "state-action", an (S, A, K) array, a sparse (S·A, K) matrix, or a mapping.

        The mapping gives each entry's places, as a list or as a mapping to amounts. A place is a state or a
        (state, action) tuple.
        """
        self.kind = places if isinstance(places, str) else "custom"
        pairs = mdp.n_pairs
        default_names: Iterable[object] | None = None
        if self.kind == "state" and isinstance(places, str):
            matrix, default_names = sparse.kron(sparse.eye_array(mdp.n_states), np.ones((mdp.n_actions, 1))), mdp.states
        elif self.kind == "state-action":
            matrix, default_names = sparse.eye_array(pairs), _pair_names(mdp)
        elif isinstance(places, str):
            raise ValueError(f"{argument}: {unknown('kind', places, ['state', 'state-action'])}")
        elif isinstance(places, Mapping):
            matrix, default_names = _from_mapping(mdp, places, argument), places
        elif sparse.issparse(places):
            matrix = places
        else:
            array = floats(places, argument)
            if array.ndim != 3 or array.shape[:2] != mdp.shape:
                raise ValueError(f"{argument} must have shape ({mdp.n_states}, {mdp.n_actions}, K), not {array.shape}")
            matrix = array.reshape(pairs, array.shape[2])
        if matrix.shape[0] != pairs or not matrix.shape[1]:
            raise ValueError(f"{argument} needs {pairs} rows, one per pair, and at least one {entry}")
        self.matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
        self.matrix.sum_duplicates()
        self.matrix.eliminate_zeros()
        if (bad := ~np.isfinite(self.matrix.data)).any():
            pair = self.matrix.tocoo().row[bad.argmax()]
            raise ValueError(f"{argument} is {self.matrix.data[bad][0]} at {mdp.place(*divmod(pair, mdp.n_actions))}")
        self.size: int = self.matrix.shape[1]
        self.names = Names.of(entry, default_names if names is None else names, self.size)
        if self.kind == "state-action":
            self.names.axes = mdp.states, mdp.actions
        self._rows = rows_of(self.matrix)
        self._shape, self._pairs = mdp.shape, pairs

    def add(self, rewards: Floats, vectors: Floats) -> Floats:
        """Return (1 or N, S, A) `rewards` plus the term of (1 or N, entries) `vectors`, as (N, S, A)."""
        if vectors.shape[1:] != (self.size,) or rewards.shape[1:] != self._shape:
            raise ValueError(f"expected {self.size} {self.names.kind}s a row, got shape {vectors.shape}")
        size = len(vectors) if len(rewards) == 1 else len(rewards)
        if len(vectors) not in (1, size):
            raise ValueError(f"expected 1 or {size} rows of {self.names.kind}s, got {len(vectors)}")
        out, flat = np.empty((size, self._pairs)), np.ascontiguousarray(rewards).reshape(-1, self._pairs)
        _add(self._rows, flat, np.ascontiguousarray(vectors, dtype=np.float64), out)
        return out.reshape(size, *self._shape)

    def pull_back(self, by_pair: Floats) -> Floats:
        """Return the (N, entries) slopes of a function whose slopes in the reward are (N, S, A)."""
        return (self._transposed @ by_pair.reshape(len(by_pair), -1).T).T

    @cached_property
    def strengths(self) -> Floats:
        """The largest change of a reward by a unit of each entry, or 1 for an entry that changes none."""
        largest = largest_by_column(self.matrix)
        return np.where(largest > 0, largest, 1.0)

    @cached_property
    def _transposed(self) -> sparse.csc_array:
        return self.matrix.T

    def read(self, vector: Any, argument: str) -> Floats:
        """Return a checked vector from an array or a mapping by name. State-action entries may come as (S, A)."""
        return self.names.vector(vector, argument)


class RewardModel:
    """The learner's reward as a function of its weights and the incentive.

    Attributes:
        base: (S, A), the known part.
        features, payments: the terms of the weights and of the incentive.
    """

    def __init__(self, mdp: MDP, base: Floats, features: Term, payments: Term) -> None:
        self.mdp, self.base, self.features, self.payments = mdp, base, features, payments

    def table(self, weights: Floats, incentive: Floats | None = None) -> Floats:
        """Return the (S, A) reward."""
        return self.tables(weights[None], None if incentive is None else incentive[None])[0]

    def tables(self, weights: Floats, incentives: Floats | None = None) -> Floats:
        """Return (N, S, A) rewards for (1 or N, K) weights and (1 or N, M) incentives."""
        own = self.features.add(self.base[None], weights)
        return own if incentives is None else self.payments.add(own, incentives)

    @cached_property
    def payouts(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """What a unit of each lever pays out at each pair, if the lever is positive and if it is negative."""
        return self.payments.matrix.maximum(0), (-self.payments.matrix).maximum(0)

    def paid(self, incentives: Floats) -> Floats:
        """Return what (N, M) incentives pay out at each pair, (N, S, A). A fine is not income: it counts as zero."""
        paid = self.payouts[0] @ np.maximum(incentives, 0).T + self.payouts[1] @ np.maximum(-incentives, 0).T
        return np.ascontiguousarray(paid.T).reshape(len(incentives), *self.mdp.shape)

    def payout_rates(self, occupancy: Floats) -> tuple[Floats, Floats]:
        """Return the (N, M) payments for a unit of each lever, upwards and downwards, at (N, S, A) visits."""
        visits = occupancy.reshape(len(occupancy), -1).T
        return (self._payouts_by_lever[0] @ visits).T, (self._payouts_by_lever[1] @ visits).T

    @cached_property
    def _payouts_by_lever(self) -> list[sparse.csc_array]:
        return [side.T for side in self.payouts]

    @cached_property
    def canonical(self) -> Ints:
        """For each pair, (S, A), the lowest-numbered action of its state that nothing can tell from it.

        Estimated moves that agree may yet differ in truth, so there only the actions of a terminal state are merged.
        """
        mdp = self.mdp
        if self.as_estimated is not self:
            return np.where(mdp.terminal[:, None], self.as_estimated.canonical, np.arange(mdp.n_actions))
        parts, base = [mdp.matrix, self.features.matrix, self.payments.matrix], self.base.reshape(-1, 1)
        is_small = base.size * sum(part.shape[1] for part in parts) <= _MOST_DENSE
        parts = [np.hstack([base, *(part.toarray() for part in parts)])] if is_small else [base, *parts]
        # Equal rows have equal fingerprints, so only the few pairs whose fingerprints agree are compared in full.
        rng, (prints, sizes) = np.random.default_rng(0), np.zeros((2, *mdp.shape))
        for part in parts:
            probe = rng.uniform(1, 2, part.shape[1])
            prints += (part @ probe).reshape(mdp.shape)
            sizes += ((part if part is mdp.matrix else abs(part)) @ probe).reshape(mdp.shape)
        canonical = np.tile(np.arange(mdp.n_actions), (mdp.n_states, 1))
        for action in range(mdp.n_actions - 1):
            first = mdp.available[:, action] & (canonical[:, action] == action)
            close = np.abs(prints - prints[:, action, None]) <= 10 * _SAME * sizes
            states, twins = np.nonzero(close & mdp.available & (canonical > action) & first[:, None])
            if states.size:
                ours, theirs = states * mdp.n_actions + action, states * mdp.n_actions + twins
                same = np.all([_agree(part[ours], part[theirs]) for part in parts], axis=0)
                canonical[states[same], twins[same]] = action
        return canonical

    @property
    def as_estimated(self) -> "RewardModel":
        """This model in an MDP whose estimated moves are taken as true. No offer can set its duplicates apart."""
        return self if self.mdp.counts is None else self._without_counts

    @cached_property
    def _without_counts(self) -> "RewardModel":
        mdp = copy.copy(self.mdp)
        mdp.counts = None
        return RewardModel(mdp, self.base, self.features, self.payments)

    @cached_property
    def distinct(self) -> Bools:
        """(S, A) flags of the available actions that are not duplicates of a lower-numbered one."""
        return self.mdp.available & (self.canonical == np.arange(self.mdp.n_actions))

    def merge(self, policy: Ints) -> Ints:
        """Return `policy` with each action replaced by its canonical one. An entry of −1 stays."""
        return np.where(policy < 0, -1, self.canonical[np.arange(self.mdp.n_states), policy])


def largest_by_column(matrix: sparse.csr_array, rows: Ints | None = None) -> Floats:
    """Return each column's largest magnitude, in all rows or in the given `rows`."""
    sizes, largest = np.abs(matrix.data), np.zeros(matrix.shape[1])
    if rows is not None:
        sizes *= np.bincount(rows, minlength=matrix.shape[0]).repeat(np.diff(matrix.indptr))
    np.maximum.at(largest, matrix.indices, sizes)
    return largest


def _agree(ours: Any, theirs: Any) -> Bools:
    """Return which rows of two dense or sparse matrices are equal, but for rounding error."""
    return (abs(ours - theirs) > _SAME * abs(ours)).sum(axis=1) == 0


def _pair_names(mdp: MDP) -> list[str]:
    names = [f"{state}:{action}" for state in mdp.states for action in mdp.actions]
    if len(set(names)) == len(names):
        return names
    return [f"{state!r}:{action!r}" for state in mdp.states for action in mdp.actions]  # colons in names collide


def _from_mapping(mdp: MDP, entries: Mapping[Any, Any], argument: str) -> sparse.csr_array:
    pairs, columns, amounts = [], [], []
    for column, (name, places) in enumerate(entries.items()):
        where = f"{argument} {name!r}"
        if not isinstance(places, Mapping):
            listed = places if np.iterable(places) and not isinstance(places, str | tuple) else [places]
            places = {tuple(place) if isinstance(place, list | np.ndarray) else place: 1.0 for place in listed}
        for place, amount in places.items():
            state, *named = place if isinstance(place, tuple) and not mdp.states.has(place) else (place,)
            for action in [mdp.actions.find(key, where) for key in named] or range(mdp.n_actions):
                pairs.append(mdp.states.find(state, where) * mdp.n_actions + action)
                columns.append(column)
                amounts.append(amount)
    return sparse.csr_array((floats(amounts, argument), (pairs, columns)), shape=(mdp.n_pairs, len(entries)))


@kernel
def _add(rows: Rows, rewards: Floats, vectors: Floats, out: Floats) -> None:
    """Set each row of `out` to the reward plus the matrix in `rows` times the vector; one of either serves all."""
    for i in range(out.shape[0]):
        sweep(rows, rewards[min(i, rewards.shape[0] - 1)], vectors[min(i, vectors.shape[0] - 1)], out[i])
