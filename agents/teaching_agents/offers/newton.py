"""Maximises a sum of log Φ over a box with a few linear limits, by a primal-dual interior-point method.

A score far above zero has no curvature, so plain Newton steps would keep running into it. Each score therefore has a
multiplier λ, the slope of log Φ at a level t, and a slack above that level. The barrier on those slacks lets a step see
every score from afar, and vanishes at the optimum.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import erfcx, log_ndtr

from teaching_agents.posterior.ep import HALF_LOG_2PI, probit
from teaching_gym.checks import Floats
from teaching_gym.compiled import kernel

Solver: TypeAlias = Callable[[Floats], Floats]

_STEPS = 100  # 10 are usual for 20 states, and 40 for 10,000
_STALLED = 1e-8  # a step this short is rounding error
FLAT = 1e-9  # a lead with this share of the largest curvature is safe, and adds nothing but time
_MANY_SIDES = 150  # from here, a smaller system saves more than it costs to set up
_LONG_ENOUGH, _LENGTHENING = 0.8, 0.3  # a shorter step is corrected, in the hope of gaining the second length
_CENTRAL = 10.0  # a product of slack and multiplier within this factor of the barrier needs no correction


class Slopes(Protocol):
    """A linear map H from m variables to n scores.

    Attributes:
        corrections: how many further solves are worth making to lengthen a step, as they may save a factorisation.
    """

    corrections: int

    def apply(self, y: Floats) -> Floats:
        """Return H y."""

    def adjoint(self, v: Floats) -> Floats:
        """Return Hᵀ v."""

    def factorize(self, curvature: Floats, diagonal: Floats) -> Solver:
        """Return what solves (Hᵀ diag(curvature) H + diag(diagonal)) X = right, for (m, k) right-hand sides."""


class DenseSlopes:
    """`Slopes` held as an (n, m) array."""

    corrections = 0

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix

    def apply(self, y: Floats) -> Floats:
        return self.matrix @ y

    def adjoint(self, v: Floats) -> Floats:
        return v @ self.matrix

    def factorize(self, curvature: Floats, diagonal: Floats) -> Solver:
        bent = slice(None) if len(diagonal) < _MANY_SIDES else curvature >= FLAT * curvature.max()
        return _factorize(self.matrix[bent] * np.sqrt(curvature[bent])[:, None], diagonal)


def _factorize(rows: Floats, diagonal: Floats) -> Solver:
    """Factorise rowsᵀ rows + diag(diagonal), over the rows or the columns, whichever are much fewer."""
    if len(diagonal) > max(_MANY_SIDES, 2 * len(rows)):  # by Woodbury's identity
        inner, column = _factorize((rows / np.sqrt(diagonal)).T, np.ones(len(rows))), diagonal[:, None]
        return lambda right: (right - rows.T @ inner(rows @ (right / column))) / column
    hessian = blas.dsyrk(1.0, rows.T, lower=1)
    hessian.flat[:: len(diagonal) + 1] = hessian.diagonal() * (1 + 1e-13) + diagonal
    factor = lapack.dpotrf(hessian, lower=1, overwrite_a=1)[0]
    return lambda right: lapack.dpotrs(factor, right, lower=1)[0]


def maximise(slopes: Slopes, offsets: Floats, limits: Floats, penalty: Floats, gap: float = 1e-4) -> Floats:
    """Maximise Σ log Φ(H y + offsets) − penalty · y over 0 ≤ y ≤ 1 and limits · y ≤ 1; return y.

    `limits` is (k, m) and not negative. The answer is within `gap` of the optimum, relative to 1 + |sum|.
    """
    if not len(penalty):
        return np.empty(0)
    point, unmet = _Iterate(slopes, offsets, limits, penalty), 1.0  # the share of its infeasibility that is left
    for _ in range(_STEPS):
        duality, value = point.slack @ point.dual, point.linearize()
        if duality < gap * (1 - value) and unmet < gap:
            break
        # Mehrotra's rule: a step straight for the optimum says how far the barrier can fall, and how the path bends.
        point.factorize()
        length, _, slack, dual = point.direction(np.zeros(len(point.slack)))
        left = (point.slack + length * slack) @ (point.dual + length * dual)
        barrier = min(max(left**3 / duality**2, 0.1 * gap * (1 - value)), duality) / len(slack)
        length = point.advance(*point.centred(barrier - length * slack * dual, barrier))
        unmet *= 1 - length
        if not length > _STALLED:
            break
    # A variable whose bound pushes harder than it is far is at that bound.
    y, push = point.slack[point.lows], point.dual[point.lows]
    return np.where((y < 1e-4) & (y * (1 - value) * 1e-2 < push * y.max() * 1e-4), 0.0, y)


def derivatives(scores: Floats) -> tuple[float, Floats]:
    """Return Σ log Φ(scores) and its gradient."""
    return float(log_ndtr(scores).sum()), np.sqrt(2 / np.pi) / erfcx(-np.minimum(scores, 30.0) / np.sqrt(2))


class _Step(NamedTuple):
    """The changes of the scores, the slacks and the multipliers, and the length that keeps the last two positive."""

    length: float
    rise: Floats
    slack: Floats
    dual: Floats


class _Iterate:
    """The slacks and their multipliers: of the n scores, of y's lower and upper bounds, and of the limits."""

    def __init__(self, slopes: Slopes, offsets: Floats, limits: Floats, penalty: Floats) -> None:
        self.slopes, self.limits, self.penalty = slopes, limits, penalty
        n, m = len(offsets), len(penalty)
        self.own, self.lows, self.highs, self.rows = (
            slice(n),
            slice(n, n + m),
            slice(n + m, n + 2 * m),
            slice(n + 2 * m, None),
        )
        y = np.full(m, 0.5 / max(1.0, limits.sum(axis=1).max()))
        self.scores = slopes.apply(y) + offsets
        room = np.abs(self.scores).mean() + 1
        self.slack = np.concatenate([np.maximum(self.scores, 0.0) + room, y, 1 - y, 1 - limits @ y])
        self.dual = room / self.slack
        self.levels, self.curvature, self.targets = np.zeros((3, n))

    def linearize(self) -> float:
        """Return Σ log Φ(scores)."""
        return _linearize(self.scores, self.levels, self.slack, self.dual, self.curvature, self.targets)

    def factorize(self) -> None:
        """Factorise the Newton system. The limits' rows join it by Woodbury's identity."""
        stiffness, limits = self.dual / self.slack, self.limits
        self._solve = self.slopes.factorize(self.curvature, stiffness[self.lows] + stiffness[self.highs])
        through = self._solve(limits.T)
        self._prices = (
            through @ lapack.dposv(limits @ through + np.diag(1 / stiffness[self.rows]), np.eye(len(limits)))[1]
        )

    def centred(self, products: Floats, barrier: float) -> _Step:
        """Return `direction`, corrected for the few products that would cut it short (Gondzio, 1996)."""
        best = self.direction(products)
        for _ in range(self.slopes.corrections):
            if best.length > _LONG_ENOUGH:
                break
            hoped = min(best.length + _LENGTHENING, 1.0)
            reached = (self.slack + hoped * best.slack) * (self.dual + hoped * best.dual)
            central = np.clip(reached, barrier / _CENTRAL, barrier * _CENTRAL)
            products = products + np.maximum(central - reached, -barrier * _CENTRAL)
            if (step := self.direction(products)).length < best.length + 0.1 * _LENGTHENING:
                return max(best, step, key=lambda each: each.length)
            best = step
        return best

    def direction(self, products: Floats) -> _Step:
        """Return the Newton step towards these products of slack and multiplier."""
        force = products / self.slack
        targets = self.targets + self.curvature * products[self.own] / self.dual[self.own]
        right = self.slopes.adjoint(targets) - self.penalty + force[self.lows] - force[self.highs]
        step = self._solve((right - force[self.rows] @ self.limits)[:, None])[:, 0]
        step -= self._prices @ (self.limits @ step)
        rise = self.slopes.apply(step)
        slack = np.concatenate([targets - self.curvature * rise, step, -step, -(self.limits @ step)])
        dual = np.empty(len(slack))
        return _Step(_complete(len(rise), self.slack, self.dual, products, slack, dual), rise, slack, dual)

    def advance(self, length: float, rise: Floats, slack: Floats, dual: Floats) -> float:
        """Take a step from `direction`; return its length."""
        if length > 0:
            self.scores += length * rise
            self.slack += length * slack
            self.dual += length * dual
        return length


