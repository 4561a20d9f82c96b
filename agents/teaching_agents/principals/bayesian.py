"""The default principal: a Gaussian belief, offers that are likely to work and to tell, and verdicts by proof."""

from collections.abc import Callable

import numpy as np

from teaching_agents.ledger import Status
from teaching_agents.offers.crowd import crowd_offer
from teaching_agents.offers.deep_cut import central_offer, middle_offer
from teaching_agents.offers.earn import earn
from teaching_agents.offers.improve import improve
from teaching_agents.offers.probe import probe
from teaching_agents.offers.subgoals import Subgoal, central_problem
from teaching_agents.offers.teach import TargetRule, streaks_of
from teaching_agents.posterior.crowd import CrowdBelief
from teaching_agents.posterior.effort import is_huge, is_large
from teaching_agents.posterior.policies.system import hidden_system
from teaching_agents.principals.believer import Believer
from teaching_gym import Problem
from teaching_gym.checks import Floats, count, number
from teaching_gym.solvers import search_for
from teaching_gym.solvers.bellman import BellmanSystem
from teaching_gym.solvers.search import Found, affordable_nodes, can_branch

_PROOF_HEADROOM = -1.5  # deviations; below this, success is so unlikely that a search for a proof is worth its time
_DEAR_PROOF_HEADROOM = -3.5  # the same, where that search takes minutes
_UNLIKELY = 0.002  # the chance of success at which it gives up. It asks in every round, so that adds up to about 1%
_FAIR_TRIAL = 3  # paid rounds before it gives up without a proof; a person may miss an offer, or have an odd week
_STEADY = 0.6  # the share of a change of offer that a learner by trial gets, as each change unsettles it for a while
_SECOND_THOUGHTS = 0.1  # a verdict waits while some other model of the learner leaves this chance of success
_WITNESSES = 12  # better policies that the search for a proof collects
_PATIENCE = 10  # rounds, after which the witness's own offer gets every other turn
_SAME_OFFER = 1 / 3  # margins; offers that differ by less get the same answer
_PROBES = 10  # rounds of `identify=True`

# Lowering ends within the first factor of the least cost, and each try is the second times the believed cost.
_CLOSE = 1.04
_RESERVE = 1.02
_UNLIKELY_CHEAPER = 0.07  # for a noisy learner it ends where a cheaper offer has this chance


