"""Fits the belief to a growing history."""

from collections.abc import Sequence

import numpy as np

from teaching_agents.beliefs.belief import Belief
from teaching_agents.beliefs.ep import Gaussian, propagate, unit_sites
from teaching_agents.beliefs.leads import Cuts, model_of
from teaching_agents.beliefs.noisy import Factors, Greediness
from teaching_agents.beliefs.polytope import cuts_of, is_whole, tightest
from teaching_agents.beliefs.system import consistency
from teaching_agents.evidence import Evidence, exact_learner
from teaching_gym import Problem
from teaching_gym.solvers.lp import LPStatus

_LINEARISATIONS = 10
_WIDER = 2.0  # how much wider the prior is taken once nothing in it explains the evidence


class Beliefs:
    """The belief after each prefix of one growing history.

    Attributes:
        explained: false once it is proved that no weights make an optimal learner do what was seen.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.explained = problem, True
        self._polytope = PolytopeFit(problem)

    def after(self, history: Sequence[Evidence]) -> Belief:
        """Return the polytope's fit while that explains everything, and the noisy fit otherwise."""
        problem = self.problem
        if self.explained and exact_learner(problem, history):
            belief = self._polytope.update(history) if all(map(is_whole, history)) else None
            self.explained = bool(belief and belief.sound) or consistency(problem, history) is not LPStatus.INFEASIBLE
            if belief and self.explained:
                return belief
        return fit_noisy(problem, history, trust_prior=self.explained or not exact_learner(problem, history))


class PolytopeFit:
    """The Gaussian fit to an optimal learner's whole policies.

    Each round starts from the last one's sites. Every round is fitted in turn, whether or not anyone asked, so the
    result depends on the history alone.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.model = problem, model_of(problem)
        size = self.model.size
        self._box_sites, self._sites, self._rounds = unit_sites(size), np.empty((0, 2)), 0
        self._belief = Belief(self.model, Gaussian(np.zeros(size), np.eye(size)), Cuts.join(size, []))

    def update(self, history: Sequence[Evidence]) -> Belief:
        """Return the belief after `history`, which extends the one of the last call."""
        for evidence in history[self._rounds :]:
            assert self._belief.cuts is not None
            new = cuts_of(self.problem, evidence)
            cuts, kept = tightest(Cuts.join(self.model.size, [self._belief.cuts, new]))
            self._sites = np.vstack([self._sites, np.zeros((len(new.offsets), 2))])[kept]
            gaussian = propagate(self.model.box, self._box_sites, cuts, np.zeros(len(kept)), self._sites)
            self._belief, self._rounds = Belief(self.model, gaussian, cuts), self._rounds + 1
        return self._belief


def fit_noisy(problem: Problem, history: Sequence[Evidence], *, trust_prior: bool = True) -> Belief:
    """Return the belief after evidence of any kind, none of which is trusted outright."""
    model, mdp = model_of(problem), problem.mdp
    rounds = [Factors(problem, model, evidence) for evidence in history]
    counted = any(factors.counted for factors in rounds)
    greediness, size = Greediness.of(problem, model, counted), model.size + 1
    box, box_sites = np.vstack([model.box, [-np.inf, np.inf, 1, 1]]), unit_sites(size)
    if not trust_prior:
        box[:, :2], box_sites[:-1, 0] = (-np.inf, np.inf), _WIDER**-2
    noise = np.concatenate([np.empty(0), *(factors.noise for factors in rounds)])
    sites, guess = np.zeros((len(noise), 2)), np.zeros(size)
    paid = np.array([factors.paid for factors in rounds]).reshape(-1, *mdp.shape)
    as_seen = np.where(np.array([factors.allowed for factors in rounds]).reshape(paid.shape), paid, -np.inf)
    # Counts are linearised at the actions seen most often at first, and from then on at the guess's own best actions.
    free = np.where(np.array([factors.counted for factors in rounds], bool)[:, None, None], paid, as_seen)
    for step in range(_LINEARISATIONS):
        policies = mdp.solve_batch(
            problem.rewards.table(model.weights(guess[:-1])) + (free if step else as_seen)
        ).policy
        linear = [
            factors.linearise(policy, guess, greediness) for factors, policy in zip(rounds, policies, strict=True)
        ]
        cuts, residuals = (Cuts.join(size, [pair[side] for pair in linear]) for side in (0, 1))
        likelihood = residuals.normals.T @ residuals.normals, -residuals.offsets @ residuals.normals
        sites[~cuts.normals.any(axis=1)] = 0.0
        gaussian = propagate(box, box_sites, cuts, noise, sites, likelihood, sweeps=10, tolerance=0.05)
        change = gaussian.mean - guess
        guess = guess + change * min(1.0 if step < 3 else 0.5, 1 / max(abs(change[-1]) * greediness.spread, 1e-9))
        if step and np.abs(np.linalg.solve(gaussian.root, change)).max() < 0.25:
            break
    eta = greediness.at(guess[-1])
    marginal = Gaussian(gaussian.mean[:-1], np.linalg.qr(gaussian.root[:-1].T, mode="r").T)
    return Belief(model, marginal, eta=eta if counted else None, noise=0.0 if counted else 1.8 / eta)
