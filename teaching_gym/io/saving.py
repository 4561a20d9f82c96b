"""Writes a problem file that reads back bit for bit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from teaching_gym.checks import Floats
from teaching_gym.goals import PrincipalValue, TargetPolicy
from teaching_gym.io.atomic import refuse_read_only, write_atomically
from teaching_gym.io.problem_file import VERSION
from teaching_gym.io.sections import COVARIANCE_COLUMNS, KINDS, LEVER_TERMS, NAME_COLUMNS
from teaching_gym.io.tables import FilePath, encode_table, format_table
from teaching_gym.io.text import MAX_BYTES, problem_path
from teaching_gym.learners import LEARNERS, Learner, Optimal
from teaching_gym.mdp import MDP
from teaching_gym.names import Names
from teaching_gym.priors import Prior
from teaching_gym.problem import Problem, Scenario
from teaching_gym.problem.deadlines import unroll
from teaching_gym.problem.digests import problem_digests
from teaching_gym.rewards import Term

_SHARED_OVER_TIME = ("budget", "prior", "max_spend", "learner", "headcount", "crowd", "log_format")


def write_problem(scenario: Scenario, path: FilePath) -> Path:
    """Write the problem file and its tables, and return the file's path.

    Tables go to names that are free, and the TOML file, which points to them, is replaced last. So at every moment the
    path holds the whole old problem or the whole new one, and no table of the user's is ever overwritten.
    """
    path = problem_path(path)
    if path.suffix.lower() != ".toml":
        raise ValueError(f"{path}: a problem is saved to a .toml file, or into a folder that exists")
    refuse_read_only(path)
    tables = _Tables(path)
    text = tomli_w.dumps(_document(scenario, tables)).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        for file, content in tables.new.items():
            write_atomically(file, content)
        write_atomically(path, text)
    except OSError:
        if not _holds(path, text):
            for file in tables.new:
                file.unlink(missing_ok=True)
        raise
    return path


class _Tables:
    """The tables of one problem file, not yet written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.new: dict[Path, bytes] = {}

    def add(self, role: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
        """Return the name of the file that will hold the table."""
        content = encode_table(format_table(header, rows))
        if len(content) > MAX_BYTES:
            raise ValueError(f"{self.path}: the {role} table would be over the {MAX_BYTES // 2**20} MB that load reads")
        stem = f"{self.path.stem}-{role}".replace("\\", "-")
        files = (self.path.with_name(f"{stem}-{n}.csv" if n > 1 else f"{stem}.csv") for n in count(1))
        file = next(file for file in files if not file.exists() or _holds(file, content))
        if not file.exists():
            self.new[file] = content
        return file.name


def _holds(file: Path, content: bytes) -> bool:
    return file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content


def _document(scenario: Scenario, tables: _Tables) -> dict[str, Any]:
    if (untimed := _without_deadline(scenario)) is not None:
        discounts = scenario.problem.mdp.discounts[: untimed.problem.mdp.n_states]
        deadline = {"horizon": scenario.problem.horizon, "discount": _discount(untimed.problem.mdp, discounts)}
        return _document(untimed, tables) | deadline
    problem, mdp, levers = scenario.problem, scenario.problem.mdp, scenario.problem.incentives
    incentives = _term(problem.rewards.payments, "places", mdp, tables)
    terms = dict(zip(LEVER_TERMS, (levers.low, levers.high, levers.costs), strict=True))
    incentives |= _per_entry(terms, levers.names, "levers", tables)
    form = problem.log_format
    return _present(
        version=VERSION,
        budget=problem.budget,
        margin=None if problem.margin_is_default else problem.margin,
        max_spend=problem.max_spend,
        headcount=None if problem.headcount == 1 else problem.headcount,
        crowd=problem.crowd,
        **_dynamics(mdp, "", mdp.counts, tables),
        states=list(mdp.states),
        actions=list(mdp.actions),
        goal=_goal(problem, tables),
        learner=_learner(scenario, tables),
        incentives={key: value for key, value in incentives.items() if value != LEVER_TERMS.get(key)},
        log=form and {key: value for key, value in asdict(form).items() if value},
        truth=_truth(scenario, tables) or None,
        grid=mdp.grid and {key: np.array(points).tolist() for key, points in asdict(mdp.grid).items()},
    )


def _discount(mdp: MDP, discounts: Floats) -> float | dict[str, float]:
    return float(discounts[0]) if np.ptp(discounts) == 0 else _by_name(mdp.states, discounts)


def _without_deadline(scenario: Scenario) -> Scenario | None:
    """Return the scenario that the key `horizon` would unroll into this one, if there is such a scenario."""
    timed, untimed = scenario.problem, scenario.problem.unrolled_from
    if untimed is None or timed.horizon is None or scenario.mdp is not None:
        return None
    shared = {key: getattr(timed, key) for key in _SHARED_OVER_TIME}
    shared["margin"] = None if timed.margin_is_default else timed.margin
    untimed = untimed.replace(**shared)
    again = unroll(untimed, timed.horizon, discount=timed.mdp.discount if np.ptp(timed.mdp.discounts) == 0 else None)
    return replace(scenario, problem=untimed) if problem_digests(again) == problem_digests(timed) else None


def _present(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _by_name(names: Names, vector: Any) -> dict[str, float]:
    return {names[index]: float(vector[index]) for index in np.flatnonzero(vector)}


def _dynamics(mdp: MDP, prefix: str, counts: Any, tables: _Tables) -> dict[str, Any]:
    """Return the keys of an MDP, whose transitions are its `counts` if there are any."""
    starts = _by_name(mdp.states, mdp.start)
    header = ["state", "action", "next_state", "probability" if counts is None else "count"]
    rows = _transitions(mdp, mdp.matrix if counts is None else counts)
    keys = {
        "discount": _discount(mdp, mdp.discounts),
        "start": next(iter(starts)) if list(starts.values()) == [1] else starts,
        "transitions": tables.add(f"{prefix}transitions", header, rows),
        "terminal": list(_by_name(mdp.states, mdp.terminal)) or ([] if prefix else None),
    }
    if counts is not None:
        keys["thin"] = 0  # whoever saves the problem has been told of its thin pairs
        if (unseen := mdp.available & ~mdp.terminal[:, None] & (counts.sum(axis=1).reshape(mdp.shape) == 0)).any():
            keys["available"] = tables.add("available", ["state", "action"], _pairs(mdp, unseen))
    return keys


def _transitions(mdp: MDP, matrix: Any) -> Iterator[Sequence[object]]:
    moves = matrix.tocoo()
    yield from zip(*_places(mdp, moves.row), _named(mdp.states, moves.col), moves.data.tolist(), strict=True)
    for pair in _pairs(mdp, mdp.available & mdp.terminal[:, None]):
        yield *pair, None, None


def _pairs(mdp: MDP, flags: Any) -> list[tuple[str, str]]:
    return list(zip(*_places(mdp, np.flatnonzero(flags)), strict=True))


def _places(mdp: MDP, pairs: Any) -> tuple[list[str], list[str]]:
    """Return the names of the states and of the actions of pairs, which are given by index."""
    return _named(mdp.states, pairs // mdp.n_actions), _named(mdp.actions, pairs % mdp.n_actions)


def _named(names: Names, indices: Any) -> list[str]:
    return np.array(list(names), dtype=object)[indices].tolist()


def _truth(scenario: Scenario, tables: _Tables) -> dict[str, Any]:
    section = {} if scenario.mdp is None else _dynamics(scenario.mdp, "true-", None, tables)
    if scenario.prior is not None:
        section["prior"] = _prior(scenario.prior, scenario.problem.rewards.features.names, "true-", tables)
    return section


def _goal(problem: Problem, tables: _Tables) -> dict[str, Any]:
    goal, mdp = problem.goal, problem.mdp
    if type(goal) is PrincipalValue:
        return _present(reward=_reward(goal.table, "goal", mdp, tables), net=bool(goal.net) or None)
    if type(goal) is not TargetPolicy:
        raise ValueError(f"only a TargetPolicy or a PrincipalValue can be saved, not {type(goal).__name__}")
    rows = _pairs(mdp, goal.wanted)
    target = tables.add("target", ["state", "action"], rows) if rows else {}
    return _present(target=target, share=None if goal.share == 1 else goal.share)


def _reward(table: Floats, role: str, mdp: MDP, tables: _Tables) -> str:
    if (table == table[:, :1]).all():
        return tables.add(role, ["state", "reward"], _by_name(mdp.states, table[:, 0]).items())
    rows = ((mdp.states[s], mdp.actions[a], float(table[s, a])) for s, a in np.argwhere(table).tolist())
    return tables.add(role, ["state", "action", "reward"], rows)


def _learner(scenario: Scenario, tables: _Tables) -> dict[str, Any]:
    problem, weights = scenario.problem, scenario.weights
    rewards, names = problem.rewards, problem.rewards.features.names
    section = _term(rewards.features, "features", problem.mdp, tables)
    if rewards.base.any():
        section["base_reward"] = _reward(rewards.base, "base-reward", problem.mdp, tables)
    if problem.prior is not None:
        section["prior"] = _prior(problem.prior, names, "", tables)
    key = "state" if names == problem.mdp.states else "feature"
    if np.ndim(weights) == 1:
        section["weights"] = tables.add("weights", [key, "weight"], zip(names, weights.tolist(), strict=True))
    elif weights is not None:
        rows = ((n, *entry) for n, row in enumerate(weights.tolist(), 1) for entry in zip(names, row, strict=True))
        section["weights"] = tables.add("weights", ["person", key, "weight"], rows)
    if problem.learner is not None:
        section["model"] = _model(problem.learner)
    if scenario.learner != (problem.learner or Optimal()):
        section["simulate"] = _model(scenario.learner)
    return section


def _prior(prior: Prior, names: Names, prefix: str, tables: _Tables) -> dict[str, Any]:
    parameters = prior.parameters
    cov = parameters.pop("cov", None)
    section = _per_entry(parameters, names, f"{prefix}prior", tables)
    if cov is not None:
        entries = np.argwhere(np.triu(cov != 0) | np.eye(len(cov), dtype=bool)).tolist()
        rows = ((names[i], names[j], float(cov[i, j])) for i, j in entries)
        section["cov"] = tables.add(f"{prefix}covariance", COVARIANCE_COLUMNS, rows)
    return section


def _model(learner: Learner) -> str | dict[str, Any]:
    if (settings := learner.settings()) is None:
        raise ValueError(f"only the learners {', '.join(LEARNERS)} can be saved, not {learner}")
    return settings


def _term(term: Term, key: str, mdp: MDP, tables: _Tables) -> dict[str, Any]:
    if term.kind in KINDS:
        renamed = term.names != Term(mdp, term.kind, None, term.names.kind, key).names
        return _present(**{key: term.kind}, names=list(term.names) if renamed else None)
    places = term.matrix.tocsc().tocoo()
    rows = zip(_named(term.names, places.col), *_places(mdp, places.row), places.data.tolist(), strict=True)
    file = tables.add(key, [NAME_COLUMNS[term.names.kind], "state", "action", "amount"], rows)
    return _present(**{key: file}, names=None if len(set(places.col)) == term.size else list(term.names))


def _per_entry(vectors: dict[str, Floats], names: Names, role: str, tables: _Tables) -> dict[str, Any]:
    """Return a key for each parameter that is the same for all weights or levers, and a table of the others."""
    section: dict[str, Any] = {key: float(vector[0]) for key, vector in vectors.items() if (vector == vector[0]).all()}
    if varied := {key: vector.tolist() for key, vector in vectors.items() if key not in section}:
        section["table"] = tables.add(
            role, [NAME_COLUMNS[names.kind], *varied], zip(names, *varied.values(), strict=True)
        )
    return section
