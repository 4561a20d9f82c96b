"""What every principal shares: a ledger, a seed, and the order of `tell` and `ask`."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from teaching_agents.evidence import Evidence
from teaching_agents.ledger import Ledger, Status
from teaching_gym import Problem
from teaching_gym.checks import Floats
from teaching_gym.progress import progress
from teaching_gym.seeding import Stream, generator, sequence

__all__ = ["AskTell", "Principal", "Status"]


class AskTell(Protocol):
    """All that a user's own principal needs. It is built as `Cls(problem, seed=seed, **options)`."""

    def tell(self, incentive: Any, observation: Any, success: bool | None = None) -> None:
        """Take in what the learner did under `incentive`."""

    def ask(self) -> Floats | None:
        """Return the next offer, or None when done."""


class Principal(ABC):
    """A principal whose next offer is a function of its seed and its history. Subclasses write `decide`.

    Attributes:
        ledger: holds the rounds, and judges the best offer and the status.
        persists: whether it goes on after a target is met.

    >>> class Generous(ta.Principal):
    ...     def decide(self):
    ...         return self.problem.incentives.most if len(self.history) < 3 else ta.Status.STOPPED
    >>> ta.teach("thesis-expert", Generous, seed=0).rounds
    2
    """

    persists = False

    def __init__(self, problem: Problem, *, seed: int | None = None) -> None:
        if not isinstance(problem, Problem):
            raise ValueError(
                f"problem must be a tg.Problem, such as tg.load(name).problem, not {type(problem).__name__}"
            )
        self.problem = problem
        self.seed = int(sequence(None, Stream.PRINCIPAL).generate_state(1)[0]) if seed is None else seed
        self.ledger = Ledger(problem, appraise=self.appraise)
        self._offer: Floats | None = None
        self.rng()  # refuses a bad seed now

    @abstractmethod
    def decide(self) -> Floats | Status:
        """Return the next (M,) offer, or the status with which to stop."""

    def appraise(self, incentive: Floats) -> float | None:
        """Return an offer's expected value, or its chance of meeting a target; None without a belief.

        The ledger asks this of offers that were seen with noise, so it must not read `best` or `status`.
        """
        return None

    def rng(self, *path: int) -> np.random.Generator:
        """Return a generator that depends on the seed, the round and `path` alone."""
        return generator(self.seed, Stream.PRINCIPAL, len(self.history), *path)

    def tell(self, incentive: Any, observation: Any, success: bool | None = None) -> None:
        """Take in what the learner did under any incentive.

        Args:
            incentive: (M,), or a mapping by lever.
            observation: an (S,) policy with −1 where unseen, `tg.ActionProbabilities` or `tg.VisitCounts`.
            success: whether the goal was met, if that is known.
        """
        self.ledger.persists = self.persists
        self.ledger.record(incentive, observation, success)
        self._offer = None

    def ask(self) -> Floats | None:
        """Return the next (M,) offer, or None once done; `status` then says why."""
        if self._offer is None and self.status is Status.RUNNING:
            with progress("choosing an offer"):
                decision = self.decide()
            if isinstance(decision, Status):
                self.ledger.conclude(decision)
            else:
                self._offer = self.problem.incentives.admit(decision)
        return None if self._offer is None else self._offer.copy()

    @property
    def history(self) -> list[Evidence]:
        """What it was told, round by round."""
        return self.ledger.rounds

    @property
    def status(self) -> Status:
        """`running`, or why it has no further offer."""
        return self.ledger.status

    @property
    def best(self) -> Evidence | None:
        """The pooled rounds of the best offer. Where they are noisy, `value` is the one that it was ranked by."""
        offer = self.ledger.best
        if offer is None:
            return None
        if offer.pooled.exact or offer.pooled.value is None:
            return offer.pooled
        return replace(offer.pooled, value=self.ledger.merit(offer))

    @property
    def incentive(self) -> Floats | None:
        """The best incentive seen to work."""
        return None if self.ledger.best is None else self.ledger.best.incentive.copy()
