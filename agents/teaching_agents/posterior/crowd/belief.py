"""A belief about a crowd. One of its draws is a whole crowd."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from teaching_agents.posterior.belief import Belief, Seed
from teaching_agents.posterior.crowd.candidates import Candidates
from teaching_agents.posterior.draws import Draws, Forecast
from teaching_agents.posterior.ep import Gaussian
from teaching_gym import NormalPrior, Problem
from teaching_gym.checks import Floats, count
from teaching_gym.goals.base import keeps_to

NEARLY_EVERYONE = 0.995  # no log shows that a crowd has no exception, so a target for everyone is met at this share
_MOST_OPTIMISM = 0.5  # a gain that is hardly more than luck is halved, so that it keeps its sign
_LEAST_WIDTH = 1e-3  # prior deviations; it keeps the covariance of a crowd of twins invertible


@dataclass(frozen=True, eq=False, kw_only=True)
class CrowdBelief(Belief):
    """B crowds that the log leaves plausible.

    What it inherits describes one random person: `mean`, `sd` and `intervals` say how people are spread.

    Attributes:
        shares: (B, D), each crowd's share of each candidate.
        tried: (rounds, M), the offers of the log.
        dispersion: how many times more the rounds differ than chance explains; 1 if one crowd fits them all. The
            draws are as wide as if there were so many times fewer people.
        people_per_round: the usual size of a round.
        log_likelihood: of the choices, under the crowd that fits them best.
    """

    is_crowd: ClassVar[bool] = True

    problem: Problem = field(repr=False)
    candidates: Candidates = field(repr=False)
    shares: Floats = field(repr=False)
    tried: Floats = field(repr=False)
    dispersion: float
    people_per_round: float
    log_likelihood: float

    @classmethod
    def of(cls, problem: Problem, candidates: Candidates, shares: Floats, **figures: Any) -> "CrowdBelief":
        """Return the belief that consists of these (B, D) shares. `figures` are the other attributes."""
        average = shares.mean(axis=0)
        mean = average @ candidates.standard
        factor = np.hstack([(candidates.standard - mean).T * np.sqrt(average), _LEAST_WIDTH * np.eye(len(mean))])
        return cls(
            candidates.model,
            Gaussian.of_factor(mean, factor),
            counted=True,
            problem=problem,
            candidates=candidates,
            shares=shares,
            **figures,
        )

    @property
    def widened(self) -> tuple[str, ...]:
        differ = () if self.problem.crowd else ("the log is read as a crowd of different people",)
        misfit = f"the rounds differ {self.dispersion:.1f} times more than one steady crowd's would"
        return differ if self.fits else (*differ, misfit)

    @property
    def fits(self) -> bool:
        """Whether one steady crowd explains all the rounds."""
        return self.dispersion == 1

    def draw(self, size: int = 1000, seed: Seed = 0) -> Draws:
        """Return so many single people."""
        rng = np.random.default_rng(seed)
        return self.candidates.draws[rng.choice(len(self.candidates), count(size, "size"), p=self.shares.mean(axis=0))]

    def as_prior(self) -> NormalPrior:
        """Return the prior for one new person: the normal distribution with the crowd's mean and covariance."""
        root = self.model.weights(self.gaussian.root.T) - self.model.mean
        return NormalPrior(self.mean, cov=root.T @ root)

    def forecaster(self, size: int, seed: Seed) -> Callable[[Floats], Forecast]:
        return self.forecast

    def forecast(self, incentive: Floats) -> Forecast:
        """Return what an (M,) incentive does with each of the B crowds."""
        problem, goal = self.problem, self.problem.goal
        payoffs, payments = (self.shares @ each for each in self.outcomes(incentive))
        within = keeps_to(payments, problem.max_spend)
        if goal.has_value:
            unpaid, optimism = self._winners_curse
            payoffs = payoffs - optimism * (payoffs.mean() - unpaid)
            return Forecast(payoffs, payments.copy, np.zeros(len(payoffs), bool), within, is_lumpy=True)
        return Forecast(None, payments.copy, within & (payoffs >= min(goal.share, NEARLY_EVERYONE)), within)

    @cached_property
    def _winners_curse(self) -> tuple[float, float]:
        """The value of paying nothing, and the share by which gains over it are overstated.

        The best of several noisy estimates is partly luck. Each drawn crowd picks its own best of the tried offers,
        and how far it overrates that pick, against the average of all, measures the luck (the bootstrap's optimism).
        """
        offers = np.unique(np.vstack([self.problem.incentives.zero(), self.tried]), axis=0)
        values = np.column_stack([self.shares @ self.outcomes(offer)[0] for offer in offers])
        means = values.mean(axis=0)
        unpaid, overrating = means[~offers.any(axis=1)][0], np.mean(values.max(axis=1) - means[values.argmax(axis=1)])
        gain = means.max() - unpaid
        return unpaid, min(overrating / gain, _MOST_OPTIMISM) if gain > 0 else 0.0

    def outcomes(self, incentive: Floats) -> tuple[Floats, Floats]:
        """Return each candidate's (D,) payoff, which is the value or 1 for meeting a target, and (D,) payments."""
        problem, response = self.problem, self.candidates.respond(incentive)
        occupancy = problem.occupancy(response.table(problem.mdp))
        payments = np.einsum("dsa,sa->d", occupancy, problem.rewards.paid(incentive[None])[0])
        return problem.goal.payoffs(problem.goal.score(response, incentive[None])), payments
