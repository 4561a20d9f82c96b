"""The same likelihood, compiled, for the plain softmax of Q* (Rothkopf and Dimitrakakis 2011, equation 4.1).

Q* is piecewise linear in the reward, so the gradient takes one more solve, with the optimal policy's transposed chain.
"""

from typing import Any, NamedTuple

import numpy as np

from teaching_agents.posterior.counts.data import Data
from teaching_agents.posterior.counts.disturbances import Disturbances
from teaching_agents.posterior.counts.likelihood import Likelihood
from teaching_agents.posterior.model import Model
from teaching_gym import Softmax
from teaching_gym.checks import Floats, Ints
from teaching_gym.compiled import kernel, step
from teaching_gym.mdp.chains import SMALL, Rows, sweep
from teaching_gym.mdp.evaluation import solve_each
from teaching_gym.mdp.planning import plan
from teaching_gym.mdp.systems import rows_of
from teaching_gym.priors import Prior

_CHEAP = 3000  # transitions, under all incentives together


class Tables(NamedTuple):
    """The model and the data as kernels take them. `known` and `counts` are (G, S·A), a row for each incentive."""

    rows: Rows
    barrier: Floats
    discount: float
    actions: int
    features: Rows
    known: Floats  # the reward where every standard coordinate is 0
    counts: Floats
    large: bool | None  # as in `chains`


def likelihood_of(model: Model, data: Data, disturbances: Disturbances | None = None) -> Likelihood:
    """Return the likelihood of `data`, in its compiled form where there is one."""
    plain = model.learner == plain_softmax(model, model.traits.get("eta") or model.eta or 1.0)
    if plain and not (disturbances and disturbances.size):
        return SoftmaxLikelihood(model, data)
    return Likelihood(model, data, disturbances)


def plain_softmax(model: Model, eta: float | Prior) -> Softmax:
    """Return the learner nearest to the model's that the kernels serve: its only other traits are known ones."""
    return Softmax(eta, discount=model.learner.trait("discount"), worth=model.learner.trait("worth"))


class SoftmaxLikelihood(Likelihood):
    """The likelihood of a `plain_softmax` learner."""

    def __init__(self, model: Model, data: Data) -> None:
        super().__init__(model, data)
        mdp = model.learner.planning_mdp(model.mdp)
        known = (model.typical_reward + model.learner.trait("worth") * self.paid).reshape(-1, mdp.n_pairs)
        counts = self.data.counts.reshape(known.shape)
        planning = mdp.rows, mdp.barrier, mdp.effective_discount, mdp.n_actions
        self.tables = Tables(*planning, rows_of(model.features), known, counts, mdp.n_states > SMALL or None)
        self.is_cheap = mdp.matrix.nnz * len(known) <= _CHEAP
        self._back = rows_of(mdp.discounted.T), rows_of(model.features.T)
        self._warm = np.empty((0, mdp.n_states), np.int64), np.empty((0, mdp.n_states))

    @property
    def largest_eta(self) -> float:
        """The η that is used if it is known, and otherwise its limit."""
        return min(self._known_eta or np.inf, self.sharpest)

    def __call__(self, points: Floats) -> Floats:
        return np.concatenate([self._evaluate(batch, np.empty((0, 0))) for batch in self.batches(points)])

    def with_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        gradients = np.zeros(points.shape)
        return self._evaluate(points, gradients), gradients

    def _evaluate(self, points: Floats, gradients: Floats) -> Floats:
        shape = len(points) * len(self.paid), self.paid.shape[1]
        if self._warm[0].shape != shape:
            self._warm = np.full(shape, -1), np.zeros(shape)
        points = np.ascontiguousarray(points)
        return _evaluate(self.tables, *self._back, *self._warm, points, self.largest_eta, gradients)


