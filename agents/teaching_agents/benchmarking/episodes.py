"""Plays one episode, and judges it against the truth."""

import pickle
import time
import traceback
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from numba.core import event

from teaching_agents.benchmarking.trials import Trial, Truth
from teaching_agents.principals.base import Status
from teaching_agents.teaching import Outcome, teach
from teaching_gym import Scenario
from teaching_gym.envs import PolicyTeachEnv

ERROR, TIMEOUT = "error", "timeout"
_VERDICTS = (Status.TAUGHT, Status.OPTIMAL, Status.UNTEACHABLE, Status.INCONSISTENT)


@dataclass(frozen=True, kw_only=True)
class Episode:
    """A row of the results. What does not apply, or was lost with a failed episode, is None.

    Attributes:
        status: a principal's status, "error" or "timeout".
        finished: whether it ended with a verdict that is not wrong.
        rounds: the paid rounds.
        taught_at: the first round that met the target or reached the oracle's value.
        wrong: whether the verdict contradicts the true weights; None if there is none, or it could not be checked.
        teachable, proved, oracle_cost, oracle_value: from `tg.solve` on the true weights; see `Truth`.
        cost, payments, loops, value: of the best incentive seen to work.
        regret: the oracle's value less `value`. A failed episode has the regret of paying nothing.
        regrets: the same after each round, from round 0.
        seconds: the principal's time for its offers and its verdict, less numba's for compiling.
    """

    case: str
    family: str
    principal: str
    seed: int
    status: str
    finished: bool = False
    rounds: int | None = None
    max_rounds: int
    taught_at: int | None = None
    wrong: bool | None = None
    teachable: bool
    proved: bool
    cost: float | None = None
    oracle_cost: float | None
    payments: float | None = None
    loops: tuple[str, ...] = ()
    value: float | None = None
    oracle_value: float | None
    regret: float | None
    regrets: tuple[float, ...]
    seconds: float | None = None
    error: str | None = None

    @property
    def key(self) -> tuple[str, str, int]:
        """What tells it from the other episodes of a run."""
        return self.case, self.principal, self.seed

    @property
    def taught(self) -> bool:
        """Whether the target was met, or the oracle's value reached."""
        return self.taught_at is not None

    @property
    def charged(self) -> int:
        """The rounds that it counts for: an unfinished episode counts for the round limit, however early it ended."""
        return self.rounds if self.finished and self.rounds is not None else self.max_rounds


class _Log(gym.Wrapper[Any, Any, Any, Any]):
    """Notes when the last paid round ended, and each one's value. One that breaks `max_spend` counts for nothing."""

    def __init__(self, env: PolicyTeachEnv) -> None:
        super().__init__(env)
        self.values: list[float] = []
        self.since = time.perf_counter()

    def step(self, action: Any) -> Any:
        *_, info = result = self.env.step(action)
        self.values.append(info.get("value", 0.0) if info.get("within_spend", True) else -np.inf)
        self.since = time.perf_counter()
        return result


def play(trial: Trial, label: str, principal: Any) -> Episode:
    """Let `principal` teach the trial's learner. Whatever it raises fails this episode alone."""
    # Our principals leave a problem as it is, and keep what they have worked out about it. Others get a copy.
    env = (
        _shared_env(trial) if isinstance(principal, str) else PolicyTeachEnv(pickle.loads(trial.scenario), **trial.env)
    )
    log = _Log(env)
    compiling = event.TimingListener()
    try:
        with event.install_listener("numba:compiler_lock", compiling):
            outcome = teach(log, principal, seed=trial.seed, max_rounds=trial.max_rounds)
    except (Exception, SystemExit) as error:
        return failure(trial, label, ERROR, " ".join("".join(traceback.format_exception_only(error)).split()))
    truth, rounds = trial.truth, (outcome.initial, *outcome.history)
    verdict = 0.0 if rounds[-1].success else time.perf_counter() - log.since
    seconds = sum(played.seconds for played in rounds) + verdict - (compiling.duration if compiling.done else 0.0)
    if truth.value is None:
        regrets, taught = [], [played.success for played in rounds]
    else:
        values = [outcome.initial.value, *log.values]
        regrets = (truth.value - np.maximum.accumulate(np.array(values, float))).tolist()
        regrets = [0.0 if abs(regret) <= getattr(env.problem.goal, "tolerance", 0.0) else regret for regret in regrets]
        taught = [regret <= truth.tolerance for regret in regrets]
    wrong = _is_wrong(outcome, truth, regrets[-1] <= truth.slack if regrets else any(taught))
    return _row(
        trial,
        label,
        regrets,
        status=str(outcome.status),
        finished=outcome.status in _VERDICTS and outcome.status is not Status.INCONSISTENT and not wrong,
        rounds=outcome.rounds,
        taught_at=taught.index(True) if any(taught) else None,
        wrong=wrong,
        cost=outcome.cost,
        payments=outcome.payments,
        loops=outcome.loops,
        value=outcome.value,
        seconds=max(seconds, 0.0),
    )


def failure(trial: Trial, label: str, status: str, error: str) -> Episode:
    """Return the row of an episode that raised, crashed or overran."""
    truth = trial.truth
    regrets = [] if truth.value is None or truth.unpaid is None else [truth.value - truth.unpaid]
    return _row(trial, label, regrets, status=status, error=error)


def _shared_env(trial: Trial) -> PolicyTeachEnv:
    keywords = cloudpickle.dumps({key: value for key, value in trial.env.items() if key != "weights"})
    env = _env(trial.scenario, keywords)
    return PolicyTeachEnv(Scenario(env.problem, learner=env.episodes.learner), **trial.env)


@lru_cache(maxsize=2)
def _env(scenario: bytes, keywords: bytes) -> PolicyTeachEnv:
    return PolicyTeachEnv(pickle.loads(scenario), **pickle.loads(keywords))


def _is_wrong(outcome: Outcome, truth: Truth, achieved: bool) -> bool | None:
    if outcome.status not in _VERDICTS:
        return None
    if outcome.status is Status.INCONSISTENT:
        return True if truth.as_assumed else None
    if outcome.status is Status.TAUGHT or (outcome.status is Status.OPTIMAL and truth.value is None):
        return not achieved
    refuted = truth.teachable if outcome.status is Status.UNTEACHABLE else not achieved
    return refuted if refuted or truth.proved else None


def _row(trial: Trial, label: str, regrets: list[float], **played: Any) -> Episode:
    return Episode(
        case=trial.case,
        family=trial.family,
        principal=label,
        seed=trial.seed,
        max_rounds=trial.max_rounds,
        teachable=trial.truth.teachable,
        proved=trial.truth.proved,
        oracle_cost=trial.truth.cost,
        oracle_value=trial.truth.value,
        regret=regrets[-1] if regrets else None,
        regrets=tuple(regrets),
        **played,
    )
