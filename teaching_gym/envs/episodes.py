"""The batched episode core that the single env and the vector env share."""

import dataclasses
import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from teaching_gym.checks import Bools, Floats, Ints, count
from teaching_gym.envs.drawing import Population
from teaching_gym.envs.simulated import Crowds, Individuals, Which
from teaching_gym.envs.spaces import IncentiveSpace
from teaching_gym.envs.streams import EpisodeStreams
from teaching_gym.learners import Optimal, Response
from teaching_gym.loading import Source, load
from teaching_gym.names import unknown
from teaching_gym.observations import ActionProbabilities, Observation, VisitCounts
from teaching_gym.problem import Problem, Scenario
from teaching_gym.seeding import Keys
from teaching_gym.trajectories import Trajectories

OBSERVE = ("policy", "trajectories")
STARTS = ("start", "anywhere")
RESET_OPTIONS = ("weights", "level", "reset_mask")
_USUAL_HORIZON = 10  # steps of a trajectory, unless the problem has a deadline
_MOST_STEPS = 10_000_000  # in one round's trajectories
MAX_PAIRS = 20_000_000  # over all learners of a batch; a step of noisy ones then takes up to 3 GB


@dataclass(slots=True)
class Rounds:
    """One round of N envs. Every array is new, and has a first axis of N; so have the values of `info`."""

    observation: NDArray[Any]
    reward: Floats
    terminated: Bools
    info: dict[str, NDArray[Any]]


