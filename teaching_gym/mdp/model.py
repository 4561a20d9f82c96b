"""The MDP without its reward.

Notation: S states, A actions, N rewards in a batch. The pair (s, a) has the index s·A + a.
"""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import sparse

from teaching_gym.checks import Bools, Floats, Ints, count, floats
from teaching_gym.compiled import specialise
from teaching_gym.mdp import batches, evaluation, planning, ties
from teaching_gym.mdp.chains import SMALL, Rows
from teaching_gym.mdp.horizon import MAX_DISCOUNT, longest_walk
from teaching_gym.mdp.spaces import Spaces
from teaching_gym.mdp.systems import PolicySystem, Structure, rows_of
from teaching_gym.mdp.transitions import estimate, fill_unseen, normalise, stack
from teaching_gym.names import Names

_UNUSABLE = f"rewards hold NaN or a size past {planning.MAX_REWARD:g}, or forbid all of a state's actions"
_NO_DOUBTS = np.empty(1, bool)  # for the kernel to write to, where its flags say enough
_FLOAT = np.dtype(np.float64)


@cache
def _planner(large: bool | None) -> Any:
    """Return `planning.plan` without numba's look at the types, which takes a tenth of a small MDP's solve."""
    indices, numbers, table = np.empty(1, np.uint32), np.empty(1), np.empty((1, 1))
    arguments = (indices, indices, numbers), numbers, 0.5, numbers, np.empty(1, np.int64), numbers, table, _NO_DOUBTS
    return specialise(planning.plan, *arguments, large)


@dataclass(slots=True)
class Plan:
    """An optimal `policy` (S,), its `values` (S,) and `q` (S, A), which is −∞ at unavailable pairs.

    >>> tg.MDP(np.ones((1, 2, 1)), 0.5).solve([[1, 2]])
    Plan(policy=array([1]), values=array([4.]), q=array([[3., 4.]]))
    """

    policy: Ints
    values: Floats
    q: Floats


@dataclass(frozen=True)
class Grid:
    """How to draw an MDP: the (row, column) of each state, and each action's step, (0, 0) for none.

    >>> corridor = tg.Grid(cells=((0, 0), (0, 1)), moves=((0, 0), (0, 1)))  # two cells; stay, or go right
    >>> tg.MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], 0.9, grid=corridor).grid.cells[1]
    (0, 1)
    """

    cells: tuple[tuple[int, int], ...]
    moves: tuple[tuple[int, int], ...]


