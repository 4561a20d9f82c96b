"""Reads what a user hands to a campaign: observations, past rounds, a principal and a learner."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from teaching_agents.campaigns.history import observation_of
from teaching_agents.registry import PrincipalSource, built_in, resolve
from teaching_gym import ActionProbabilities, Optimal, Problem, Scenario
from teaching_gym.checks import Floats
from teaching_gym.io.incentives import read_incentive, read_incentives
from teaching_gym.io.observed import read_observations
from teaching_gym.io.tables import FilePath
from teaching_gym.observations import Observation, frequencies, read_observation


def is_file(given: object) -> bool:
    """Whether an argument is a path, and not the thing itself."""
    return isinstance(given, str | os.PathLike)


def stamp(path: FilePath) -> str:
    """Return a digest that is the same only for the same file, untouched since."""
    return hashlib.sha256(b"%d " % Path(path).stat().st_mtime_ns + Path(path).read_bytes()).hexdigest()[:16]


def observed(problem: Problem, given: Any, label: object = None, learner: str | None = None) -> Observation:
    """Return one round's observation from a file, a mapping from states to actions, or an observation."""
    if is_file(given):
        rounds = read_observations(given, problem, learner=learner)
        return _pick(given, rounds, label)
    if isinstance(given, Mapping):
        given = observation_of(problem.mdp, {"policy": dict(given)})
    checked = read_observation(problem.mdp, given)
    if not frequencies(problem.mdp, checked).any():
        raise ValueError("observation: it shows no action")
    return given if isinstance(given, ActionProbabilities) else checked  # normalising twice could move a last digit


def offered(problem: Problem, given: Any, label: object = None) -> Floats:
    """Return one round's incentive from a file, a mapping by lever or an array."""
    if not is_file(given):
        return problem.read_incentive(given)
    if label is None:
        return read_incentive(given, problem)
    rounds = read_incentives(given, problem)
    return rounds[None] if None in rounds else _pick(given, rounds, label)


def past_rounds(problem: Problem, seen: FilePath, offers: FilePath | None) -> list[tuple[Floats, Observation]]:
    """Pair the rounds of a file of observations with those of a file of offers, in which a round left out is unpaid."""
    observations = read_observations(seen, problem)
    if offers is None and len(observations) > 1:
        raise ValueError(f"{seen}: holds {len(observations)} rounds; give their offers too (--incentives FILE)")
    incentives = {} if offers is None else read_incentives(offers, problem)
    if len(observations) == 1 == len(incentives) and None in (*observations, *incentives):
        return [(*incentives.values(), *observations.values())]  # type: ignore[list-item]
    for label, incentive in incentives.items():
        if label is None and incentive.any():
            raise ValueError(f"{offers}: no column named round, to say which of the rounds in {seen} each row is of")
        if label is not None and label not in observations:
            raise ValueError(f"{offers}: has an offer for round {label!r}, of which {seen} shows nothing")
    return [(incentives.get(label, problem.incentives.zero()), found) for label, found in observations.items()]


def assumed(scenario: Scenario, learner: Any) -> Problem:
    """Return the problem with the learner that the principal is to assume. As in the env, a scenario's own counts."""
    if learner is None and scenario.problem.learner is None and not isinstance(scenario.learner, Optimal):
        learner = scenario.learner
    return scenario.problem if learner is None else scenario.problem.replace(learner=learner)


def storable(principal: PrincipalSource, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the text and options from which another process can build the same principal."""
    try:
        options = json.loads(json.dumps(options, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise ValueError(f"a campaign's principal takes only options that JSON can hold: {error}") from None
    if isinstance(principal, str | os.PathLike):
        is_path = not built_in(str(principal)) and Path(principal).exists()
        return str(Path(principal).resolve() if is_path else principal), options
    name = f"{getattr(principal, '__module__', '')}:{getattr(principal, '__qualname__', '<object>')}"
    if "<" in name or resolve(name) is not principal:
        raise ValueError("a campaign's principal must be a name, a teacher's path, or a class at the top of a module")
    return name, options


def _pick(path: FilePath, rounds: Mapping[str | None, Any], label: object) -> Any:
    listed = ", ".join(map(repr, list(rounds)[:12]))
    if label is None and len(rounds) > 1:
        raise ValueError(f"{path}: holds the rounds {listed}; say which one this is (--round)")
    if label is not None and str(label) not in rounds:
        why = "it has no column named round" if None in rounds else f"it holds {listed}"
        raise ValueError(f"{path}: no round {str(label)!r}; {why}")
    return next(iter(rounds.values())) if label is None else rounds[str(label)]
