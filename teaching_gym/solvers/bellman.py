"""The one linear model behind every solution and every proof.

Its variables are the weights w, the incentive x and the learner's values V. For each distinct pair it has the row

    V(s) − reward(s, a; w, x) − γ(s) P(s, a) · V ≥ margin(s, a),

an equality for a chosen action. The discount, and what an incentive is worth, are the learner's own.

It needs no matrix inverse, so it stays sparse. V is exact on any set of states that is closed under the chosen actions,
and an upper bound elsewhere; so the model is a relaxation until the choice is closed.

For the solver's absolute tolerances to suit any scale of reward, variables are offsets from a reference point, the
central weights with no incentive, in a common `unit`. A lever that may be negative has a second column for that side.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from teaching_gym.checks import Bools, Floats, Ints
from teaching_gym.compiled import kernel
from teaching_gym.mdp import Plan
from teaching_gym.problem import Problem
from teaching_gym.solvers.interior import solve_interior
from teaching_gym.solvers.lp import LinearProgram, LPStatus
from teaching_gym.solvers.shape import Shape, as_objective, price_unit, shape_of
from teaching_gym.solvers.simplex import TOLERANCE

_CUTS_AT_ONCE = 40  # of the rows that a solution breaks, at least the worst so many join the program
_RESOLUTION = 1e-8  # of a typical gap; a smaller lead is lost in the program's tolerance
_MARGINS_IN_A_UNIT = 1e4  # at most, so that the tolerance is a ten-thousandth of the margin or less


def forced_actions(allowed: Bools) -> Ints:
    """Return the action of each state in which (S, A) flags allow only one, and −1 elsewhere."""
    return np.where(allowed.sum(axis=1) == 1, allowed.argmax(axis=1), -1)


class Point:
    """A solution of the system, from the LP's `columns`. Most nodes only ask whether there is one, so it is lazy."""

    def __init__(self, system: "BellmanSystem", shape: Shape, columns: Floats) -> None:
        self._system, self._shape, self.columns = system, shape, columns

    @cached_property
    def weights(self) -> Floats:
        """(K,)."""
        system = self._system
        if system.known:
            return system.centre
        return system.centre + self.columns[system.weight_columns] * self._shape.per_weight * system.unit

    @cached_property
    def incentive(self) -> Floats:
        """(M,)."""
        system, sizes = self._system, self.columns[self._system.lever_columns]
        moves = np.where(sizes > 1e-3 * TOLERANCE, sizes, 0.0) * self._shape.per_lever * system.unit
        return np.bincount(self._shape.lever, moves, system.problem.incentives.size).astype(np.float64)

    @cached_property
    def values(self) -> Floats:
        """(S,)."""
        return self._system.reference.values + self.columns[self._system.value_columns] * self._system.unit


