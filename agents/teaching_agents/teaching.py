"""Runs one episode between a principal and an env."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym

from teaching_agents.ledger import Ledger, Status
from teaching_agents.principals.base import AskTell
from teaching_agents.registry import PrincipalSource, is_oracle, make_principal
from teaching_gym import Problem
from teaching_gym.checks import Floats, Ints, count
from teaching_gym.compiled import clock
from teaching_gym.envs import PolicyTeachEnv
from teaching_gym.loading import Source
from teaching_gym.observations import Observation
from teaching_gym.problem import expected_payments, loops

_MOST_ROUNDS = 100  # for an env without a time limit


@dataclass(frozen=True, eq=False)
class Round:
    """An offer and the response. Round 0 is the free look at reset.

    Attributes:
        policy: the learner's most probable actions, which a principal may not have seen.
        value: the principal's value; None for a target.
        payments: the expected discounted payments. Like `value`, they are those of the true behaviour.
        admissible: whether the round kept to `max_spend`.
        repeated: whether the principal had no offer, so that its best one was made again.
        seconds: the principal's time to take in the last response and choose this offer.
        chance: the principal's stated chance that the offer would work, if it gives one.

    >>> last = ta.teach("thesis-expert", seed=0).history[-1]
    >>> last.success, last.payments > 0
    (True, True)
    """

    number: int
    incentive: Floats
    observation: Observation
    policy: Ints
    success: bool
    value: float | None
    seconds: float
    chance: float | None
    payments: float
    admissible: bool
    repeated: bool


@dataclass(frozen=True, eq=False)
class Outcome:
    """How an episode ended.

    Attributes:
        incentive: the best one seen to work; None if a target was never met.
        policy, value, cost, payments, loops: of that incentive. Without one, `policy` is the last one played.
        history: the paid rounds, in order. `initial` is round 0.
        principal: as the episode left it.
        ledger: the rounds as the env knows them, from which `status` and `incentive` follow.
        seconds: the principal's time in all, that of its verdict included.

    >>> outcome = ta.teach("thesis-expert", seed=0)
    >>> print(outcome.status, outcome.rounds == len(outcome.history))
    taught True
    """

    status: Status
    rounds: int
    incentive: Floats | None
    policy: Ints
    value: float | None
    cost: float | None
    payments: float | None
    loops: tuple[str, ...]
    initial: Round = field(repr=False)
    history: tuple[Round, ...] = field(repr=False)
    principal: Any = field(repr=False)
    ledger: Ledger = field(repr=False)
    seconds: float = field(repr=False)


def teach(
    env: gym.Env[Any, Any] | Source,
    principal: PrincipalSource | AskTell = "bayesian",
    *,
    seed: int | None = None,
    max_rounds: int | None = None,
    level: int | None = None,
    hold: int = 1,
    on_round: Callable[[Round], None] | None = None,
    **options: Any,
) -> Outcome:
    """Reset `env` and let `principal` teach its learner. Further keywords are the principal's options.

    Args:
        env: a `PolicyTeach-v0`, or a problem to make one of. With `terminate_on_success=False` the episode lasts to
            the round limit, and whenever the principal has no offer its best one is made again.
        principal: a name, a class, a trained teacher or its path, or a fresh object with `ask` and `tell`.
        max_rounds: ends the episode sooner than the env's time limit.
        level: picks a numbered learner.
        hold: a target is taught once it is met so many rounds running. Meanwhile the winning offer is repeated.
        on_round: is called after reset and after each round.

    >>> outcome = ta.teach("thesis-expert", "bayesian", seed=0)
    >>> print(outcome.status, outcome.cost <= outcome.ledger.problem.budget)
    taught True
    """
    env, core = _checked(env)
    limit = (env.spec and env.spec.max_episode_steps) or _MOST_ROUNDS
    limit = limit if max_rounds is None else count(max_rounds, "max_rounds", least=0)
    ledger = Ledger(core.problem, hold=hold)
    observation, info = env.reset(seed=seed, options=None if level is None else {"level": level})
    watch = _Stopwatch()
    with watch:
        teacher = _build(principal, core, seed, options)
    ledger.persists = getattr(teacher, "persists", False)
    ends_early = core.episodes.terminate_on_success

    rounds: list[Round] = []
    chance, repeated, truncated = None, False, False
    while True:
        seen, payments = core.episodes.typed(observation), _payments(core, info)
        told = ledger.record(info["incentive"], seen, info["is_success"], value=info.get("value"), payments=payments)
        now = Round(
            number=len(rounds),
            incentive=info["incentive"],
            observation=seen,
            policy=core.episodes.policies[0].copy(),
            success=info["is_success"],
            value=told.value,
            seconds=watch.lap() if rounds else 0.0,
            chance=chance,
            payments=payments,
            admissible=told.admissible,
            repeated=repeated,
        )
        rounds.append(now)
        if on_round is not None:
            on_round(now)

        with watch:
            teacher.tell(now.incentive.copy(), core.episodes.typed(observation), success=now.success)
            if ends_early and ledger.status is not Status.RUNNING and (hold == 1 or ledger.taught_at is not None):
                break
            offer = teacher.ask()  # also after the last round, whose response may complete a proof
        holding = now.success and ledger.taught_at is None
        repeated = offer is None
        if repeated and not holding:
            ledger.conclude(stated_status(teacher))
            if ends_early:
                break
        if truncated or now.number >= limit:
            if not repeated or holding:
                ledger.conclude(Status.OUT_OF_ROUNDS)
            break
        chance = None if repeated else getattr(teacher, "chance", None)
        observation, _, _, truncated, info = env.step(standing_offer(teacher, now, holding) if repeated else offer)
    return _outcome(core.truth, ledger, rounds, teacher, watch.total)


def stated_status(principal: Any) -> Status:
    """Return why a principal says it stopped."""
    stated = getattr(principal, "status", None)
    return Status(stated) if stated in set(Status) - {Status.RUNNING} else Status.STOPPED


class _Stopwatch:
    """Adds up the time spent within `with` blocks, less any compiling."""

    def __init__(self) -> None:
        self.total = self._lapped = self._started = 0.0

    def __enter__(self) -> None:
        self._started = clock()

    def __exit__(self, *_: object) -> None:
        self.total += clock() - self._started

    def lap(self) -> float:
        """Return the time added since the last call."""
        seconds, self._lapped = self.total - self._lapped, self.total
        return seconds


def _checked(env: gym.Env[Any, Any] | Source) -> tuple[gym.Env[Any, Any], PolicyTeachEnv]:
    env = env if isinstance(env, gym.Env) else gym.make("PolicyTeach-v0", problem=env, max_episode_steps=-1)
    core = env.unwrapped
    if (
        not isinstance(core, PolicyTeachEnv)
        or env.observation_space != core.observation_space
        or env.action_space != core.action_space
    ):
        raise ValueError("env must be a PolicyTeach-v0 whose actions and observations are not wrapped")
    return env, core


def _build(principal: Any, core: PolicyTeachEnv, seed: int | None, options: dict[str, Any]) -> Any:
    if hasattr(principal, "ask") and not isinstance(principal, type):
        if options:
            raise ValueError(f"{', '.join(options)}: a principal that is already built takes no options")
        return principal
    if is_oracle(principal):
        return make_principal(principal, core.true_problem, seed=seed, **options | {"weights": core.hidden_weights})
    return make_principal(principal, core.problem, seed=seed, **options)


def _payments(core: PolicyTeachEnv, info: dict[str, Any]) -> float:
    """Return what the round paid. The env works that out only where the goal or `max_spend` needs it."""
    if "payments" in info:
        return float(info["payments"])
    offer = info["incentive"]
    return expected_payments(core.truth, offer, core.episodes.behaviour(0)) if offer.any() else 0.0


def standing_offer(teacher: Any, last: Round, holding: bool) -> Floats:
    """Return the offer to repeat. The principal names it, if it keeps a best one: the env's ledger knows too much."""
    best = last.incentive if holding else getattr(teacher, "incentive", last.incentive)
    return 0 * last.incentive if best is None else best


def _outcome(truth: Problem, ledger: Ledger, rounds: list[Round], teacher: Any, seconds: float) -> Outcome:
    best = ledger.best
    kept = rounds[-1 if best is None else best.numbers[-1]]
    return Outcome(
        status=ledger.status,
        rounds=rounds[-1].number,
        incentive=kept.incentive if best else None,
        policy=kept.policy,
        value=kept.value if best else None,
        cost=truth.incentives.cost(kept.incentive) if best else None,
        payments=kept.payments if best else None,
        loops=loops(truth, kept.incentive, kept.policy) if best else (),
        initial=rounds[0],
        history=tuple(rounds[1:]),
        principal=teacher,
        ledger=ledger,
        seconds=seconds,
    )
