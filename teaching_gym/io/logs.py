"""The one reader of logs: a row for each step that a learner took."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from teaching_gym.checks import Bools, Ints
from teaching_gym.io.places import for_learner, read_pairs, round_labels
from teaching_gym.io.tables import FilePath, Table, read_table
from teaching_gym.mdp import MDP
from teaching_gym.names import Names
from teaching_gym.observations import VisitCounts
from teaching_gym.problem import Problem

LOG_COLUMNS = ("episode", "action", "step", "next_state", "learner", "round")


@dataclass(frozen=True, eq=False)
class Log:
    """T steps, in order of episode and step.

    Attributes:
        steps: (T, 2), state and action.
        episodes: (T,), a number for each step's episode.
        rounds: the labels in the `round` column; none without that column.
        round_of: (T,), each step's index in `rounds`.
    """

    mdp: MDP
    steps: Ints
    episodes: Ints
    rounds: tuple[str, ...]
    round_of: Ints

    @cached_property
    def trajectories(self) -> list[Ints]:
        """A (T, 2) array for each episode."""
        return np.split(self.steps, np.flatnonzero(np.diff(self.episodes)) + 1) if len(self.steps) else []

    @cached_property
    def counts(self) -> VisitCounts:
        """How often each action was taken in each state."""
        return VisitCounts.of(self.mdp, [self.steps])

    def by_round(self) -> dict[str, "Log"]:
        """Return each round's part of the log."""
        ends = np.searchsorted(self.round_of, np.arange(len(self.rounds) + 1))
        return {
            label: Log(self.mdp, self.steps[a:b], self.episodes[a:b], (label,), np.zeros(b - a, np.int64))
            for label, a, b in zip(self.rounds, ends, ends[1:], strict=False)
        }


def read_log(path: FilePath, mdp: MDP | Problem, *, learner: str | None = None) -> Log:
    """Read the columns `episode`, `state`, `action`, and optionally `step`, `next_state`, `learner` and `round`.

    An action may be left out where the next state tells it. Given a problem, actions that nothing in it can tell apart
    count as one for that. `learner` selects one learner's rows.
    """
    return parse_log(read_table(path, ["state"], LOG_COLUMNS), mdp, learner=learner)


def parse_log(table: Table, world: MDP | Problem, *, learner: str | None = None) -> Log:
    """Return the log in a table that was read with `LOG_COLUMNS`."""
    mdp, choices = (world.mdp, world.rewards.distinct) if isinstance(world, Problem) else (world, world.available)
    if not any(column in table for column in ("episode", "action", "next_state")):
        raise ValueError(f"{table.path}: a log needs a column named action, next_state or episode")
    table = for_learner(table, mdp.states, ["state", "next_state"], learner)
    if not len(table):
        raise ValueError(f"{table.path}: the log has no rows")
    rounds, round_of = round_labels(table) if "round" in table else ([], np.zeros(len(table), np.int64))
    order, episodes, continues = arrange(table, round_of)
    table = table.take(order)
    states, actions = read_pairs(table, mdp, blank=True)
    after = next_states(table, mdp.states, states, continues)
    table.refuse(
        mdp.terminal[states] & (after >= 0) & (continues | (after != states)),
        lambda i: f"state {mdp.states[states[i]]!r} is terminal, but the episode goes on to {mdp.states[after[i]]!r}",
    )
    after[mdp.terminal[states]] = -1
    actions = _complete(table, mdp, choices, states, actions, after)
    chose = actions >= 0  # an episode's last row may only say where it ended
    if not chose.any():
        raise ValueError(f"{table.path}: no row of the log shows an action")
    return Log(mdp, np.column_stack([states, actions])[chose], episodes[chose], tuple(rounds), round_of[order][chose])


def arrange(table: Table, round_of: Ints) -> tuple[Ints, Ints, Bools]:
    """Return the order of the rows and, in that order, each one's episode and whether the next is its next step."""
    episode = table.filled("episode").codes if "episode" in table else np.arange(len(table))
    keys = np.array([episode, table["learner"].codes, round_of])
    steps = table.numbers("step") if "step" in table else np.zeros(len(table))
    order = np.lexsort([steps, *keys])
    same, gaps = ~np.diff(keys[:, order]).any(axis=0), np.diff(steps[order])
    if "step" in table:
        table.take(order[1:]).refuse(
            same & (gaps == 0),
            lambda i: f"step {steps[order[i]]:g} of this episode is listed twice, also in row {table.rows[order[i]]}",
        )
    return order, np.concatenate([[0], np.cumsum(~same)]), np.append(same & (gaps <= 1), False)


def next_states(table: Table, names: Names, states: Ints, continues: Bools) -> Ints:
    """Return the state after each row of an arranged table, from `next_state` or the next row; −1 if unknown."""
    stated, following = table.find("next_state", names, blank=True), np.where(continues, np.roll(states, -1), -1)
    table.refuse(
        (stated >= 0) & continues & (stated != following),
        lambda i: (
            f"next_state is {names[stated[i]]!r}, but the episode's next step, in row {table.rows[i + 1]}, "
            f"is in {names[following[i]]!r}"
        ),
    )
    return np.maximum(stated, following)


def _complete(table: Table, mdp: MDP, choices: Bools, states: Ints, actions: Ints, after: Ints) -> Ints:
    """Refuse impossible moves, and fill in the actions that the next state tells."""

    def move(i: int) -> str:
        return f"from state {mdp.states[states[i]]!r} to {mdp.states[after[i]]!r}"

    def entries(matrix: sparse.csr_array, rows: Ints, which: Bools) -> Ints:
        found = np.zeros(len(table), np.int64)
        if which.any():
            found[which] = matrix[rows[which], after[which]]
        return found

    stated, hidden = (after >= 0) & (actions >= 0), (after >= 0) & (actions < 0)
    possible = (mdp.matrix > 0).astype(np.int64)
    table.refuse(
        stated & (entries(possible, states * mdp.n_actions + actions, stated) == 0),
        lambda i: f"action {mdp.actions[actions[i]]!r} cannot lead {move(i)}",
    )
    if not hidden.any():
        return actions
    pairs, targets = possible.nonzero()
    pairs, targets = pairs[choices.ravel()[pairs]], targets[choices.ravel()[pairs]]
    ways, which = (
        entries(sparse.csr_array((data, (pairs // mdp.n_actions, targets)), (mdp.n_states,) * 2), states, hidden)
        for data in (np.ones(len(pairs), np.int64), (pairs % mdp.n_actions).astype(np.int64))
    )
    table.refuse(hidden & (ways == 0), lambda i: f"no action leads {move(i)}")
    table.refuse(ways > 1, lambda i: f"the action is missing, and {ways[i]} actions lead {move(i)}")
    return np.where(hidden, which, actions)
