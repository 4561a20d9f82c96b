"""A campaign's history, as `campaign.json` stores it. Everything in it goes by name, and keeps every digit.

It is the only file that a command has to change, so one atomic write takes a campaign from one state to the next.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from teaching_gym import MDP, ActionProbabilities, Problem, VisitCounts
from teaching_gym.checks import Floats
from teaching_gym.io.atomic import write_atomically
from teaching_gym.io.settings import check_version
from teaching_gym.io.text import read_text
from teaching_gym.observations import Observation

VERSION = 1
_TABLES: dict[str, Any] = {"counts": VisitCounts, "probabilities": ActionProbabilities}

Amounts = dict[str, float]


@dataclass(frozen=True)
class Asked:
    """An offer as `ask` made it. Its `chance` and expected `payments` are those stated at the time."""

    amounts: Amounts
    chance: float | None
    payments: float | None
    date: str


@dataclass(frozen=True)
class Told:
    """A finished round.

    Attributes:
        amounts: what was really offered.
        seen: {"policy": {state: action}}, or "counts" or "probabilities" as {state: {action: number}}.
        success: whether the target was met, where that does not follow from `seen` alone.
        judged: whether `success` is our inference from counts, and not the user's word.
        source: the name of the file that was told.
        stamp: a digest of that file and of when it was last written.
        asked: the offer that was open, if any.
    """

    amounts: Amounts
    seen: dict[str, dict[str, Any]]
    success: bool | None
    judged: bool
    source: str | None
    stamp: str | None
    date: str
    asked: Asked | None


@dataclass(frozen=True)
class History:
    """The settings, the finished `rounds`, the `open` offer, and what `undo` took out."""

    principal: str
    options: dict[str, Any]
    seed: int
    decimals: int | None
    rounds: list[Told] = field(default_factory=list)
    open: Asked | None = None
    undone: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "History":
        """Return the history in a file."""
        text = read_text(path)
        with damaged(path):
            stored = dict(json.loads(text))
            version = stored.pop("version")
        check_version(path, version, VERSION)
        with damaged(path):
            rounds = [Told(**told | {"asked": told["asked"] and Asked(**told["asked"])}) for told in stored["rounds"]]
            stored.update(rounds=rounds, open=stored["open"] and Asked(**stored["open"]))
            return cls(**stored)

    def write(self, path: Path) -> None:
        """Replace the file, whole or not at all."""
        stored = {"version": VERSION, **asdict(self)}
        write_atomically(path, json.dumps(stored, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


@contextmanager
def damaged(path: Path, where: str = "") -> Iterator[None]:
    """Name the file in any error that its content causes."""
    try:
        yield
    except (KeyError, TypeError, AttributeError, json.JSONDecodeError) as error:
        raise ValueError(f"{path}{where}: damaged, or not a campaign ({type(error).__name__}: {error})") from None
    except ValueError as error:
        raise ValueError(f"{path}{where}: {error}") from None


def amounts_of(problem: Problem, incentive: Floats) -> Amounts:
    """Return the levers that are not zero, by name."""
    return {problem.incentives.names[lever]: float(incentive[lever]) for lever in np.flatnonzero(incentive)}


def seen_of(mdp: MDP, observation: Observation) -> dict[str, dict[str, Any]]:
    """Return an observation by name."""
    for kind, wrapper in _TABLES.items():
        if isinstance(observation, wrapper):
            table = np.asarray(getattr(observation, kind), np.float64)
            rows: dict[str, Any] = {}
            for state, action in np.argwhere(table).tolist():
                rows.setdefault(mdp.states[state], {})[mdp.actions[action]] = float(table[state, action])
            return {kind: rows}
    policy = np.asarray(observation)
    return {"policy": {mdp.states[state]: mdp.actions[policy[state]] for state in np.flatnonzero(policy >= 0)}}


def observation_of(mdp: MDP, seen: dict[str, dict[str, Any]]) -> Observation:
    """Return the observation that `seen_of` was given."""
    ((kind, rows),) = seen.items()
    if kind == "policy":
        policy = np.full(mdp.n_states, -1)
        for state, action in rows.items():
            policy[mdp.states.find(state, kind)] = mdp.actions.find(action, kind)
        return policy
    table = np.zeros(mdp.shape)
    for state, row in rows.items():
        table[mdp.states.find(state, kind)] = mdp.actions.vector(row, kind)
    return _TABLES[kind](table)