class BellmanSystem:
    """The model for weights between `low` and `high`; pass `weights` alone where they are known.

    Attributes:
        known: whether the weights are fixed.
        cap: the most that an incentive may cost; at first the budget.
        mdp: the one that the learner plans in.
        reference: its plan at the reference point.
        forced: (S,), the action of each state that has one distinct action, and −1 elsewhere.
        least_lead: the smallest lead that the program and the planner surely tell from a tie.
        margin: the problem's margin. For known weights, a margin of 0 stands for `least_lead`.
        slack: how far a lead may fall short through the solver's tolerance.
        interior: set it to try `solve_interior` on the next program. Any repair of its answer is left to the simplex.
        is_biased, planned: see `BiasedSystem`.
    """

    is_biased = False
    interior = False

    def __init__(
        self, problem: Problem, weights: Floats, low: Floats | None = None, high: Floats | None = None
    ) -> None:
        self.problem, self.centre, self.known = problem, weights, low is None
        self._shape = shape = shape_of(problem, self.known)
        self.mdp, distinct = shape.mdp, problem.rewards.distinct
        self.planned = self.forced = forced_actions(distinct)
        self.reward = problem.rewards.table(weights)
        self.reference = self.mdp.solve(self.reward)
        self._gaps = (self.reference.values[:, None] - self.reference.q).ravel()[shape.pairs]
        self._choose_scales(np.zeros(0) if low is None or high is None else (high - low) / shape.per_weight)

        self.lp = LinearProgram()
        free = np.full(self.mdp.n_states, np.inf)
        self.value_columns = self.lp.add_columns(-free, free)
        self.lever_columns = self.lp.add_columns(np.zeros(shape.lever.size), np.zeros(shape.lever.size))
        self._most_reward, self._most_loss = self.reward, 0.0
        if low is not None and high is not None:
            self._add_weights(low, high)
        self._rows = self.lp.add_rows(shape.rows, np.arange(self.lp.n_columns), -self._gaps / self.unit, np.inf)
        self._price_unit = price_unit(shape.prices, problem.budget / self.unit)
        self._costs, self._spend_rates = as_objective(shape.prices, self._price_unit), np.zeros(shape.lever.size)
        self._cost_row, self._spend_row = self.lp.add_rows(
            np.array([shape.prices / self._price_unit, self._spend_rates]), self.lever_columns, -np.inf, np.inf
        )
        self._pools: dict[str, tuple[Any, Ints, Floats]] = {}
        self.cap, self._applied_cap = problem.budget, np.nan
        self._duals: Floats | None = None

    def _choose_scales(self, widths: Floats) -> None:
        """Set the margin, the unit and the tolerances, given how far each hidden weight can move a reward.

        They follow differences of reward in live states. A constant added to all rewards moves only rounding errors.
        """
        problem, mdp, live = self.problem, self.mdp, self.problem.goal.live_states
        widths = widths[np.isfinite(widths)]
        spread = 0.1 * float(np.median(widths)) if widths.size else 0.0
        gap = max(problem.goal.typical_gap(self.reference.q), spread) or problem.margin or problem.reach or 1.0
        size = np.abs(self.reward[live[:, None] & mdp.available]).max()
        self.least_lead = max(mdp.least_lead(float(size)), _RESOLUTION * gap)
        self.margin = problem.margin or self.least_lead * self.known
        typical = max(self._gaps[live[self._shape.pairs // mdp.n_actions]].mean(), spread)
        smallest = max(problem.margin, 100 * self.least_lead)
        self.unit = float(min(max(typical, smallest), _MARGINS_IN_A_UNIT * smallest))
        self.slack = 10 * TOLERANCE * self.unit
        self._value_error = self.least_lead + 20 * mdp.tie_tolerance * np.abs(self.reference.values).max()

    def _add_weights(self, low: Floats, high: Floats) -> None:
        """Add the hidden weights' columns, and note how far they can raise or lower a reward."""
        shape, centre = self._shape, self.centre
        self.weight_columns = self.lp.add_columns(*(np.array([low, high]) - centre) / shape.per_weight / self.unit)
        self._most_reward, self._most_loss = self.reward + np.inf, np.inf
        if np.isfinite(high - low).all():
            extra = shape.gains @ (high - centre) + shape.losses @ (centre - low)
            self._most_reward = self.reward + extra.reshape(self.mdp.shape)
            self._most_loss = (shape.gains @ (centre - low) + shape.losses @ (high - centre)).max()

    def reward_at(self, weights: Floats, incentive: Floats) -> Floats:
        """Return the (S, A) reward that the learner feels."""
        return self.problem.rewards.table(weights, self._shape.worth * incentive)

    def plan(self, weights: Floats, incentive: Floats, warm: Ints | None = None) -> Plan:
        """Return what the learner does, by the planner and not the program."""
        plans = self.mdp.solve_batch(self.reward_at(weights, incentive)[None], warm)
        return Plan(plans.policy[0], plans.values[0], plans.q[0])

    def open_state(self, point: Point, choice: Ints, margins: Floats) -> int | None:
        """Return a state that is still to be decided though `choice` is closed. Only a `BiasedSystem` has any."""
        return None

    def limit_cost(self, cap: float) -> None:
        """Allow incentives that cost up to `cap`."""
        self.cap = cap

    def _apply_cap(self) -> None:
        """Bound the levers by the cap, and V by the most that they could add. That takes a plan, so it is done late."""
        mdp, shape, cap = self.mdp, self._shape, self.cap
        self._applied_cap = cap
        least, most = self.problem.incentives.bounds(cap)
        reach = np.where(shape.per_lever > 0, most[shape.lever], least[shape.lever]) / shape.per_lever
        self.lp.bound_columns(self.lever_columns, np.zeros(reach.size), reach / self.unit)
        self._limit(self._cost_row, cap / self._price_unit)
        if not (np.isfinite(reach).all() and np.isfinite(self._most_loss)):
            self.lp.bound_columns(self.value_columns, -np.inf, np.inf)
            return
        top = mdp.solve(self._most_reward + (shape.payouts @ reach).reshape(mdp.shape)).values
        # The floor never binds. With it, rounding error in a proof of infeasibility has a finite effect.
        floor = -(self._most_loss + (shape.fines @ reach).max()) * mdp.effective_horizon - self.unit - self._value_error
        ceiling = top - self.reference.values + self._value_error
        self.lp.bound_columns(self.value_columns, floor / self.unit, ceiling / self.unit)

    def cut_weights(self, normals: Floats, offsets: Floats) -> None:
        """Require normals · w + offsets ≥ 0. A row joins the model when a solution breaks it."""
        matrix = normals * self._shape.per_weight
        sizes = np.maximum(np.abs(matrix).max(axis=1), 1e-6)
        lower = -(normals @ self.centre + offsets) / self.unit
        rows, lower = matrix / sizes[:, None], lower / sizes
        if "weights" in self._pools:
            earlier, _, bounds = self._pools["weights"]
            rows, lower = sparse.vstack([sparse.csr_array(earlier), sparse.csr_array(rows)]), np.append(bounds, lower)
        self._pools["weights"] = (rows, self.weight_columns, lower)

    def cut_values(self, floor: Floats, slopes: Floats) -> None:
        """Require V ≤ floor + slopes · |x|, lazily too. `slopes` is (S, sides), for the sides in `sides`."""
        matrix = np.hstack([-np.eye(len(floor)), slopes * np.abs(self._shape.per_lever)])
        lower = (self.reference.values - floor - self._value_error) / self.unit
        self._pools["values"] = (matrix, np.concatenate([self.value_columns, self.lever_columns]), lower)

    @property
    def sides(self) -> tuple[Ints, Floats]:
        """The lever of each direction in which an incentive can move, and the worth of a unit of it, with its sign."""
        return self._shape.lever, np.sign(self._shape.per_lever) * self._shape.worth

    def observe(self, incentive: Floats, choice: Ints, tolerance: float) -> Ints:
        """Require that the weights explain `choice` (−1 where unseen) under `incentive`, with values of its own.

        Where states were not seen this is a relaxation, so it can only withhold a verdict. Return the new rows.
        """
        mdp, shape = self.mdp, self._shape
        columns = self.lp.add_columns(np.full(mdp.n_states, -np.inf), np.full(mdp.n_states, np.inf))
        felt = shape.worth * (self.problem.rewards.payments.matrix @ incentive)
        lower = (felt[shape.pairs] - self._gaps) / self.unit
        chosen = mdp.one_hot(np.where(choice < 0, self.forced, choice)).ravel()[shape.pairs]
        return self.lp.add_rows(
            shape.observed,
            np.concatenate([columns, self.weight_columns]),
            lower,
            np.where(chosen, lower + tolerance / self.unit, np.inf),
        )

    def add_slacks(self, over: Bools, rows: Ints | None = None) -> Ints:
        """Add a variable β(s) ≥ 0 for each state with pairs in `over`, and raise their margins by γβ(s).

        The margins are those of `solve`, or those in the `rows` of an observation.
        """
        mdp, pairs = self.mdp, self._shape.pairs
        flagged = np.flatnonzero(over.ravel()[pairs])
        owners = pairs[flagged] // mdp.n_actions
        states, columns = np.unique(owners, return_inverse=True)
        rows = self._rows if rows is None else rows
        slacks = self.lp.add_columns(np.zeros(states.size), np.full(states.size, np.inf))
        self.lp.set_entries(rows[flagged], slacks[columns], -mdp.discounts[owners])
        return slacks

    def add_distances(self) -> Ints:
        """Add a variable α for each weight, which is at least its distance from the centre."""
        size = self.weight_columns.size
        columns = self.lp.add_columns(np.zeros(size), np.full(size, np.inf))
        matrix = sparse.kron([[1, 1], [1, -1]], sparse.eye_array(size))
        self.lp.add_rows(matrix, np.concatenate([columns, self.weight_columns]), 0.0, np.inf)
        return columns

    def solve(
        self,
        choice: Ints,
        margins: Floats,
        *,
        occupancy: Floats | None = None,
        max_spend: float | None = None,
        thrifty: bool = False,
        objective: tuple[Ints, Floats] | None = None,
    ) -> tuple[LPStatus, Point | None]:
        """Return the cheapest point at which the learner takes `choice` (−1 for any action) with (S, A) `margins`.

        Given an (S, A) `occupancy`, its payments are at most `max_spend`, and are what is minimised if `thrifty`.
        An `objective`, of columns and their costs, is minimised in place of either.
        """
        shape = self._shape
        self._bound_rows(choice, margins)
        costs = self._costs
        if occupancy is not None:
            rates = occupancy.ravel() @ shape.payouts / (shape.worth or 1.0)
            costs = rates if thrifty else costs
            if max_spend is not None and (rates != self._spend_rates).any():
                self.lp.set_entries(np.full(rates.size, self._spend_row), self.lever_columns, rates)
                self._spend_rates = rates
        self._limit(self._spend_row, np.inf if occupancy is None or max_spend is None else max_spend)
        columns, costs = objective or (self.lever_columns, costs)
        return self.minimise(columns, costs)

    def minimise(self, columns: Ints, costs: Floats) -> tuple[LPStatus, Point | None]:
        """Minimise any objective over the model as it stands."""
        if self.cap != self._applied_cap:
            self._apply_cap()
        found = solve_interior(self.lp, columns, costs) if self.interior else None
        self.interior, self._duals = False, None if found is None else found.duals
        if found is not None:
            return LPStatus.OPTIMAL, Point(self, self._shape, found.point)
        while True:
            status, solution = self.lp.minimise(columns, costs)
            if status is not LPStatus.OPTIMAL:
                return status, None
            if not self._add_broken_cuts(solution):
                return status, Point(self, self._shape, solution)

    def margin_cost(self) -> float | None:
        """After an interior-point `solve`, return what its margins cost at the last unit's price, which is no less."""
        if self._duals is None:
            return None
        margins = self.lp.row_bounds()[0][self._rows] * self.unit + self._gaps
        return float(self._duals[self._rows] @ margins) * self._price_unit

    def conflict(self, margins: Floats) -> Ints | None:
        """After an infeasible `solve`, return states whose actions and `margins` alone make it so, if that is known."""
        if self.lp.proof is None or self.lp.proof[0][self._spend_row]:  # the payments depend on the whole route
            return None
        duals, excess = self.lp.proof
        needs = _needs(self._shape.pairs, duals, margins)
        # A state that adds only its margins to the proof can go, while the proof has that much to spare.
        order = needs.argsort()
        return order[needs[order].cumsum() > 0.9 * excess * self.unit]

    def _bound_rows(self, choice: Ints, margins: Floats) -> None:
        bound_pairs(self._shape.pairs, self._gaps, self.unit, choice, margins, *self.lp.row_bounds())

    def _limit(self, row: int, most: float) -> None:
        self.lp.cap_row(row, most / self.unit)

    def _add_broken_cuts(self, solution: Floats) -> bool:
        added = False
        for matrix, columns, lower in self._pools.values():
            excess = lower - matrix @ solution[columns]
            broken = (excess > TOLERANCE).nonzero()[0]
            if broken.size:
                worst = broken[np.argsort(-excess[broken])[: max(_CUTS_AT_ONCE, len(columns) // 4)]]
                self.lp.add_rows(matrix[worst], columns, lower[worst], np.inf)
                lower[worst], added = -np.inf, True
        return added


@kernel
def bound_pairs(
    pairs: Ints, gaps: Floats, unit: float, choice: Ints, margins: Floats, lower: Floats, upper: Floats
) -> None:
    """Make each chosen pair's row an equality, and give each other row its margin."""
    for row in range(pairs.size):
        state, action = divmod(pairs[row], margins.shape[1])
        chosen = choice[state] == action
        lower[row] = ((0.0 if chosen else margins[state, action]) - gaps[row]) / unit
        upper[row] = lower[row] if chosen else np.inf


@kernel
def _needs(pairs: Ints, duals: Floats, margins: Floats) -> Floats:
    """Return how much each state's margins add to a proof, or ∞ if that rests on the state's equality."""
    needs = np.zeros(margins.shape[0])
    for row in range(pairs.size):
        state, action = divmod(pairs[row], margins.shape[1])
        needs[state] += np.inf if duals[row] < 0.0 else duals[row] * margins[state, action]
    return needs
