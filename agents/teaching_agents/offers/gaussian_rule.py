"""The Gaussian rule: offer what makes the target's leads likeliest to be positive.

Under a Gaussian belief each lead has a mean, linear in the incentive, and a deviation. The rule maximises
Σ log Φ(mean / deviation), which is concave. A target with free states or sets of actions is completed by planning for
the believed weights under the current offer; every completion met on the way keeps its leads.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from teaching_agents.offers.newton import DenseSlopes, Slopes, derivatives, maximise
from teaching_agents.offers.polish import polish
from teaching_agents.offers.sides import Sides
from teaching_agents.offers.sparse_slopes import sparse_slopes
from teaching_agents.posterior.belief import Belief, BelievedLeads
from teaching_gym import Problem
from teaching_gym.checks import Bools, Floats, Ints

Correction: TypeAlias = Callable[[Ints, Floats, Floats], tuple[Floats, Floats]]
"""Takes the (n,) pairs that are led, and the unpaid leads' means and deviations; returns better ones of the two."""

# These five were tuned for the fewest rounds, on generated targets with seeds from 1,000 on.
_BOLDNESS = 1.3  # leads are correlated, so a product of their chances is too timid
_LONG_SHOT = -3.0  # the log chance, about 5%, below which an offer is made for what it reveals
_EXPLORING_BOLDNESS = 2.5  # such an offer puts each doubtful lead near zero, where the response halves its range
_EXPLORING_CREDIT = 0.6  # deviations; without it, every lead would be paid to the safe side
_MOSTLY_NOISE = 0.5  # if the learner's own noise is this share of the variance, exploring reveals little

# Where the belief is only approximate, a rival that keeps being chosen is likely to be further ahead than it says.
_DEBIT = 0.4  # deviations, taken off a lead for each round running, after the first, in which it has failed
_LONGEST_STREAK = 6

_NO_CHANCE = -40.0  # an exploring offer with this log chance shows that the likeliest one is a long shot too
_MANY_LEADS = 1000  # from here, the exploring offer is worked out first, as it is nearly always the one made
_BOLDNESS_OF_MANY, _LONG_SHOT_OF_MANY = 4.0, -6.0  # for so many, as a product of their chances is more timid still
_LEADS_A_WEIGHT = 200  # with so many leads for each weight, any offer's response reveals the weights
_COMPLETIONS = 5  # more are rarely met
_AS_LIKELY = 0.02  # of the log chance; on a large problem, a completion that loses no more is not solved for
_RELINEARIZATIONS = 3  # where the leads are only locally linear
_GAP = 1e-4  # of the optimum
_ROUGH_GAP = 3e-3  # for exploring, where stopping early leaves an offer central and saves rounds; and for many leads
_THRIFT = 1e-3  # the log chance that the whole budget must add to be worth spending
_MOST_DENSE = 4e9  # leads times levers squared, past which local moves make a sparse Newton step quicker
_MOST_SLOPES = 40_000_000  # leads times levers, for memory


@dataclass(frozen=True, eq=False)
class RuleOffer:
    """An offer, and how it stands under the belief.

    Attributes:
        log_chance: the sum of the logs of each lead's chance to be positive.
        headroom: in deviations, how far the belief is from weights that no offer could teach. So Φ(headroom) bounds
            the chance that any offer would work.
        noise_share: the share of the doubtful leads' variance that is the learner's own, which no response reduces.
        binding_deviation: that of the lead which is least likely to be positive.
    """

    incentive: Floats
    log_chance: float
    headroom: float
    noise_share: float = 0.0
    binding_deviation: float = 0.0


def teaching_offer(
    problem: Problem,
    belief: Belief,
    options: Bools,
    *,
    max_spend: float | None = None,
    failed: Sequence[Floats] = (),
    streaks: Floats | None = None,
) -> RuleOffer:
    """Return the offer likeliest to work or, while even that is a long shot, one that halves each doubtful lead.

    Counts tell how large a lead is wherever it lies, so with them nothing is gained by moving it to the edge. `streaks`
    is (S, A): in how many rounds running each pair has been chosen. The other arguments are those of `gaussian_offer`.
    """
    rule = _Rule(problem, belief, options, max_spend)
    if streaks is not None and not rule.belief.is_linear:
        rule.debits = _DEBIT * (np.clip(streaks.ravel(), 1, _LONGEST_STREAK) - 1)
    if belief.counted:
        return rule.offer(failed=failed)
    exploring, long_shot = None, _LONG_SHOT
    size = (problem.rewards.distinct & ~options).sum()
    if size >= max(_MANY_LEADS, _LEADS_A_WEIGHT * problem.n_weights):
        return rule.offer(_BOLDNESS)
    if size >= _MANY_LEADS:
        exploring, long_shot = rule.offer(_BOLDNESS_OF_MANY, _EXPLORING_CREDIT), _LONG_SHOT_OF_MANY
        if exploring.log_chance < _NO_CHANCE and exploring.noise_share < _MOSTLY_NOISE:
            return exploring
    best = rule.offer(_BOLDNESS)
    if best.log_chance > long_shot or best.noise_share > _MOSTLY_NOISE:
        return best
    if not rule.belief.is_linear and best.headroom < 0:
        # Well-known leads give way, or the budget would never reach the one that the belief may be wrong about.
        rule.least_deviation = best.binding_deviation
    return replace(best, incentive=(exploring or rule.offer(_EXPLORING_BOLDNESS, _EXPLORING_CREDIT)).incentive)


