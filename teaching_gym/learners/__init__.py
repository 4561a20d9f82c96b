"""Learners: the parties being taught."""

from collections.abc import Callable
from typing import Any

from teaching_gym.learners.base import FromFunction, Learner, Optimal, Response, read_response
from teaching_gym.learners.q_learning import QLearning
from teaching_gym.learners.softmax import Softmax
from teaching_gym.names import unknown

__all__ = ["LEARNERS", "Learner", "Optimal", "QLearning", "Response", "Softmax", "make_learner", "read_response"]

LEARNERS: dict[str, Callable[..., Learner]] = {"optimal": Optimal, "softmax": Softmax, "q-learning": QLearning}


def make_learner(learner: Any) -> Learner:
    """Return the learner for a name, a `Learner`, or a function of the MDP and an (S, A) reward."""
    if isinstance(learner, str):
        if learner not in LEARNERS:
            raise unknown("learner", learner, LEARNERS)
        return LEARNERS[learner]()
    if isinstance(learner, type):
        return make_learner(learner())
    if isinstance(learner, Learner):
        return learner
    if callable(learner):
        return FromFunction(learner)
    raise ValueError(f"learner must be a name, an object with a `respond` method or a function, not {learner!r}")
