"""Sampled learners, and what an offer is forecast to do with them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from teaching_gym.checks import Bools, Floats
from teaching_gym.learners import Learner


@dataclass(frozen=True, eq=False)
class Draws:
    """N learners, as a belief or a prior gives them.

    Attributes:
        weights: (N, K).
        traits: the (N,) values of each trait that is hidden, or that differs from the learner's own.
        errors: (N, S, A), a further reward that acts as the error of estimated dynamics does; None if there is none.
        learner: their kind. None means the one that the problem states, or else an optimal one.

    >>> problem = tg.load("child-walk").problem
    >>> draws = ta.make_principal("bayesian", problem).belief.draw(10)
    >>> len(draws), len(draws[:3]), draws.traits
    (10, 3, {})
    """

    weights: Floats
    traits: dict[str, Floats] = field(default_factory=dict)
    errors: Floats | None = None
    learner: Learner | None = None

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Any) -> "Draws":
        """Return the learners of a slice or of an array of indices."""
        traits = {name: values[rows] for name, values in self.traits.items()}
        errors = None if self.errors is None else self.errors[rows]
        return replace(self, weights=self.weights[rows], traits=traits, errors=errors)


@dataclass(frozen=True, eq=False)
class Forecast:
    """What one offer does with each of N sampled learners, as (N,) arrays.

    Attributes:
        value: the principal's value, less the payments if the goal is net; None for a target.
        pay: works out `payments`, which take a solve for each learner and are often not asked for.
        success: whether the goal is met.
        within: whether the payments keep within `max_spend`.
        is_lumpy: whether each draw is a rough copy of something smooth, so that only the moments can be trusted.

    >>> principal = ta.make_principal("bayesian", tg.load("child-walk").problem, seed=0)
    >>> bool(principal.forecast({"road 3": 2.0}).payments.mean() > 0)
    True
    """

    value: Floats | None
    pay: Callable[[], Floats] = field(repr=False)
    success: Bools
    within: Bools
    is_lumpy: bool = False

    @cached_property
    def payments(self) -> Floats:
        """The expected discounted payments."""
        return self.pay()

    def chance_above(self, bar: Floats | float) -> float:
        """Return the chance that the value is above `bar`: a number, or another offer's (N,) values."""
        assert self.value is not None
        gains = self.value - bar
        if self.is_lumpy and np.isfinite(gains).all() and gains.std() > 0:
            return float(self.within.mean() * ndtr(gains.mean() / gains.std()))
        return float(np.mean(self.within & (gains > 0)))
