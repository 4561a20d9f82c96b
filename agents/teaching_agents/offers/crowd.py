"""Offers for a crowd, which weigh what a round earns against what it teaches.

Each of a few offers is scored by its expected payoff, plus its knowledge gradient for each round still to come: the
expected rise in the best offer's payoff, once a round of the usual size has been seen under it.
"""

import numpy as np

from teaching_agents.ledger import Ledger
from teaching_agents.posterior.crowd import CrowdBelief
from teaching_agents.posterior.crowd.shares import thin
from teaching_gym import Problem
from teaching_gym.checks import Floats
from teaching_gym.goals.base import keeps_to
from teaching_gym.solvers import Sample, best_offer

ROUNDS_AHEAD = 5.0  # what a round teaches is taken to pay off for so many more
SETTLED_GAIN = 0.01  # no new offer is made for less than this share of the gain over paying nothing
UNLIKELY_CHANCE = 0.01
PEOPLE_PLANNED_FOR = 200  # candidates on whom an offer is optimised
ASCENT_STEPS = 10  # few suffice, since the multiples below refine the result
CROWDS_PLANNED_FOR = 2  # single draws whose own best offers are considered, beside the best on average
MULTIPLES = (0.25, 0.5, 0.7, 0.8, 0.9, 0.95, 1.05, 1.1, 1.2, 1.35, 1.6, 2.0)  # of the best on average
_NORMAL_POINTS, _NORMAL_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)


def crowd_offer(problem: Problem, belief: CrowdBelief, ledger: Ledger, rng: np.random.Generator) -> Floats | None:
    """Return the next (M,) offer; None if no other is worth making, or none is likely to win enough people."""
    tried = [offer.incentive for offer in ledger.offers if problem.incentives.contains(offer.incentive)]
    offers = np.array([problem.incentives.zero(), *tried, *_promising_offers(problem, belief, rng)])
    each, payments = np.array([belief.outcomes(offer) for offer in offers]).swapaxes(0, 1)
    payoffs = belief.shares @ each.T  # (B, offers)
    if problem.max_spend is not None:
        within = keeps_to(belief.shares @ payments.T, problem.max_spend)
        payoffs = np.where(within, payoffs, payoffs.min(axis=1, keepdims=True))
    means = payoffs.mean(axis=0)
    # One person's payoff varies most if it is always the least or the most, as where there is a sale or none.
    variances = np.maximum((each.max(axis=1) - means) * (means - each.min(axis=1)), 0.0)
    noise = variances * belief.dispersion / belief.people_per_round
    scores = means + ROUNDS_AHEAD * _knowledge_gradients(payoffs, noise)
    choice, is_new = int(scores.argmax()), np.arange(len(offers)) > len(tried)

    if not problem.goal.has_value:
        chances = [belief.forecast(offers[index]).success.mean() for index in {choice, int(means.argmax())}]
        has_tried_the_best = tried and means[~is_new].max() >= (1 - SETTLED_GAIN) * means.max()
        return None if has_tried_the_best and max(chances) < UNLIKELY_CHANCE else offers[choice]
    best_tried = means[1 : 1 + len(tried)].max(initial=-np.inf)
    gain = max(means.max() - means[0], payoffs.std(axis=0)[means.argmax()])
    return None if scores[choice] - best_tried <= SETTLED_GAIN * gain else offers[choice]


def _promising_offers(problem: Problem, belief: CrowdBelief, rng: np.random.Generator) -> list[Floats]:
    crowd = problem.assuming(problem.learner, crowd=True)

    def best_for(shares: Floats, starts: list[Floats]) -> Floats:
        kept, sizes = thin(shares, PEOPLE_PLANNED_FOR, rng)
        people = belief.candidates.draws[kept]
        sample = Sample(crowd, people.weights, people.traits, sizes, people.learner)
        return best_offer(sample, starts=starts, steps=ASCENT_STEPS, rng=rng)[0]

    average = best_for(belief.shares.mean(axis=0), [])
    singles = [best_for(shares, [average]) for shares in rng.choice(belief.shares, CROWDS_PLANNED_FOR, replace=False)]
    halfway = [(average + single) / 2 for single in singles]
    return [average, *singles, *halfway, *problem.incentives.admit(np.outer(MULTIPLES, average))]


def _knowledge_gradients(payoffs: Floats, noise: Floats) -> Floats:
    """Return each offer's knowledge gradient, if (B, offers) payoffs are normal and seen with these variances."""
    means, covariance = payoffs.mean(axis=0), np.cov(payoffs.T)
    spread = np.sqrt(covariance.diagonal() + noise)
    shifts = covariance / np.where(spread > 0, spread, np.inf)[:, None]  # of every mean, per deviation seen
    later = (means + shifts[:, None, :] * _NORMAL_POINTS[:, None]).max(axis=2)
    return later @ _NORMAL_WEIGHTS / _NORMAL_WEIGHTS.sum() - means.max()