@kernel
def _linearize(
    scores: Floats, levels: Floats, slack: Floats, dual: Floats, curvature: Floats, targets: Floats
) -> float:
    """Move each level to where log Φ has its multiplier as its slope; return Σ log Φ(scores).

    After a step with no barrier, a multiplier is its entry of `targets` less its `curvature` times its score's rise.
    """
    value = 0.0
    for i in range(scores.size):
        rate = 1.0
        for _ in range(50):  # Newton's method on the log of the slope, which is concave
            log_mass, slope, bend = probit(levels[i])
            far = levels[i] > 5.0
            rate = levels[i] if far else bend / slope
            log_slope = -0.5 * levels[i] ** 2 - HALF_LOG_2PI - log_mass if far else np.log(slope)
            error = log_slope - np.log(dual[i])
            levels[i] += error / rate
            if abs(error) < 1e-2:
                break
        curvature[i] = dual[i] / (1.0 / rate + slack[i])
        targets[i] = dual[i] + curvature[i] * (levels[i] - scores[i])
        value += probit(scores[i])[0]
    return value


@kernel
def _complete(n: int, slack: Floats, dual: Floats, products: Floats, by_slack: Floats, by_dual: Floats) -> float:
    """Fill in both changes, given in `by_slack` the first n new multipliers and the other slacks' changes."""
    length = 1.0
    for j in range(slack.size):
        if j < n:
            by_dual[j] = by_slack[j] - dual[j]
            by_slack[j] = (products[j] - slack[j] * by_slack[j]) / dual[j]
        else:
            by_dual[j] = (products[j] - dual[j] * by_slack[j]) / slack[j] - dual[j]
        if not np.isfinite(by_slack[j] + by_dual[j]):
            return 0.0
        length = min(length, 0.99 / max(-by_slack[j] / slack[j], -by_dual[j] / dual[j], 0.5))
    return length