class Episodes:
    """`size` envs, each in an episode of its own. The keywords are those of `PolicyTeachEnv`.

    Attributes:
        problem: what a principal is handed.
        truth: the problem with the true MDP, prior and learner. It scores the rounds.
        incentives, policies: each env's last incentive, and its learner's most probable actions.
    """

    def __init__(
        self,
        size: int,
        problem: Source = "child-walk",
        *,
        weights: Any = None,
        learner: Any = None,
        observe: str | None = None,
        episodes: int = 20,
        horizon: int | None = None,
        starts: str = "start",
        draw: str = "teachable",
        min_cost: float = 0.0,
        num_levels: int | None = None,
        start_level: int = 0,
        terminate_on_success: bool = True,
        **others: Any,
    ) -> None:
        for keyword in others:
            raise unknown("keyword", keyword, [*list(inspect.signature(Episodes).parameters)[1:-1], "render_mode"])
        if terminate_on_success not in (True, False):
            raise ValueError(f"terminate_on_success must be true or false, not {terminate_on_success!r}")
        if starts not in STARTS:
            raise unknown("starts", starts, STARTS)
        overrides = {name: given for name, given in (("weights", weights), ("learner", learner)) if given is not None}
        scenario = dataclasses.replace(load(problem), **overrides)
        self.observe = _read_observe(observe, scenario)
        self.problem, self.truth = _as_told(scenario, self.observe), scenario.truth
        self.learner, mdp = scenario.learner, self.truth.mdp
        self.terminate_on_success = bool(terminate_on_success)
        self._shows_probabilities = self.learner.shows_probabilities

        horizon = self.problem.horizon or _USUAL_HORIZON if horizon is None else horizon
        if count(episodes, "episodes") * count(horizon, "horizon") > _MOST_STEPS:
            raise ValueError(f"episodes times horizon must be at most {_MOST_STEPS:,}")
        self._watching = episodes, horizon, mdp.start if starts == "start" else mdp.anywhere

        self.population = Population(self.truth, scenario.weights, draw, min_cost, num_levels, start_level)
        people = self.population.shape[0] if scenario.is_crowd else 1
        if size * people * mdp.n_pairs > MAX_PAIRS:
            raise ValueError(f"num_envs times people times state-action pairs must be at most {MAX_PAIRS:,}")
        self._simulated = Crowds(self.truth, size, people) if scenario.is_crowd else Individuals(self.truth, size)

        self.action_space: spaces.Space[Any] = IncentiveSpace(self.problem.incentives)
        self.observation_space: spaces.Space[Any] = spaces.MultiDiscrete(np.full(mdp.n_states, mdp.n_actions))
        if self.observe == "trajectories":
            self.observation_space = spaces.Box(0, episodes * horizon, mdp.shape, np.int64)
        elif self._shows_probabilities:
            self.observation_space = spaces.Box(0.0, 1.0, mdp.shape, np.float64)

        self.streams = EpisodeStreams(size)
        self.incentives = np.zeros((size, self.problem.incentives.size))
        self.policies = np.zeros((size, mdp.n_states), np.int64)
        self._behaviour: Floats | None = None
        self._trajectories = np.empty(size, object)
        # An exact learner seen by its policy involves no chance, and skipping the keys saves a quarter of its step.
        self._no_keys = np.zeros(size, np.uint64) if self.learner.is_exact and self.observe == "policy" else None

    @property
    def weights(self) -> Floats:
        """Each env's hidden weights, (size, K), or (size, people, K) for crowds."""
        return self._simulated.hidden[..., : self.truth.n_weights]

    @property
    def traits(self) -> dict[str, Floats]:
        """Each env's hidden traits by name, (size,) each, or (size, people) for crowds."""
        columns = np.moveaxis(self._simulated.hidden[..., self.truth.n_weights :], -1, 0)
        return dict(zip(self.learner.hidden, columns, strict=True))

    def reset(self, which: Ints, options: dict[str, Any] | None = None) -> Rounds:
        """Bring in new learners, and show what they do with no incentive. `options` may give `weights` or a `level`."""
        options = options or {}
        for option in options:
            if option not in RESET_OPTIONS:
                raise unknown("option of reset", option, RESET_OPTIONS)
        weights = None if options.get("weights") is None else self._read_weights(options["weights"])
        levels = None if options.get("level") is None else self._read_levels(options["level"])[which].tolist()
        keys = self.streams.begin(which)
        if levels is None:
            hidden = self.population.pick(keys, weights)
        else:
            drawn = {level: self.population.level(level, weights) for level in set(levels)}
            hidden = np.array([drawn[level] for level in levels])
        self._simulated.enter(which, hidden)
        return self._play(which, np.zeros((len(which), self.problem.incentives.size)), first=True)

    def step(self, which: Which, incentives: Floats) -> Rounds:
        """Play a round of admissible (N, M) incentives."""
        return self._play(which, incentives, first=False)

    def behaviour(self, index: int) -> Floats:
        """Return one env's last (S, A) action probabilities, a crowd's pooled. It is for scoring only."""
        if self._behaviour is None:
            return self.truth.mdp.policy_table(self.policies[index])
        return self._behaviour[index].copy()

    def typed(self, observation: NDArray[Any], index: int = 0) -> Observation:
        """Return the last `observation` of env `index` as principals take it."""
        if self.observe == "policy":
            seen = np.array(observation)
            return ActionProbabilities(seen) if self._shows_probabilities else seen
        if self.problem.crowd:
            return Trajectories.of(self.truth.mdp, self._trajectories[index])
        return VisitCounts(np.array(observation, np.float64))

    def _read_weights(self, given: Any) -> Floats:
        weights, shape = self.truth.read_people(given), self.weights.shape[1:]
        if weights.shape != shape:
            raise ValueError(f"weights must have the shape that this env was made for, {shape}, not {weights.shape}")
        return weights

    def _read_levels(self, given: Any) -> NDArray[Any]:
        size = len(self.incentives)
        levels = [count(level, "level", least=0) for level in (given if np.ndim(given) else [given] * size)]
        if len(levels) != size:
            raise ValueError(f"level must be one number, or a list of {size}")
        return np.array(levels, object)

    def _play(self, which: Which, incentives: Floats, *, first: bool) -> Rounds:
        keys = self.streams.next_round(which) if self._no_keys is None else self._no_keys[which]
        response, score = self._simulated.play(which, incentives, keys, first=first)
        self._remember(which, incentives, response)

        info: dict[str, NDArray[Any]] = {"incentive": incentives, "is_success": score.success}
        if score.value is not None:
            info["value"] = score.value
        if score.payments is not None:
            info["payments"], info["within_spend"] = score.payments, score.within
        observation: NDArray[Any]
        if self.observe == "trajectories":
            observation, info["trajectories"] = self._watch(which, response, keys)
        else:
            observation = response.table(self.truth.mdp) if self._shows_probabilities else response.policy
        return Rounds(observation, score.reward, score.success & self.terminate_on_success, info)

    def _remember(self, which: Which, incentives: Floats, response: Response) -> None:
        self.incentives[which], self.policies[which] = incentives, response.policy
        if self._behaviour is None and response.probabilities is not None:
            self._behaviour = self.truth.mdp.one_hot(self.policies).astype(np.float64)
        if self._behaviour is not None:
            self._behaviour[which] = response.table(self.truth.mdp)

    def _watch(self, which: Which, response: Response, keys: Keys) -> tuple[Ints, NDArray[Any]]:
        """Return each env's visit counts, and its list of trajectories."""
        mdp = self.truth.mdp
        logs, counts = np.empty(len(keys), object), np.empty((len(keys), *mdp.shape), np.int64)
        for i, trajectories in enumerate(self._simulated.watch(response, keys, *self._watching)):
            logs[i], counts[i] = trajectories, VisitCounts.of(mdp, trajectories).counts
        self._trajectories[which] = logs
        return counts, logs


def _read_observe(observe: str | None, scenario: Scenario) -> str:
    if observe is None:
        return "trajectories" if scenario.is_crowd else "policy"
    if observe not in OBSERVE:
        raise unknown("observe", observe, OBSERVE)
    if scenario.is_crowd and observe == "policy":
        raise ValueError("observe: a crowd has no one policy; it is seen through its 'trajectories'")
    return observe


def _as_told(scenario: Scenario, observe: str) -> Problem:
    """Return the problem for the principal. What it leaves open of a built-in learner, or of a crowd, is filled in."""
    problem = scenario.problem
    learner, crowd = problem.learner, problem.crowd
    is_plain = scenario.learner == Optimal() and observe == "policy"  # as a problem without a learner is read anyway
    if learner is None and scenario.learner.is_built_in and not is_plain:
        learner = scenario.learner
    if crowd is None and observe == "trajectories":
        crowd = scenario.is_crowd
    return problem if learner is problem.learner and crowd is problem.crowd else problem.assuming(learner, crowd=crowd)
