"""Tries an actor on a fixed set of levels, all at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from teaching_agents.rl.envs import split
from teaching_agents.rl.network import Actor
from teaching_gym.envs import PolicyTeachVectorEnv
from teaching_gym.loading import Source
from teaching_gym.wrappers import ActionScale, History


@dataclass(frozen=True)
class Evaluation:
    """A point of the learning curve, on levels that are not trained on.

    Attributes:
        steps: rounds trained on so far, those of the warm start included.
        seconds: CPU time so far.
        taught: the share of learners that met the goal in time.
        rounds: the mean rounds played.
        value: the mean of the best value found; None for a target.
        score: what the best teacher is chosen by: `value`, or minus the rounds, with a failure counted double.
    """

    steps: int
    seconds: float
    taught: float
    rounds: float
    value: float | None
    score: float


class Exam:
    """The learners of `levels` in a PolicyTeachRL-v0 with these `options`."""

    def __init__(self, problem: Source, levels: range, options: dict[str, Any]) -> None:
        history, _, rest = split(options | {"terminate_on_success": False})
        self._env = env = PolicyTeachVectorEnv(len(levels), problem, max_episode_steps=None, **rest)
        self._history, self._scale = History(env.problem, len(levels), **history), ActionScale(env.problem.incentives)
        self._weights = np.array([env.episodes.population.level(level) for level in levels])

    def run(self, actor: Actor, steps: int, seconds: float) -> Evaluation:
        """Return how `actor` does. Noisy learners take the same chances each time."""
        env, history, everyone = self._env, self._history, np.ones(len(self._weights), bool)
        env.episodes.fixed = self._weights  # a row for each env
        observation, info = env.reset(seed=0)
        history.begin(everyone, observation, info["incentive"])
        taught, best, played, memory = info["is_success"], info.get("value"), np.zeros(len(everyone)), None
        for _ in range(history.rounds):
            played += ~taught
            actions, memory = actor(history.features(), memory)
            observation, *_, info = env.step(self._scale.incentive(actions))
            history.add(observation, info["incentive"])
            taught = taught | info["is_success"]
            if best is not None:
                best = np.maximum(best, np.where(info.get("within_spend", True), info["value"], -np.inf))
        value = None if best is None else float(best.mean())
        score = -float(np.mean(played * (2 - taught))) if value is None else value
        return Evaluation(steps, seconds, float(taught.mean()), float(played.mean()), value, score)
