"""The softmax learner (Rothkopf and Dimitrakakis 2011, equation 4.1)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from teaching_gym.checks import Floats, number
from teaching_gym.learners.base import Memory, Response
from teaching_gym.mdp import MDP
from teaching_gym.seeding import Keys


@dataclass(frozen=True)
class Softmax:
    """Plays π(a|s) ∝ exp(η Q*(s, a)). A larger `eta` is greedier."""

    eta: float = 4.0
    shows_probabilities: ClassVar[bool] = True

    def __post_init__(self) -> None:
        number(self.eta, "eta", least=0, strict=True)

    def probabilities(self, q: Floats) -> Floats:
        """Return the action probabilities for (..., S, A) Q-values."""
        with np.errstate(over="ignore"):  # a huge η times a gap is −∞, whose weight is rightly zero
            weights = np.exp(self.eta * (q - q.max(axis=-1, keepdims=True)))
        return weights / weights.sum(axis=-1, keepdims=True)

    def respond(self, mdp: MDP, rewards: Floats, memory: Memory, keys: Keys) -> Response:
        plans = mdp.solve_batch(rewards)
        return Response(plans.policy, self.probabilities(plans.q))
