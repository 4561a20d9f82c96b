"""Reads the MDP of a problem file, from probabilities, or estimated from counts or a log (Zhang 2007, 5.2.2)."""

import difflib
import unicodedata
import warnings
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from teaching_gym.checks import Bools, Floats, Ints
from teaching_gym.io.logs import arrange, next_states
from teaching_gym.io.settings import NUMBER, Section
from teaching_gym.io.tables import Table
from teaching_gym.mdp import MDP, Grid
from teaching_gym.mdp.transitions import check_size, sums_to_one
from teaching_gym.names import Names

KEYS = ("discount", "start", "transitions", "terminal", "states", "actions", "thin", "grid")
_THIN = 10
_MOST_SHOWN = 5


class ThinDataWarning(UserWarning):
    """Some transitions are estimated from few observations. `pairs` maps each (state, action) to how many."""

    def __init__(self, message: str, pairs: dict[tuple[str, str], float] | None = None) -> None:
        super().__init__(message)
        self.pairs = pairs or {}


def read_mdp(file: Section) -> MDP:
    """Return the MDP that the `KEYS` of a problem file describe."""
    file.need("start", str, int, dict)
    start = file.numbers("start") if isinstance(file.values["start"], dict) else str(file.values["start"])
    discount = file.need("discount", *NUMBER, dict)
    optional = ["next_state", "probability", "count", "episode", "step", "round"]
    table = file.table("transitions", ["state", "action", "next_state|episode"], optional, pooled=True)
    if not len(table):
        raise ValueError(f"{table.path}: the table has no rows")
    ends = file.names("terminal") or []
    reached = set(map(_composed, table["next_state"].distinct())) if ends else set()
    states = _names(file, "state", [*table["state"].distinct(), *(end for end in ends if _composed(end) in reached)])
    actions = _names(file, "action", table["action"].distinct())
    if "actions" not in file:
        _refuse_twins(table, actions, set())
    if "states" not in file:
        _refuse_twins(table, states, set(table["next_state"].values))
    with file.blamed():
        check_size(len(states), len(actions))
        terminal = states.vector(dict.fromkeys(ends, 1.0), "terminal") > 0
        if isinstance(discount, dict):
            discount = states.vector(discount, "discount", default=np.nan)

    moves = _Moves(table, states, actions, terminal)
    matrix, available = moves.estimate(file.get("thin", *NUMBER, default=_THIN))
    grid = _grid(file.section("grid"), len(states), len(actions)) if "grid" in file else None
    with file.blamed():
        return MDP(
            matrix,
            discount,
            start=start,
            terminal=terminal,
            available=available,
            states=states,
            actions=actions,
            grid=grid,
        )