def gaussian_offer(
    problem: Problem,
    belief: Belief,
    options: Bools,
    *,
    boldness: float = 1.0,
    credit: float = 0.0,
    max_spend: float | None = None,
    failed: Sequence[Floats] | None = None,
    correct: Correction | None = None,
) -> RuleOffer:
    """Return the rule's offer for a learner that should take only `options`, an (S, A) mask of distinct actions.

    Args:
        boldness, credit: the deviations are divided by the first, and each lead is taken to be so many deviations
            larger than is believed. Both move the offer towards the edge, where the response tells most.
        max_spend: in place of the problem's.
        failed: earlier offers. If given, the offer is tuned to the joint chance of success among the learners for
            whom those would have failed.
        correct: changes what is believed of each lead.

    >>> from teaching_agents.offers.gaussian_rule import gaussian_offer
    >>> principal = ta.teach("thesis-expert", seed=0, max_rounds=0).principal
    >>> offer = gaussian_offer(principal.problem, principal.belief, principal.problem.goal.options)
    >>> principal.problem.incentives.contains(offer.incentive)
    True
    """
    return _Rule(problem, belief, options, max_spend, correct).offer(boldness, credit, failed)


class _Rule:
    """The rule for one target. It keeps the leads of a linear belief, which several boldnesses share."""

    def __init__(
        self,
        problem: Problem,
        belief: Belief,
        options: Bools,
        max_spend: float | None,
        correct: Correction | None = None,
    ) -> None:
        self.problem, self.belief, self.options = problem, belief.parts[0][1], options
        self.max_spend, self.correct = max_spend, correct
        self.least_deviation, self.debits = 0.0, np.zeros(problem.mdp.n_pairs)
        self._known: dict[bytes, BelievedLeads] = {}

    def offer(self, boldness: float = 1.0, credit: float = 0.0, failed: Sequence[Floats] | None = None) -> RuleOffer:
        belief, completions = self.belief, dict[bytes, BelievedLeads]()
        result = RuleOffer(self.problem.incentives.zero(), 0.0, np.inf)
        near = result.incentive if belief.latest_offer is None else belief.latest_offer
        for step in range(_COMPLETIONS):
            policy = belief.complete(self.options, near)
            key = policy.tobytes()
            if key in completions and (belief.is_linear or step >= _RELINEARIZATIONS):
                break
            if key not in self._known or not belief.is_linear:
                self._known[key] = belief.leads(policy, self.options, near)
            completions.pop(key, None)
            completions[key] = self._known[key]
            if not completions[key].offsets.size:
                break
            sides = Sides.of(self.problem, policy, self.max_spend)
            stack = _Stack(self, list(completions.values()), sides)
            stack.deviations = np.maximum(stack.deviations, self.least_deviation)
            if step and len(stack.means) >= _MANY_LEADS and stack.keeps(result):
                break
            result = stack.solve(boldness, credit, failed)
            near = result.incentive
        return result