@step
def log_softmax(q: Floats, eta: float, counts: Floats, actions: int, slope: Floats) -> float:
    """Return the log likelihood of (S·A,) `counts`, and write its derivative by each η Q(s, a) into `slope`."""
    total = 0.0
    for first in range(0, q.size, actions):
        best, visits, mass = -np.inf, 0.0, 0.0
        for pair in range(np.uint32(first), np.uint32(first + actions)):
            best, visits, slope[pair] = max(best, q[pair]), visits + counts[pair], 0.0
        if visits > 0.0:
            for pair in range(np.uint32(first), np.uint32(first + actions)):
                odds = eta * (q[pair] - best)
                slope[pair] = 1.0 if odds == 0.0 else np.exp(odds) if odds > -700.0 else 0.0
                mass += slope[pair]
                if counts[pair] > 0.0:
                    total += counts[pair] * odds
            total -= visits * np.log(mass)
            for pair in range(np.uint32(first), np.uint32(first + actions)):
                slope[pair] = counts[pair] - visits / mass * slope[pair]
    return total


@step
def _carry_back(tables: Tables, rows_back: Rows, policies: Ints, slopes: Floats) -> None:
    """Turn (N, S·A) slopes by Q into slopes by the reward, which also counts wherever the policy leads to its pair."""
    size, states = policies.shape
    zero, arrivals, visits = np.zeros(states), np.empty((size, states)), np.empty((size, states))
    chosen, scales, discounts = np.zeros(slopes.shape), np.empty(size), np.empty(size)
    for row in range(size):
        sweep(rows_back, zero, slopes[row], arrivals[row])
        scales[row], discounts[row] = 1.0, tables.discount
        for s in range(states):
            chosen[row, s * tables.actions + policies[row, s]] = 1.0
    transposed: Any = np.bool_(True)  # a bare literal would compile `solve_each` once more
    solve_each(tables.rows, scales, discounts, chosen, transposed, arrivals, visits, tables.large)
    for row in range(size):
        for s in range(states):
            slopes[row, s * tables.actions + policies[row, s]] += visits[row, s]


@kernel
def _evaluate(
    tables: Tables,
    rows_back: Rows,
    features_back: Rows,
    policies: Ints,
    values: Floats,
    points: Floats,
    largest_eta: float,
    gradients: Floats,
) -> Floats:
    """Return the log likelihoods, and add to `gradients` unless it is empty. `policies` is a warm start."""
    (groups, pairs), weights, size = tables.known.shape, features_back[0].size - 1, len(policies)
    rewards, q, slopes = np.empty((size, pairs)), np.empty((size, pairs)), np.empty((size, pairs))
    totals, doubts = np.zeros(len(points)), np.empty(size, np.bool_)
    for row in range(size):
        sweep(tables.features, tables.known[row % groups], points[row // groups], rewards[row])
    usable = plan(
        tables.rows, tables.barrier, tables.discount, rewards.reshape(-1), policies.reshape(-1), values.reshape(-1),
        q.reshape(-1, tables.actions), doubts, tables.large,
    )  # fmt: skip
    for row in range(size):
        eta = eta_at(points[row // groups], weights, largest_eta)
        log_likelihood = log_softmax(q[row], eta, tables.counts[row % groups], tables.actions, slopes[row])
        totals[row // groups] += log_likelihood if usable else -np.inf
    if gradients.size and usable:
        _carry_back(tables, rows_back, policies, slopes)
        for row in range(size):
            gradient, eta, by_eta = gradients[row // groups], eta_at(points[row // groups], weights, largest_eta), 0.0
            for pair in range(pairs):
                by_eta += slopes[row, pair] * rewards[row, pair]
                slopes[row, pair] *= eta
            sweep(features_back, gradient[:weights], slopes[row], gradient[:weights])
            if gradient.size > weights:
                gradient[weights] += by_eta
    return totals


@step
def eta_at(point: Floats, weights: int, largest_eta: float) -> float:
    """Return the η of a point with so many `weights`: its last entry if η is hidden, but at most `largest_eta`."""
    return min(point[weights], largest_eta) if point.size > weights else largest_eta
