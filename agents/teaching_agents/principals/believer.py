"""A principal that holds a belief, and can say how likely an offer is to work."""

import numpy as np

from teaching_agents.beliefs.belief import Belief
from teaching_agents.beliefs.effort import plans_for
from teaching_agents.beliefs.fitting import Beliefs
from teaching_agents.beliefs.polytope import is_whole
from teaching_agents.evidence import exact_learner
from teaching_agents.offers.simulation import Panel
from teaching_agents.principals.base import Principal
from teaching_agents.proofs import Finding, examine
from teaching_gym import Problem
from teaching_gym.checks import Floats
from teaching_gym.problem import Value

_FAILURES = 10  # how many of the latest failures a stated chance takes into account


class Believer(Principal):
    """The base of the Bayesian principals."""

    def __init__(self, problem: Problem, *, seed: int | None = None) -> None:
        super().__init__(problem, seed=seed)
        self._beliefs = Beliefs(problem)
        self._latest: tuple[int, Belief] | None = None

    @property
    def belief(self) -> Belief:
        """What the history says of the weights."""
        if self._latest is None or self._latest[0] != len(self.history):
            self._latest = len(self.history), self.fit()
        return self._latest[1]

    @property
    def chance(self) -> float | None:
        """The chance that the next offer meets the target or improves the value; None when there is no offer."""
        offer = self.ask()
        return None if offer is None else self.chance_of(offer)

    def chance_of(self, incentive: Floats) -> float:
        """Return the chance, under the belief, that `incentive` meets the target or improves the value."""
        problem, belief = self.problem, self.belief
        panel = Panel(problem, belief.samples(plans_for(problem, 5000, 20, 400), self.rng(1)), belief.eta)
        score = panel.score(problem.read_incentive(incentive))
        if isinstance(problem.goal, Value):
            assert score.value is not None
            return float(np.mean(score.within & (score.value > self.value + problem.goal.tolerance)))
        # Counts alone do not show that an earlier offer failed. Learners for whom it would have worked are ruled out.
        possible = np.ones(len(score.success), bool)
        for evidence in self.history[-_FAILURES:]:
            if evidence.success is False and not is_whole(evidence):
                possible &= ~panel.score(evidence.incentive).success
        return float(score.success[possible].mean()) if possible.any() else 0.0

    def fit(self) -> Belief:
        """Return the belief for the history."""
        return self._beliefs.after(self.history)

    @property
    def value(self) -> float:
        """The best value seen."""
        return -np.inf if self.best is None or self.best.value is None else self.best.value

    @property
    def exact(self) -> bool:
        """Whether the learner is taken to be optimal, and is seen without noise."""
        return exact_learner(self.problem, self.history)

    def examine(self, problem: Problem | None = None, witnesses: int = 1) -> Finding:
        """Look for a proof or for witnesses, with as much effort as the problem's size allows."""
        nodes = plans_for(self.problem, 20_000, 50, 20_000)
        return examine(problem or self.problem, self.history, nodes=nodes, witnesses=witnesses)