class _Moves:
    """The rows of a transition table, as indices. `action` and `after` are −1 where a row does not say."""

    def __init__(self, table: Table, states: Names, actions: Names, terminal: Bools) -> None:
        self.logged = "probability" not in table and "count" not in table
        self.episodic = self.logged and "episode" in table
        if not self.logged and "next_state" not in table:
            raise ValueError(f"{table.path}: no column named next_state")
        continues = np.zeros(len(table), bool)
        if self.episodic:
            order, _, continues = arrange(table, table["round"].codes)
            table = table.take(order)
        self.table, self.states, self.actions, self.terminal = table, states, actions, terminal
        self.state, self.action = table.find("state", states), table.find("action", actions, blank=True)
        self._refuse_unknown_ends()
        self.after = next_states(table, states, self.state, continues)
        self.pairs = self.state * len(actions) + self.action
        self.ended = terminal[self.state]
        last = self.episodic & (self.after < 0)  # the end of an episode that was cut short
        table.refuse((self.action < 0) & ~self.ended & ~last, lambda _: "action is empty")
        table.refuse((self.after < 0) & ~self.ended & ~last, lambda _: "next_state is empty")
        self.moved = ~self.ended & ~last

    def estimate(self, thin: float) -> tuple[sparse.csr_array, Bools]:
        """Return the (S·A, S) probabilities and the (S, A) available pairs."""
        table, shape = self.table, (len(self.states), len(self.actions))
        column = "probability" if "probability" in table else "count"
        amounts = np.ones(len(table)) if self.logged else self._amounts(column)
        table.refuse(
            self.ended & (self.after >= 0) & (self.after != self.state) & (amounts > 0),
            lambda i: f"state {self.states[self.state[i]]!r} is terminal, but leads to {self.states[self.after[i]]!r}",
        )
        pairs, size = self.pairs[self.moved], shape[0] * shape[1]
        matrix = sparse.csr_array((amounts[self.moved], (pairs, self.after[self.moved])), (size, shape[0]))
        listed, totals = np.bincount(pairs, minlength=size), matrix.sum(axis=1)
        if column == "probability":
            matrix.data /= self._unit(totals, listed, np.diff((matrix > 0).indptr))
        else:
            self._refuse_misnamed_column(matrix)
            matrix.data /= np.repeat(np.where(totals > 0, totals, 1.0), np.diff(matrix.indptr))
        available = totals > 0
        available[self.pairs[self.ended & (self.action >= 0)]] = True
        stuck = ~available.reshape(shape).any(axis=1) & ~self.terminal
        table.refuse(stuck[self.state] | (self.moved & stuck[self.after]), lambda i: self._dead_end(i, stuck))
        if column == "count":
            self._report(np.flatnonzero((listed > 0) & (totals < thin)), totals, thin)
        return matrix, available.reshape(shape)

    def _amounts(self, column: str) -> Floats:
        self.table.refuse(self.moved & ~self.table[column].filled, lambda _: f"{column} is empty")
        amounts = self.table.numbers(column, blank=0.0)
        self.table.refuse(amounts < 0, lambda i: f"{column} {amounts[i]:g} is negative")
        return amounts

    def _unit(self, totals: Floats, listed: Ints, widths: Ints) -> float:
        """Return what every pair's probabilities sum to: 1, or 100 if they are percentages without the sign."""
        if sums_to_one(totals / 100, widths)[listed > 0].all():
            return 100.0
        self.table.refuse(
            self.moved & ~sums_to_one(totals, widths)[self.pairs],
            lambda i: (
                f"the probabilities of state {self.states[self.state[i]]!r}, action {self.actions[self.action[i]]!r} "
                f"sum to {totals[self.pairs[i]]:.6g}, not 1"
            ),
        )
        return 1.0

    def _refuse_misnamed_column(self, counts: sparse.csr_array) -> None:
        """Probabilities under another heading would read as a log, in which all next states are equally likely."""
        table = self.table
        once_each = counts.nnz and counts.data.max() == 1 and np.diff(counts.indptr).max() > 1
        if self.logged and not self.episodic and once_each and table.others:
            raise ValueError(
                f"{table.path}: no column named probability or count, and no row repeats as it would in a log; "
                f"rename the one meant among {', '.join(map(repr, table.others[:12]))}, or remove them from a log"
            )

    def _refuse_unknown_ends(self) -> None:
        cells, states = self.table["next_state"], self.states
        strays = [value is not None and value not in states.positions for value in cells.values]
        if any(strays):
            known = set(map(_composed, states))
            strays = [stray and _composed(str(v)) not in known for stray, v in zip(strays, cells.values, strict=True)]
            self.table.refuse(np.array(strays)[cells.codes], lambda i: _no_way_on(str(cells[i]), states))

    def _dead_end(self, row: int, stuck: Bools) -> str:
        return _no_way_on(self.states[self.state[row] if stuck[self.state[row]] else self.after[row]], self.states)

    def _report(self, pairs: Ints, totals: Floats, thin: float) -> None:
        if not len(pairs):
            return
        seen = {
            (self.states[pair // len(self.actions)], self.actions[pair % len(self.actions)]): float(totals[pair])
            for pair in pairs[totals[pairs].argsort(kind="stable")].tolist()
        }
        shown = [f"{action!r} in {state!r} ({n:g})" for (state, action), n in list(seen.items())[:_MOST_SHOWN]]
        more = f" and {len(seen) - len(shown):,} more" if len(seen) > len(shown) else ""
        message = f"{self.table.path}: estimated from fewer than {thin:g} observations: {', '.join(shown)}{more}"
        warnings.warn(ThinDataWarning(message, seen), stacklevel=2)


def _no_way_on(state: str, states: Names) -> str:
    near = difflib.get_close_matches(state, [name for name in states[:20_000] if name != state], 1)
    hint = f"did you mean {near[0]!r}? If it" if near else "if it"
    return f"no row leads on from state {state!r}; {hint} ends the episode, list it under `terminal`"


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _names(file: Section, kind: str, found: Iterable[str]) -> Names:
    """Return the names that the file lists, or else those `found`, in their order. 0 to n − 1 go in theirs."""
    names = file.names(f"{kind}s")
    if names is None:
        names = list({_composed(name): name for name in found}.values())
        numbers = list(map(str, range(len(names))))
        names = numbers if set(names) == set(numbers) else names
    if not names:
        raise file.error(f"the transitions name no {kind}")
    with file.blamed():
        return Names.of(kind, names, len(names))


def _refuse_twins(table: Table, names: Names, vouched: set[str | None]) -> None:
    """Refuse a name that is another but for case, width or a full stop, which would add a state or an action."""
    folded = [unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in names]
    if len(set(folded)) == len(names):
        return
    spellings: dict[str, list[str]] = {}
    for key, name in zip(folded, names, strict=True):
        spellings.setdefault(key, []).append(name)
    for alike in spellings.values():
        if len(alike) > 1 and not vouched.issuperset(alike):
            odd, cells = next(name for name in reversed(alike) if name not in vouched), table[names.kind]
            raise table.error(
                int((cells.codes == cells.values.index(odd)).argmax()),
                f"are the {names.kind}s {alike[0]!r} and {alike[1]!r} the same? "
                f"Spell them alike, or list all {names.kind}s under `{names.kind}s`",
            )


def _grid(section: Section, states: int, actions: int) -> Grid:
    def points(key: str, size: int) -> tuple[tuple[int, int], ...]:
        listed = section.need(key, list)
        if len(listed) != size or any(type(p) is not list or list(map(type, p)) != [int, int] for p in listed):
            raise section.error(f"grid.{key} must hold {size} pairs of whole numbers, [row, column]")
        return tuple(map(tuple, listed))

    section.only(["cells", "moves"])
    return Grid(points("cells", states), points("moves", actions))
