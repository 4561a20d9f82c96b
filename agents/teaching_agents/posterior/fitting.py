"""Fits the belief to a growing history, in the way that suits the learner and what was seen of it."""

from collections.abc import Sequence
from functools import cached_property

from teaching_agents.evidence import Evidence
from teaching_agents.posterior import hypotheses
from teaching_agents.posterior.belief import Belief
from teaching_agents.posterior.counts.counted_belief import CountedBelief, widened
from teaching_agents.posterior.crowd import fit_crowd
from teaching_agents.posterior.effort import plans_for
from teaching_agents.posterior.model import model_of
from teaching_agents.posterior.policies.imitation import imitation_of
from teaching_agents.posterior.policies.mixture import Mixture, MixtureFit
from teaching_agents.posterior.policies.polytope import PolytopeFit, is_whole
from teaching_agents.posterior.policies.simulated_belief import Particles, SimulatedBelief
from teaching_agents.posterior.policies.system import consistency, explains
from teaching_gym import Problem
from teaching_gym.solvers.lp import LPStatus

_MOST_HYPOTHESES = 20  # of each kind, stated and other; they are all afforded up to about 100 states
_DOUBTS = 8  # alternatives that are weighed before a verdict: those that most often make a learner look stubborn
_FAITHFUL = 0.005  # the share of a simulated learner's choices that its imitation may get wrong


class Beliefs:
    """The belief after each prefix of one growing history. It depends on that prefix alone."""

    def __init__(self, problem: Problem) -> None:
        self.problem, learner = problem, problem.assumed_learner
        model_of(problem).require_small("a belief")
        self._choices: _ChoiceFit | _SimulatedFit | None = None
        if not (learner.has_likelihood or problem.crowd):
            self._choices = _ChoiceFit(problem) if learner.plans or learner.keeps_learning else _SimulatedFit(problem)
        self._counts_fit = True

    @property
    def explained(self) -> bool:
        """False once no learner of the stated kind, with weights in the prior, would do what was seen."""
        return self._counts_fit and (self._choices is None or self._choices.explained)

    def after(self, history: Sequence[Evidence]) -> Belief:
        """Return the belief after `history`, which extends that of the last call."""
        problem, choices = self.problem, self._fit_for(history)
        one = CountedBelief.of(problem, history) if choices is None else choices.after(history)
        if problem.crowd or any(evidence.policy is None for evidence in history):
            incentives, seen = [each.incentive for each in history], [each.observation for each in history]
            if crowd := fit_crowd(problem, incentives, seen, one):
                return crowd
        if isinstance(one, CountedBelief):
            one = widened(problem, one)
            self._counts_fit = not one.widened
        return one

    def doubting(self, history: Sequence[Evidence]) -> Mixture | None:
        """Return the belief that also allows for the stated model to be wrong, if `after` does not do so already."""
        choices = self._fit_for(history)
        return choices.doubting(history) if choices and history else None

    def _fit_for(self, history: Sequence[Evidence]) -> "_ChoiceFit | _SimulatedFit | None":
        """Return None where the rounds are read as counts, as are those of a greedy learner that is seen to vary."""
        varies = self.problem.assumed_learner.is_greedy and any(evidence.policy is None for evidence in history)
        return None if varies else self._choices


class _SimulatedFit:
    """For a learner that can only be simulated."""

    explained = True  # where its imitation fails, that says nothing against the learner

    def __init__(self, problem: Problem) -> None:
        imitation, mismatch = imitation_of(problem)
        self._problem, self._imitation = problem, Beliefs(problem.assuming(imitation, crowd=False))
        self._particles, self._rounds = Particles(problem) if mismatch > _FAITHFUL else None, 0

    def after(self, history: Sequence[Evidence]) -> Belief:
        if self._particles is None:
            return SimulatedBelief.of(self._problem, self._imitation.after(history), None)
        for rounds in range(self._rounds + 1, len(history) + 1):
            self._particles.advance(history[:rounds], self._imitation.after(history[:rounds]))
            self._rounds = rounds
        return SimulatedBelief.of(self._problem, self._imitation.after(history), self._particles.points)

    def doubting(self, history: Sequence[Evidence]) -> Mixture | None:
        return self._imitation.doubting(history)


class _ChoiceFit:
    """For a learner that is seen to make one choice in a state.

    An exact learner's whole policies give a polytope. Any other choices give a mixture of hypotheses, which takes in
    alternatives to the stated model once that fails.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.model, self.explained = problem, model_of(problem), True
        learner = self.model.learner
        self._is_exact = learner.is_exact and problem.mdp.counts is None
        self._most = plans_for(problem, 500, 3, _MOST_HYPOTHESES)
        self._stated = hypotheses.stated(self.model, self._most)
        self._polytope = PolytopeFit(problem) if self._is_exact else None
        self._belief: Belief | None = None
        self._rounds = 0

    @cached_property
    def _mixture(self) -> MixtureFit:
        return MixtureFit(self.problem, self.model, self._stated)

    def after(self, history: Sequence[Evidence]) -> Belief:
        if self._belief is None and not history:
            return self._polytope.belief if self._polytope else self._mixture.after(history)
        for rounds in range(self._rounds + 1, len(history) + 1):
            self._belief, self._rounds = self._advance(history[:rounds]), rounds
        assert self._belief is not None
        return self._belief

    def doubting(self, history: Sequence[Evidence]) -> Mixture | None:
        self.after(history)
        if not (self.explained and self.model.learner.is_greedy):
            return None
        every = [*self._stated, *hypotheses.alternatives(self.model, self._most)[:_DOUBTS]]
        return MixtureFit(self.problem, self.model, every).after(history)

    def _advance(self, history: Sequence[Evidence]) -> Belief:
        """Take in the latest round."""
        if self._polytope and is_whole(history[-1]):
            belief = self._polytope.cut(history[-1])
            if self._polytope.is_sound or not self._is_refuted(history):
                return belief
            self._widen()
        self._polytope = None
        mixture = self._mixture.after(history)
        if self.explained and self._is_strained(mixture, history):
            self._widen()
            mixture = self._mixture.after(history, mixture)
        return mixture

    def _is_strained(self, mixture: Mixture, history: Sequence[Evidence]) -> bool:
        """Whether the stated model has to set aside more actions than it allows for."""
        learner, set_aside = self.model.learner, len(mixture.components[0][1].set_aside)
        if self._is_exact:
            return set_aside > 0 and not explains(self.problem, history, mixture.mean) and self._is_refuted(history)
        if not learner.is_greedy:
            return False
        expected = mixture.components[0][1].hypothesis.trait(self.model, "errs") * self.problem.mdp.n_states
        return set_aside > 1 + 3 * expected * len(history)

    def _is_refuted(self, history: Sequence[Evidence]) -> bool:
        return consistency(self.problem, history) is LPStatus.INFEASIBLE

    def _widen(self) -> None:
        self.explained = False
        self._mixture.add(hypotheses.alternatives(self.model, self._most))
