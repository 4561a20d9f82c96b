"""PolicyTeach-v0."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from teaching_gym.checks import Floats
from teaching_gym.envs.episodes import Episodes, Rounds
from teaching_gym.loading import Source
from teaching_gym.rendering import RENDER_MODES, Renderer

_ALL = slice(None)


class PolicyTeachEnv(gym.Env[NDArray[Any], Floats]):
    """A principal offers incentives to a learner whose reward it cannot see, and watches what it does.

    ## Action
    The incentive, a float64 vector in reward units. An admissible one is applied exactly. Any other finite one is
    clipped to its bounds and scaled down to the budget. NaN, infinity or a wrong shape raises and changes nothing.
    A mapping from some levers to their amounts will do as well.

    ## Observation
    The learner's action in each state; for a softmax learner its (S, A) action probabilities; with
    `observe="trajectories"`, (S, A) visit counts. At reset it is the behaviour with no incentive.

    ## Reward and end
    Target goal: −1 a round, until the target is met. Value goal: the principal's value of the behaviour less that of
    its own optimal policy, until that is zero.

    ## Info
    `incentive` (as applied) and `is_success`; `value` for a value goal; `payments` and `within_spend` where the
    problem counts payments; `trajectories` where they are observed.

    ## Arguments
    - `problem`: a name, a path, a `Problem` or a `Scenario`.
    - `weights`: fixes the hidden weights, as does `reset(options={"weights": w})` for one episode.
    - `learner`: "optimal", "softmax", "q-learning", a `Learner`, or a function of the MDP and the reward.
    - `observe`: "policy" or "trajectories".
    - `episodes`, `horizon`, `starts`: how many trajectories a round (20), how long (10), and whether they begin at
      the MDP's "start" or "anywhere".
    - `draw`: "teachable", "unteachable" or "any": which learners are drawn from the prior.
    - `min_cost`: keeps only learners whose target costs more than this share of the budget.
    - `num_levels`, `start_level`: draw among so many numbered learners. `reset(options={"level": n})` picks one.
    - `terminate_on_success`: if false, the episode goes on.
    - `render_mode`: "ansi", "rgb_array" or "human".
    """

    metadata: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 2}  # noqa: RUF012

    def __init__(self, problem: Source = "child-walk", *, render_mode: str | None = None, **options: Any) -> None:
        self.episodes = Episodes(1, problem, **options)
        self.problem = self.episodes.problem
        self.action_space, self.observation_space = self.episodes.action_space, self.episodes.observation_space
        self.render_mode = render_mode
        self._renderer = None if render_mode is None else Renderer(self.problem, render_mode)
        self._round = -1

    @property
    def hidden_weights(self) -> Floats:
        """The learner's weights in this episode. They are for scoring only."""
        self._require_reset()
        return self.episodes.weights[0].copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self.episodes.seed(0, seed)
        rounds = self.episodes.reset(np.arange(1), options)
        self._round = 0
        return rounds.observation[0], self._show(rounds)

    def step(self, action: Floats | Mapping[Any, float]) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        self._require_reset()
        if not isinstance(action, np.ndarray) and isinstance(action, Mapping):  # the first test is the quick one
            action = self.problem.read_incentive(action)
        incentive = self.problem.incentives.admit(action, "action")
        if incentive.ndim != 1:
            raise ValueError(f"action must be one vector, not of shape {incentive.shape}")
        rounds = self.episodes.step(_ALL, incentive[None])
        self._round += 1
        return rounds.observation[0], rounds.reward.item(), rounds.terminated.item(), False, self._show(rounds)

    def render(self) -> Any:
        if self._renderer is None:
            gym.logger.warn("render() needs a render_mode, as in gym.make(..., render_mode='ansi')")
            return None
        self._require_reset()
        return self._renderer.render(self.episodes.incentives[0], self.episodes.policies[0], self._round)

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()

    def _require_reset(self) -> None:
        if self._round < 0:
            raise gym.error.ResetNeeded("call reset() first")

    def _show(self, rounds: Rounds) -> dict[str, Any]:
        if self.render_mode == "human":
            self.render()
        return {key: batch.item(0) if batch.ndim == 1 else batch[0] for key, batch in rounds.info.items()}