class _Stack:
    """The leads of several completions, each with its mean when unpaid and its deviation."""

    def __init__(self, rule: _Rule, completions: list[BelievedLeads], sides: Sides) -> None:
        problem, self.gaussian, self.sides = rule.problem, rule.belief.gaussian, sides
        self.dense = _is_dense(problem, completions[-1], sides, rule.options)
        several = self.dense and isinstance(completions[-1].normals, np.ndarray)
        self.completions = completions if several else completions[-1:]
        self.kept = _distinct(self.completions)
        self.normals = self._stacked(lambda each: each.normals)
        self.noise = self._stacked(lambda each: np.broadcast_to(each.noise, each.offsets.shape))
        means, variances = self.gaussian.project(self.normals)
        # A third of the margin as a least deviation puts a lead that is known exactly about a margin above zero.
        self.floor = np.hypot(max(problem.margin / 3, 1e-9 * (problem.budget or 1.0)), self.noise)
        self.means = means + self._stacked(lambda each: each.offsets)
        self.deviations = np.sqrt(variances + self.floor**2)
        pairs = self._stacked(lambda each: each.leads.pairs)
        self.debits = rule.debits[pairs]
        if rule.correct is not None:
            self.means, self.deviations = rule.correct(pairs, self.means, self.deviations)

    @cached_property
    def by_lever(self) -> Floats:
        return self._stacked(lambda each: each.leads.by_lever)

    def keeps(self, offer: RuleOffer) -> bool:
        """Whether an offer that was made for the last completion is about as likely to work under this one."""
        paid = self.by_lever @ offer.incentive if self.dense else self.completions[0].leads.paid(offer.incentive)
        scores = (self.means + paid) / self.deviations
        return derivatives(scores)[0] >= offer.log_chance - _AS_LIKELY * (1 - offer.log_chance)

    def solve(self, boldness: float, credit: float, failed: Sequence[Floats] | None) -> RuleOffer:
        scale, sides = self.deviations / boldness, self.sides
        slopes: Slopes
        if self.dense:
            by_lever = self.by_lever
            # A side that raises no lead is never worth paying.
            rises, falls = (by_lever.max(axis=0) > 0)[sides.lever], (by_lever.min(axis=0) < 0)[sides.lever]
            sides = sides.only(np.where(sides.reach > 0, rises, falls))
            slopes = DenseSlopes(by_lever[:, sides.lever] * sides.reach / scale[:, None])
        else:
            slopes, sides = sparse_slopes(self.completions[0].leads, sides, scale)
        unpaid, shifts = self.means / scale, (credit - self.debits) * boldness
        gap = _ROUGH_GAP if credit or len(unpaid) >= _MANY_LEADS else _GAP
        shares = maximise(slopes, unpaid + shifts, sides.limits, _THRIFT * sides.limits[0], gap)
        scores = slopes.apply(shares) + unpaid
        if failed is not None and isinstance(slopes, DenseSlopes) and isinstance(self.normals, np.ndarray):
            earlier = unpaid + np.reshape(failed, (-1, sides.n_levers)) @ self.by_lever.T / scale
            spread = self.normals @ self.gaussian.root / scale[:, None]
            shares = polish(slopes.matrix, unpaid, spread, earlier, sides.limits, shares)

        # No offer raises this weighted sum of the leads further, so weights that leave it negative cannot be taught.
        multipliers = derivatives(scores + shifts)[1]
        binding = (multipliers / scale) @ self.normals
        width = np.hypot(np.linalg.norm(binding @ self.gaussian.root), np.linalg.norm(self.floor * multipliers / scale))
        return RuleOffer(
            sides.incentive(shares),
            binding_deviation=self.deviations[scores.argmin()],
            log_chance=derivatives(scores / boldness)[0],
            headroom=multipliers @ scores / width if width > 0 else np.inf,
            noise_share=multipliers @ np.minimum(self.noise / self.deviations, 1) ** 2 / (multipliers.sum() or 1.0),
        )

    def _stacked(self, part: Callable[[BelievedLeads], Any]) -> Any:
        parts = [part(each) for each in self.completions]
        return parts[0] if self.kept is None else np.concatenate(parts)[self.kept]


def _is_dense(problem: Problem, believed: BelievedLeads, sides: Sides, options: Bools) -> bool:
    """Whether to hold the leads' slopes in the levers as a matrix. The sparse form takes one completion only."""
    size, levers = len(believed.offsets), len(sides.lever)
    if size * problem.incentives.size > _MOST_SLOPES:
        return False
    is_whole = options.sum() == problem.mdp.n_states
    work = size * levers * min(size, levers)
    if not believed.leads.is_sparse or work <= _MOST_DENSE / (100 if is_whole else 1):
        return True
    is_banded = is_whole and problem.rewards.payments.kind != "custom"
    return problem.mdp.fills_in and (work <= 3 * _MOST_DENSE or not is_banded)


def _distinct(completions: list[BelievedLeads]) -> Ints | None:
    """Return the rows of the stacked leads that no earlier completion has too; None for a single completion."""
    if len(completions) == 1:
        return None

    def fingerprint(matrix: Floats) -> Floats:
        return matrix @ np.cos(np.arange(matrix.shape[1]) ** 2 + len(matrix.T))

    prints = [
        each.offsets + fingerprint(each.normals) + np.pi * fingerprint(each.leads.by_lever) for each in completions
    ]
    return np.sort(np.unique(np.concatenate(prints).astype(np.float32), return_index=True)[1])