class MDP(Spaces):
    """A finite Markov decision process without a reward (Zhang 2007, Definition 6).

    Args:
        transitions: an (S, A, S) array, a list of A sparse (S, S) matrices, or one sparse (S·A, S) matrix. Rows of
            terminal states and unavailable pairs are ignored.
        discount: above 0 and at most 0.99999, or 1 where every policy ends; or one per state.
        start: a state, or a distribution as an array or a mapping; by default the first state.
        terminal: states that pay once and end the episode, or a mask of them.
        available: an (S, A) mask of the actions that can be taken.
        states, actions: names, accepted wherever an index is.
        grid: positions for pictures.

    Attributes:
        matrix: sparse (S·A, S) probabilities, with empty rows for terminal states and unavailable pairs.
        discounted: `matrix` with each row times its state's discount; `rows` is the same for kernels.
        discounts: (S,). `discount` is the largest of them.
        effective_horizon: a bound on the expected discounted steps of any policy: 1 / (1 − discount) if that is finite.
        effective_discount: the discount with that horizon; always below 1.
        counts: sparse (S·A, S), if the MDP is `from_counts`; else None. `Spaces` lists further attributes.

    >>> moves = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    >>> mdp = tg.MDP(moves, 0.5, terminal=["paid"], states=["door", "paid"], actions=["wait", "go"])
    >>> mdp.solve({"paid": 8}).values
    array([4., 8.])
    """

    def __init__(
        self,
        transitions: Any,
        discount: Any,
        *,
        start: Any = None,
        terminal: Any = (),
        available: Any = None,
        states: Iterable[object] | None = None,
        actions: Iterable[object] | None = None,
        grid: Grid | None = None,
    ) -> None:
        matrix = stack(transitions)
        n_pairs, n_states = matrix.shape
        super().__init__((n_states, n_pairs // n_states), states, actions, start, terminal, available)
        if grid is not None and (len(grid.cells), len(grid.moves)) != self.shape:
            raise ValueError(f"grid must give {self.n_states} cells and {self.n_actions} moves")
        self.grid = grid
        self.matrix = normalise(matrix, (self.available & ~self.terminal[:, None]).ravel(), self.states, self.actions)
        self.counts: sparse.csr_array | None = None
        self._cold = np.full(self.n_states, -1, np.int64)  # the policy that asks the planner for no warm start
        self._large = self.n_states > SMALL or None  # see `chains`
        self._reward_shapes = self.shape, (self.n_states,)
        self._plain_rows, self._plain = rows_of(self.matrix), Structure(self.matrix)
        self._set_discount(discount)

    @classmethod
    def from_counts(cls, counts: Any, discount: Any, *, available: Any = None, **keywords: Any) -> "MDP":
        """Estimate an MDP from how often each move was seen. It keeps `counts`, so that beliefs allow for their error.

        Args:
            counts: in any form that `transitions` takes, such as an (S, A, S) array.
            discount, keywords: as for `MDP`.
            available: an (S, A) mask; by default, the pairs that were seen. An available pair that was never seen
                is estimated by the pooled moves of its state.

        >>> mdp = tg.MDP.from_counts([[[3, 1], [0, 0]], [[0, 2], [5, 0]]], 0.9)
        >>> mdp.dense()[0, 0], mdp.available[0], mdp.sample_sizes[1]
        (array([0.75, 0.25]), array([ True, False]), array([2., 5.]))
        """
        seen = stack(counts)
        size = seen.shape[1]
        if (bad := ~(np.isfinite(seen.data) & (seen.data >= 0))).any():
            state, action = divmod(seen.tocoo().row[bad.argmax()], seen.shape[0] // size)
            raise ValueError(f"counts: state {state}, action {action} has a count of {seen.data[bad][0]:g}")
        if keywords.get("states") is not None:
            keywords["states"] = list(keywords["states"])
        terminal = Names.of("state", keywords.get("states"), size).flags(keywords.pop("terminal", ()), "terminal")
        tried = seen.sum(axis=1).reshape(size, -1) > 0
        available = tried | terminal[:, None] if available is None else floats(available, "available")
        used = (available > 0 if available.shape == tried.shape else tried) & ~terminal[:, None]
        seen.data *= np.repeat(used.ravel(), np.diff(seen.indptr))
        seen.sum_duplicates()
        seen.eliminate_zeros()
        mdp = cls(estimate(fill_unseen(seen, used)), discount, available=available, terminal=terminal, **keywords)
        mdp.counts = seen
        return mdp

    def with_discount(self, discount: Any) -> "MDP":
        """Return this MDP with another discount. The two share their transitions.

        >>> tg.MDP(np.ones((1, 1, 1)), 0.9).with_discount(0.5).solve([1]).values
        array([2.])
        """
        other = copy.copy(self)
        other._set_discount(discount)
        return other

    @cached_property
    def undiscounted(self) -> "MDP":
        """This MDP with a discount of 1. It raises a `ValueError` unless every policy ends."""
        return self.with_discount(1.0)

    def __repr__(self) -> str:
        return f"MDP({self.n_states} states, {self.n_actions} actions, discount={self.discount:g})"

    # Optimal plans

    def solve(self, reward: Any, *, warm: Any = None) -> Plan:
        """Return the optimal plan for an (S,) or (S, A) reward. Ties go to the lowest-numbered action.

        `warm` is a policy to start from. It changes the time taken, never the answer.

        >>> tg.MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], 0.9).solve([0, 1]).policy
        array([1, 0])
        """
        policy = self._cold.copy() if warm is None else self.read_actions(warm, "warm")
        if type(reward) is np.ndarray and reward.dtype is _FLOAT and reward.shape in self._reward_shapes:
            # An array that the kernel finds in order needs no other check, which spares small MDPs numpy's overhead.
            values, q, flat = np.zeros(self.n_states), np.empty(self.shape), reward.flatten()
            discount, large = self.effective_discount, self._large
            flags = _planner(large)(self.rows, self.barrier, discount, flat, policy, values, q, _NO_DOUBTS, large)
            if flags == planning.SOLVED:
                return Plan(policy, values, q)
        plans = self.solve_batch(self.reward_table(reward)[None], policy)
        return Plan(plans.policy[0], plans.values[0], plans.q[0])

    def solve_batch(
        self, rewards: Floats, warm: Ints | None = None, discounts: Any = None, *, settle_ties: bool = True
    ) -> Plan:
        """Solve (N, S, A) rewards in one compiled call. Each array of the plan gains a first axis of N.

        A reward of −∞ forbids its pair. `warm` is one policy to start from, or N. `discounts` is one for each
        reward, in place of the MDP's. Without `settle_ties`, a lead within the values' rounding error counts as a tie.

        >>> tg.MDP(np.ones((1, 1, 1)), 0.9).solve_batch(np.ones((2, 1, 1)), discounts=[0.5, 0.75]).values
        array([[2.],
               [4.]])
        """
        rewards = self._read_batch(rewards)
        size = len(rewards)
        policy, values = np.empty((size, self.n_states), np.int64), np.zeros((size, self.n_states))
        policy[:] = -1 if warm is None else warm
        q = np.empty(rewards.shape)
        doubts = np.empty(size, bool)
        arrays = rewards.ravel(), policy.ravel(), values.ravel(), q.reshape(-1, self.n_actions), doubts
        if discounts is None:
            flags = planning.plan(self.rows, self.barrier, self.effective_discount, *arrays, self._large)
        else:
            rows, _, discounts = self._each(discounts, size)
            flags = batches.plan_each(rows, self.barrier, discounts, *arrays, self._large)
        if not flags:
            raise ValueError(_UNUSABLE)
        if flags & planning.DOUBTFUL and settle_ties:
            for i in np.flatnonzero(doubts):
                mdp = self if discounts is None else self.with_discount(discounts[i])
                ties.settle(mdp, rewards[i], policy[i], values[i], q[i])
        return Plan(policy, values, q)

    def solve_within(self, reward: Floats, allowed: Bools, warm: Ints | None = None) -> Plan:
        """Return the best plan for an (S, A) reward that takes only `allowed` (S, A) actions."""
        plans = self.solve_batch(np.where(allowed, reward, -np.inf)[None], warm)
        return Plan(plans.policy[0], plans.values[0], plans.q[0])

    def solve_soft(self, rewards: Floats, eta: Any, discounts: Any = None, warm: Floats | None = None) -> Plan:
        """Solve V = logsumexp(η Q) / η for (N, S, A) rewards. The plan's policy is the most probable action.

        `eta` and `discounts` are one number or N; the latter replace the MDP's. `warm` is values to start from.

        >>> tg.MDP(np.ones((1, 2, 1)), 0.5).solve_soft(np.zeros((1, 1, 2)), eta=1).values  # log 2 / (1 − 0.5)
        array([[1.38629436]])
        """
        rewards = self._read_batch(rewards)
        size = len(rewards)
        etas, values, q = np.empty(size), np.zeros((size, self.n_states)), np.empty(rewards.shape)
        etas[:] = eta
        if not ((etas > 0) & (etas < np.inf)).all():
            raise ValueError("eta must be a finite number above 0")
        if warm is not None:
            values[:] = warm
        rows, scales, effective = self._each(discounts, size)
        flat, flat_q = rewards.reshape(size, self.n_pairs), q.reshape(size, self.n_pairs)
        arrays = scales, effective, etas, flat, warm is not None, values, flat_q
        if not batches.plan_soft(rows, self.barrier, *arrays, self._large):
            raise ValueError(_UNUSABLE)
        return Plan(self.greedy(q), values, q)

    def greedy(self, q: Floats) -> Ints:
        """Return the best action for (..., S, A) Q-values; of those equal but for rounding, the lowest-numbered."""
        best = q.max(axis=-1, keepdims=True)
        return (q >= best - ties.tie_share(self.effective_horizon) * np.abs(best)).argmax(axis=-1)

    # Given policies

    def factorize(self, policy: Any, discount: float | None = None) -> PolicySystem:
        """Return the linear system of (S,) actions or (S, A) probabilities, for many solves with one policy.

        An action of −1, or a row of zeros, ends the walk. `discount` replaces the MDP's. See `PolicySystem`.
        """
        if discount is None and self._uneven is not None:
            return PolicySystem(self._uneven, 1.0, self.effective_discount, np.asarray(policy))
        scale, effective = (self.discount, self.effective_discount) if discount is None else (discount, discount)
        return PolicySystem(self._plain, scale, effective, np.asarray(policy))

    def look_ahead(self, values: Floats, discounts: Any = None) -> Floats:
        """Return the discounted value of each pair's next state, (N, S, A), for (N, S) `values`."""
        scaled = self.discounts[:, None] if discounts is None else np.reshape(discounts, (-1, 1, 1))
        return scaled * (self._plain.operator @ values.T).T.reshape(len(values), *self.shape)

    def look_back(self, flows: Floats, discounts: Any = None) -> Floats:
        """Return the discounted arrivals in each state, (N, S), of (N, S, A) `flows`. It transposes `look_ahead`."""
        scaled = self.discounts[:, None] if discounts is None else np.reshape(discounts, (-1, 1, 1))
        return (self._plain.transposed @ (scaled * flows).reshape(len(flows), self.n_pairs).T).T

    def evaluate(self, policy: Any, reward: Any) -> Floats:
        """Return the (S,) values of a policy, given as (S,) actions or (S, A) probabilities.

        >>> tg.MDP(np.ones((1, 2, 1)), 0.5).evaluate([[0.5, 0.5]], reward=[[1, 2]])
        array([3.])
        """
        return self.evaluate_batch(self.policy_table(policy)[None], self.reward_table(reward)[None])[0]

    def evaluate_batch(self, policies: Floats, rewards: Floats, discounts: Any = None) -> Floats:
        """Return (N, S) values for (N, S, A) probabilities under (1 or N, S, A) rewards, which are not checked."""
        return self.state_values(policies, (policies * rewards).sum(axis=2), discounts)

    def state_values(self, policies: Floats, rewards: Floats, discounts: Any = None) -> Floats:
        """Return (N, S) values for (N, S, A) probabilities, under (S,) or (N, S) expected rewards by state."""
        return self._solve_each(policies, rewards, discounts, transposed=False)

    def worth(self, policies: Ints, table: Floats, start: Floats) -> Floats:
        """Return the (N,) values of (N, S) actions under an (S, A) reward, weighted by `start`. −1 ends the walk."""
        worth = np.empty(len(policies))
        policies = np.ascontiguousarray(policies)
        evaluation.appraise(self.rows, self.effective_discount, start, policies, table, worth, self._large)
        return worth

    def occupancy(self, policy: Any) -> Floats:
        """Return the policy's expected discounted visits to each pair from the start, (S, A).

        >>> tg.MDP(np.ones((1, 2, 1)), 0.5).occupancy([1])
        array([[0., 2.]])
        """
        table = self.policy_table(policy)
        return self.visits(table[None])[0, :, None] * table

    def visits(self, policies: Floats, start: Floats | None = None, discounts: Any = None) -> Floats:
        """Return (N, S) expected discounted visits for (N, S, A) probabilities, from an (S,) or (N, S) `start`.

        A row of zeros ends the walk.
        """
        return self._solve_each(policies, self.start if start is None else start, discounts, transposed=True)

    def reached(self, policy: Ints, sources: Bools | None = None) -> Bools:
        """Return the states that `policy` can reach from `sources` or the start. It stops where the policy is −1."""
        reached = self.start > 0 if sources is None else sources.copy()
        evaluation.reach(self.rows, policy, reached)
        return reached

    def simulate(
        self, policy: Any, *, episodes: int, horizon: int, rng: np.random.Generator, start: Floats | None = None
    ) -> list[Ints]:
        """Return trajectories, each a (T, 2) array of state and action. A terminal state is the last row of its own.

        >>> mdp = tg.MDP([[[0, 1]], [[0, 1]]], 0.9, terminal=[1])
        >>> mdp.simulate([0, 0], episodes=1, horizon=5, rng=np.random.default_rng(0))[0].tolist()
        [[0, 0], [1, 0]]
        """
        steps = np.full((count(episodes, "episodes", least=0), count(horizon, "horizon", least=0), 2), -1)
        firsts = rng.choice(self.n_states, episodes, p=self.start if start is None else start)
        evaluation.walk(self.rows, self.policy_table(policy), firsts, rng.random(steps.shape), steps)
        return [episode[:length] for episode, length in zip(steps, (steps[:, :, 0] >= 0).sum(axis=1), strict=True)]

    # Facts

    def dense(self) -> Floats:
        """Return the transitions as an (S, A, S) array."""
        return self.matrix.toarray().reshape(*self.shape, self.n_states)

    @property
    def sample_sizes(self) -> Floats | None:
        """How often each pair was seen, (S, A); None if the transitions are known."""
        return None if self.counts is None else self.counts.sum(axis=1).reshape(self.shape)

    @property
    def fills_in(self) -> bool:
        """Whether moves are not local, so that sparse factorisations of the MDP's chains are nearly dense."""
        return self._plain.fills_in

    @property
    def tie_tolerance(self) -> float:
        """Values that differ by less than this, times the largest |value|, are equal to within rounding error."""
        return max(1e-10, 2e-13 * self.effective_horizon)

    def least_lead(self, size: float) -> float:
        """Return a lead in Q that `solve` never takes for a tie, if no reward within reach is larger than `size`."""
        return size * ties.least_lead(self.effective_horizon)

    def _set_discount(self, discount: Any) -> None:
        given = floats(discount, "discount")
        self.discounts = self.states.vector(given if given.ndim else np.full(self.n_states, given), "discount")
        if (bad := ~((self.discounts > 0) & (self.discounts <= MAX_DISCOUNT)) & (self.discounts != 1)).any():
            raise ValueError(
                f"discount must be above 0 and below 1 (at most {MAX_DISCOUNT}), or 1 where every policy ends, "
                f"not {self.discounts[bad][0]}"
            )
        self.discount = float(self.discounts.max())
        matrix, weights = self.matrix, np.repeat(self.discounts, np.diff(self.matrix.indptr[:: self.n_actions]))
        weights *= matrix.data
        self.discounted = sparse.csr_array((weights, matrix.indices, matrix.indptr), matrix.shape)
        self.rows: Rows = (*self._plain_rows[:2], self.discounted.data)
        self._uneven = Structure(self.discounted) if self.discounts.min() < self.discount else None
        if self.discount < 1:
            self.effective_horizon, self.effective_discount = 1 / (1 - self.discount), self.discount
        else:
            ending = self.terminal | (self.discounts < 1)
            self.effective_horizon = longest_walk(self.discounted, self.available, ending, self.states)
            self.effective_discount = 1 - 1 / self.effective_horizon

    def _read_batch(self, rewards: Floats) -> Floats:
        rewards = np.ascontiguousarray(rewards, dtype=np.float64)
        if rewards.shape[1:] != self.shape:
            raise ValueError(f"rewards must have shape (N, {self.n_states}, {self.n_actions}), not {rewards.shape}")
        return rewards

    def _each(self, discounts: Any, size: int) -> tuple[Rows, Floats, Floats]:
        """Return the `rows`, `scales` and `discounts` that the kernels of `batches` take."""
        each = np.empty(size)
        each[:] = self.effective_discount if discounts is None else discounts
        if discounts is None:
            return self.rows, np.ones(size), each
        if not ((each > 0) & (each <= MAX_DISCOUNT)).all():
            raise ValueError(f"discounts must be above 0 and at most {MAX_DISCOUNT}")
        return self._plain_rows, each, each

    def _solve_each(self, policies: Floats, right: Floats, discounts: Any, *, transposed: bool) -> Floats:
        size = len(policies)
        rights, solutions = np.empty((size, self.n_states)), np.empty((size, self.n_states))
        rights[:] = right
        flat = np.ascontiguousarray(policies, dtype=np.float64).reshape(size, self.n_pairs)
        evaluation.solve_each(*self._each(discounts, size), flat, transposed, rights, solutions, self._large)
        return solutions