class Bayesian(Believer):
    """Teaches from policies, whole or partial, from action probabilities and from visit counts.

    Args:
        lower: once a target is met, go on until the cost is within 4% of the least.
        identify: once a target is met, spend so many rounds (10 if true) on offers that reveal the weights.
        boldness: makes every offer by the Gaussian rule, with the deviations divided by this. 1 is the plain rule.

    >>> outcome = ta.teach("thesis-expert", "bayesian", seed=0)
    >>> print(outcome.status, outcome.rounds <= 4)
    taught True
    """

    def __init__(
        self,
        problem: Problem,
        *,
        seed: int | None = None,
        lower: bool = False,
        identify: int = 0,
        boldness: float | None = None,
    ) -> None:
        super().__init__(problem, seed=seed)
        if lower not in (True, False):
            raise ValueError(f"lower must be true or false, not {lower!r}")
        self.lower = bool(lower)
        self.identify = _PROBES * identify if isinstance(identify, bool) else count(identify, "identify", least=0)
        self.boldness = None if boldness is None else number(boldness, "boldness", least=0, strict=True)
        self.persists = self.lower or self.identify > 0
        if self.persists and problem.goal.has_value:
            raise ValueError("`lower` and `identify` go on after a target is met, so they need a target goal")

    def decide(self) -> Floats | Status:
        problem, best = self.problem, self.ledger.best
        if problem.goal.has_value and (best is None or self.ledger.tried(problem.incentives.zero()) is None):
            return problem.incentives.zero()  # every improvement is measured against it
        if isinstance(belief := self.belief, CrowdBelief) and (best is None or problem.goal.has_value):
            offer = crowd_offer(problem, belief, self.ledger, self.rng())
            return Status(problem.goal.status_when_hopeless) if offer is None else offer
        if problem.goal.has_value:
            return self._improve()
        if best is None:
            decision = self._teach(self.problem, _UNLIKELY)
            return self._reconsider(decision) if isinstance(decision, Status) else decision
        first = min(offer.numbers[0] for offer in self.ledger.offers if np.isfinite(self.ledger.merit(offer)))
        if len(self.history) - 1 - first < self.identify:
            return probe(self.problem, self.belief, self.rng())
        return self._lower(self.problem.incentives.cost(best.incentive)) if self.lower else Status.TAUGHT

    # A goal that is met or missed

    def _teach(self, problem: Problem, unlikely: float) -> Floats | Status:
        """Teach within the budget of `problem`. Without a proof, give up where success has the chance `unlikely`."""
        rule = TargetRule(problem, self.unseen_failures, self.boldness, streaks_of(problem, self.history))
        if not self._provable:
            return self._teach_without_proof(rule, unlikely)
        offer = rule.offer(self.belief)
        repeats = self._repeats(offer.incentive)
        if offer.headroom > (_DEAR_PROOF_HEADROOM if is_huge(problem) else _PROOF_HEADROOM) and not repeats:
            return offer.incentive
        finding = self.examine(problem)
        if finding.verdict in (Status.UNTEACHABLE, Status.NUMERICAL_ERROR):
            return Status(finding.verdict)
        if finding.witness is None:
            return Status.STOPPED if repeats else offer.incentive
        return self._cut(problem, finding.witness)

    def _teach_without_proof(self, rule: TargetRule, unlikely: float) -> Floats | Status:
        belief, paid = self.belief, [evidence.incentive for evidence in self.history if evidence.incentive.any()]
        incentive, hope = rule.most_hopeful(belief.parts)
        if self.problem.assumed_learner.keeps_learning and len(paid) >= _FAIR_TRIAL:
            incentive = paid[-1] + _STEADY * (incentive - paid[-1])
        if belief.is_approximate:
            return rule.checked(belief, [incentive, *paid[-2:]], self.rng(4))
        if hope >= unlikely or (len(paid) < _FAIR_TRIAL and self.ledger.best is None and incentive.any()):
            return incentive
        other = rule.offer_for_any(belief, self.rng(4))
        return Status.UNLIKELY if other is None or self._repeats(other) else other

    def _reconsider(self, verdict: Status) -> Floats | Status:
        """Return an offer in place of the verdict if the rounds point to a teachable learner of another kind."""
        doubting = self._beliefs.doubting(self.history)
        if doubting is None or 1 - doubting.as_stated < _SECOND_THOUGHTS:
            return verdict
        incentive, hope = TargetRule(self.problem).most_hopeful([part for part in doubting.parts if part[1].widened])
        return incentive if hope >= _SECOND_THOUGHTS else verdict

    def _lower(self, cost: float) -> Floats | Status:
        """Try for a little over what the believed learner costs, until nothing much below `cost` can work."""
        problem, ceiling = self.problem, cost / _CLOSE

        def within(budget: float) -> Floats | Status:
            return self._teach(problem.replace(budget=budget, margin=problem.margin), _UNLIKELY_CHEAPER)

        if cost == 0:
            return Status.TAUGHT
        search = search_for(BellmanSystem(central_problem(problem, self.belief), self.belief.mean))
        cheapest = search.run(nodes=affordable_nodes(problem, 100)).best
        decision = within(min(ceiling, _RESERVE * cheapest.loss if cheapest and cheapest.loss > 0 else ceiling))
        return Status.TAUGHT if isinstance(decision, Status) else decision

    # A goal with a value

    def _improve(self) -> Floats | Status:
        problem, best = self.problem, self.best
        assert best is not None
        if self.belief.counted:
            tried = [offer.incentive for offer in self.ledger.offers if problem.incentives.contains(offer.incentive)]
            earning = earn(problem, self.belief, [best.incentive, *tried], self.rng())
            return Status.SETTLED if earning is None else earning

        def new_offer(witnesses: tuple[Found, ...]) -> Floats | None:
            offer = improve(problem, self.belief, best, witnesses, self.rng())
            return None if offer is None or (self._provable and self._repeats(offer)) else offer

        # On a large problem the search for a proof takes seconds, so it waits until no gain is expected.
        if not self._provable or is_large(problem):
            if (offer := new_offer(())) is not None:
                return offer
            if not self._provable or is_huge(problem):
                return Status.SETTLED
        finding = self.examine(witnesses=_WITNESSES)
        if finding.verdict in (Status.OPTIMAL, Status.NUMERICAL_ERROR):
            return Status(finding.verdict)
        if (offer := new_offer(finding.witnesses)) is not None:
            return offer
        return Status.STOPPED if finding.witness is None else self._cut(problem, finding.witness)

    # On the way to a proof

    @property
    def _provable(self) -> bool:
        problem = self.problem
        return self.ledger.provable and problem.assumed_learner.is_exact and self.explained and can_branch(problem)

    def _repeats(self, offer: Floats, margins: float = _SAME_OFFER) -> bool:
        """Whether an offer within so many `margins` of this one has been made."""
        offers = np.reshape([evidence.incentive for evidence in self.history], (-1, len(offer)))
        near = margins * self.problem.margin + 1e-7 * np.abs(offer).max()
        return bool((np.abs(offers - offer).max(axis=1) <= near).any())

    def _cut(self, problem: Problem, witness: Found) -> Floats | Status:
        """Return a new offer that works, or rules out the witness and as many like it as can be.

        Central offers waste budget on idle levers, and the witness's own can creep by one margin a round. So in a
        long episode they take turns.
        """
        subgoal = Subgoal.of(problem, witness.policy, self.value)
        rules: list[Callable[[], Floats | None]] = [
            lambda: central_offer(problem, self.belief, subgoal),
            lambda: middle_offer(hidden_system(problem, self.history), subgoal, self.rng(3)),
        ]
        rules.insert(0 if len(self.history) > _PATIENCE and len(self.history) % 2 else 2, lambda: witness.incentive)
        offers = (offer for rule in rules if (offer := rule()) is not None and not self._repeats(offer, 0.0))
        # Near a discount of 1, the tolerance for ties can keep a witness alive whose offer has already failed.
        return next(offers, Status.STOPPED)
