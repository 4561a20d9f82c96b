"""Learners: the parties being taught."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from teaching_gym.checks import parse_options
from teaching_gym.learners.base import FromFunction, Learner, Optimal, Response, read_response
from teaching_gym.learners.q_learning import QLearning
from teaching_gym.learners.softmax import Softmax
from teaching_gym.names import check_options, unknown

__all__ = [
    "LEARNERS",
    "Learner",
    "Optimal",
    "QLearning",
    "Response",
    "Softmax",
    "built_in_learner",
    "make_learner",
    "read_response",
]

LEARNERS: dict[str, Callable[..., Learner]] = {"optimal": Optimal, "softmax": Softmax, "q-learning": QLearning}


def make_learner(learner: Any) -> Learner:
    """Return the learner for a name such as "softmax:eta=2", a `Learner`, or a function of the MDP and a reward."""
    if isinstance(learner, str):
        name, _, options = learner.partition(":")
        return built_in_learner(name, parse_options(options))
    if isinstance(learner, type):
        return make_learner(learner())
    if isinstance(learner, Learner):
        return learner
    if callable(learner):
        return FromFunction(learner)
    raise ValueError(f"learner must be a name, an object with a `respond` method or a function, not {learner!r}")


def built_in_learner(name: str, options: Mapping[str, Any]) -> Learner:
    """Return the built-in learner of this name, with these options."""
    if name not in LEARNERS:
        raise unknown("learner", name, LEARNERS)
    check_options(name, options, inspect.signature(LEARNERS[name]).parameters)
    return LEARNERS[name](**options)
