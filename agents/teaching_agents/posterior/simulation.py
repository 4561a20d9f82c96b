"""Tries offers on sampled learners, by calling the learner itself."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from teaching_agents.posterior.draws import Draws, Forecast
from teaching_gym import Optimal, Plan, Problem, Response
from teaching_gym.checks import Floats
from teaching_gym.goals import Score
from teaching_gym.learners.planner import Planner
from teaching_gym.learners.response import Memory
from teaching_gym.seeding import default_keys


class Simulation:
    """The learners of `draws`, in a problem. Every offer meets the same learners with the same random numbers.

    Args:
        earlier: the offers that they have met so far, which matter only to a learner that keeps learning.

    >>> from teaching_agents.posterior.simulation import Draws, Simulation
    >>> problem = tg.load("child-walk").problem
    >>> simulation = Simulation(problem, Draws(problem.prior.sample(np.random.default_rng(0), 50)))
    >>> simulation.score(problem.incentives.zero()).success.shape
    (50,)
    """

    def __init__(self, problem: Problem, draws: Draws, earlier: Sequence[Floats] = ()) -> None:
        self.problem, self.draws = problem, draws
        self.learner = draws.learner or problem.assumed_learner
        self._own = problem.rewards.tables(draws.weights) + (0.0 if draws.errors is None else draws.errors)
        self._memory: Memory = None
        self._round = 0
        for incentive in earlier if self.learner.keeps_learning else ():
            self._memory, self._round = self.respond(incentive).memory, self._round + 1

    def __len__(self) -> int:
        return len(self.draws)

    def respond(self, incentive: Floats, *, slips: bool = False) -> Response:
        """Return what each learner does under an (M,) incentive.

        The policy of a learner that `errs` is the one it intends, unless `slips` asks for one round's mistakes too.
        """
        learner, keys = self.learner, None
        if learner.needs_keys and (slips or not learner.plans):
            keys = default_keys(len(self)) + np.uint64(self._round * len(self))
        memory = self._memory
        response = learner.behave(self.problem.mdp, self._own, self._paid(incentive), self.draws.traits, memory, keys)
        if learner.plans:
            self._memory = response.memory  # it only saves time
        return response

    def plan(self, incentive: Floats) -> Plan:
        """Return each learner's plan, as a batch. A learner that does not plan gets that of an optimal one."""
        planner, traits = (self.learner, self.draws.traits) if self.learner.plans else (Optimal(), None)
        return cast(Planner, planner).plan(self.problem.mdp, self._own, self._paid(incentive), traits)

    def score(self, incentive: Floats, response: Response | None = None) -> Score:
        """Return how the offer does with each learner."""
        offers = np.broadcast_to(incentive, (len(self), len(incentive)))
        return self.problem.score(response or self.respond(incentive), offers)

    def values(self, incentive: Floats) -> Floats:
        """Return the goal's (N,) payoffs: the principal's value, or 1 where a target is met."""
        return self.problem.goal.payoffs(self.score(incentive))

    def forecast(self, incentive: Floats) -> Forecast:
        """Return the value, the payments and the success of one round."""
        problem, response = self.problem, self.respond(incentive, slips=True)
        score = self.score(incentive, response)

        def payments() -> Floats:
            if score.payments is not None:
                return score.payments
            occupancy = problem.occupancy(response.table(problem.mdp))
            return np.einsum("nsa,sa->n", occupancy, problem.rewards.paid(incentive[None])[0])

        return Forecast(score.value, payments, score.success, score.within)

    def _paid(self, incentive: Floats) -> Floats:
        return self.problem.rewards.payments.add(np.zeros((1, *self.problem.mdp.shape)), incentive[None])
