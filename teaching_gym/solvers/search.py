"""Best-first branch and bound over the learner's actions, in place of the thesis's big-M programs.

A node is a choice: an action in some states and −1 in the others. The Bellman system prunes it, and the goal bounds it
and picks the state to branch on. With known weights the search solves a problem. With free weights it looks for any
weights that could be taught, and an exhausted search proves that there are none.
"""

import heapq
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from teaching_gym.checks import Bools, Floats, Ints
from teaching_gym.goals import TargetPolicy
from teaching_gym.problem import Problem
from teaching_gym.solvers.bellman import BellmanSystem, Point, forced_actions
from teaching_gym.solvers.deadline import OutOfTime, seconds_left
from teaching_gym.solvers.envelope import add_envelope
from teaching_gym.solvers.lp import LPStatus

_MEMORY = 100_000_000  # bytes of open nodes; past it the search goes depth first
_LARGE = 10_000  # transitions; with more, one linear program costs as much as many plans
_FEW_STATES = 200  # up to here a program takes a tenth of a second at most, however dense the moves
_ENVELOPE_AFTER = 30  # nodes; easy searches end sooner than the envelope is built
_NODES_EACH = 16  # that a survey goes on for, for each solution that it may collect, once it has one
SAME_COST = 1e-8  # costs this close, relatively, are equal

Node = tuple[float, Ints]


@dataclass(frozen=True)
class Found:
    """Weights and an incentive that meet the goal, the learner's policy under them, and the `loss` to be minimised.

    The loss is the cost for a target, and minus the principal's value for a value goal.
    """

    weights: Floats
    incentive: Floats
    policy: Ints
    loss: float


@dataclass(frozen=True)
class SearchResult:
    """The `best` that was found, and a `bound` that no loss is below.

    `complete` says that nothing below the cutoff is left. Otherwise a limit was hit, or an LP `failed`.
    """

    best: Found | None
    bound: float
    complete: bool
    failed: bool
    nodes: int


class Undecided(Exception):
    """The solver could not settle a node, so nothing below it may be called impossible."""


def can_branch(problem: Problem) -> bool:
    """Whether a few dozen nodes of an exact search are worth their time.

    They are not on a large MDP with uncertain moves, unless one program settles the goal. There each program takes
    seconds, and the tree is far too deep for a proof.
    """
    moves, goal = problem.mdp.matrix, problem.goal
    allowed = goal.options if isinstance(goal, TargetPolicy) else problem.rewards.distinct
    quick = problem.mdp.n_states <= _FEW_STATES or moves.nnz <= max(_LARGE, moves.shape[0])
    return quick or _is_decided(problem, allowed)


def affordable_nodes(problem: Problem, nodes: int) -> int:
    """Return `nodes`, or none for a problem on which no search `can_branch`."""
    return nodes if can_branch(problem) else 0


def _is_decided(problem: Problem, allowed: Bools) -> bool:
    """Whether only one action is allowed in every state that bears on the goal."""
    forced = forced_actions(allowed)
    deciding = problem.goal.deciding_states(forced, problem.max_spend)
    return bool((forced[problem.mdp.reached(forced, deciding)] >= 0).all())


class Search(ABC):
    """The driver. Only losses below `cutoff` are looked for; it falls as better ones are found."""

    def __init__(self, system: BellmanSystem, allowed: Bools, cutoff: float) -> None:
        self.system, self.problem, self.mdp = system, system.problem, system.problem.mdp
        self.allowed, self.cutoff = allowed, cutoff
        self.root = forced_actions(allowed)
        self.best: Found | None = None
        self.nodes = 0
        self.is_large = self.mdp.matrix.nnz > _LARGE
        self._heap: list[tuple[float, int, Ints]] = []
        self._stack: list[tuple[float, int, Ints]] = []
        self._order = itertools.count(-1, -1)  # among equal bounds the newest comes first, so the search dives
        self._doubt = self._enveloped = np.inf
        self._surveyed: dict[bytes, Found] = {}
        self._most_surveyed, self._last_node = 0, np.inf
        self._ties = 0.0  # nodes this far past the cutoff are kept for a later run

    @abstractmethod
    def expand(self, bound: float, choice: Ints) -> list[Node]:
        """Record any solution that the node yields, and return its children, the most promising first."""

    def run(self, *, nodes: float = np.inf, first: bool = False, floor: float = -np.inf) -> SearchResult:
        """Search to the end, `nodes` or the deadline; with `first`, until anything is found.

        No loss is below `floor`. A later call goes on where this one stopped.
        """
        heap, stack = self._heap, self._stack
        if not self.nodes:
            if self.is_large and not heap and seconds_left():
                with suppress(OutOfTime):
                    self.try_direct()
            heap[:] = [(floor, 0, self.root)]
        room = _MEMORY // (self.root.nbytes + 300)
        while self.nodes < nodes and not (first and self.best) and seconds_left():
            if not (stack or (heap and heap[0][0] < self.cutoff)):
                break
            entry = stack.pop() if stack else heapq.heappop(heap)
            bound, _, choice = entry
            try:
                children = self._visit(bound, choice) if bound < self.cutoff else [(bound, choice)]
            except Undecided:
                self._doubt = min(self._doubt, bound)
                continue
            except OutOfTime:
                stack.append(entry)
                break
            for child_bound, child in reversed(children):
                if child_bound < self.cutoff + self._ties and len(heap) < room:
                    heapq.heappush(heap, (child_bound, next(self._order), child))
                elif child_bound < self.cutoff:
                    stack.append((child_bound, 0, child))
        left = min((entry[0] for entry in heap[:1] + stack), default=np.inf)
        least = min(left, self._doubt)
        complete = least >= self.cutoff
        bound = (self.best.loss if self.best else self.cutoff) if complete else least
        return SearchResult(self.best, bound, complete, self._doubt < self.cutoff <= left, self.nodes)

    def keep_ties(self) -> None:  # noqa: B027
        """Keep the nodes that could equal the best value, for `cheapen`. Only a `ValueSearch` does."""

    def cheapen(self, *, nodes: float) -> None:  # noqa: B027
        """After a complete `run` with `keep_ties`, look among the policies of the best value for a cheaper one."""

    def try_direct(self) -> None:  # noqa: B027
        """Look for an incumbent that takes no linear program; see `direct_point`. A large `run` starts with this."""

    def try_offer(self, offer: Floats) -> None:
        """Look for an incumbent in the policy that an (M,) offer brings about. The weights must be known."""
        goal, policy = self.problem.goal, self.system.plan(self.system.centre, offer).policy
        deciding = goal.deciding_states(policy, self.problem.max_spend)
        choice = np.where(deciding if self.system.is_biased else self.mdp.reached(policy, deciding), policy, self.root)
        with self._planning(self._unbiased_plan(offer)), suppress(Undecided):
            self.expand(-np.inf, self.problem.rewards.merge(choice))

    def root_bound(self) -> float:
        """Return a loss that none is below, from whatever the search knows besides branching."""
        return -np.inf

    @cached_property
    def is_one_program(self) -> bool:
        """Whether the root leaves nothing to branch on."""
        return not self.system.is_biased and _is_decided(self.problem, self.allowed)

    def cost_without_margin(self) -> float | None:
        """Return the least cost of the best policy if ties were enough, or None if the time does not allow."""
        if self.best is None:
            return None
        if (estimate := self.system.margin_cost()) is not None:  # a second program would take as long as the first
            return max(self.problem.incentives.cost(self.best.incentive) - estimate, 0.0)
        policy = self.problem.rewards.merge(self.best.policy)
        deciding = self.problem.goal.deciding_states(policy, self.problem.max_spend)
        choice = np.where(self.mdp.reached(policy, deciding), policy, self.root)
        self.system.limit_cost(max(self.system.cap, self.problem.incentives.cost(self.best.incentive) * (1 + 1e-6)))
        with self._planning(self._unbiased_plan(self.best.incentive)), suppress(Undecided, OutOfTime):
            if point := self.relax(choice, np.zeros(self.mdp.shape)):
                return self.problem.incentives.cost(point.incentive)
        return None

    def _unbiased_plan(self, offer: Floats) -> Ints:
        system = self.system
        if not system.is_biased:
            return system.planned
        return self.problem.rewards.merge(system.mdp.solve(system.reward_at(system.centre, offer)).policy)

    def survey(self, most: int, *, nodes: float) -> tuple[SearchResult, list[Found]]:
        """Collect up to `most` solutions below the cutoff, each with another route, in place of improving on them.

        A goal without a value gets one. If there is none, the result says whether that is proved.
        """
        if not self.problem.goal.has_value:
            result = self.run(first=True, nodes=nodes)
            return result, [] if result.best is None else [result.best]
        self._most_surveyed = most
        return self.run(nodes=nodes), list(self._surveyed.values())

    def take(self, point: Point, choice: Ints) -> bool:
        """`record` the point of a closed choice, or add it to the survey."""
        if not self._most_surveyed:
            return self.record(point, choice)
        cutoff, self.best = self.cutoff, None
        sound = self.record(point, choice)
        if self.best is not None:
            route = np.where(self.mdp.reached(self.best.policy), self.best.policy, -1)
            self._surveyed.setdefault(route.tobytes(), self.best)
            self._last_node = min(self._last_node, self.nodes + _NODES_EACH * self._most_surveyed)
        self.cutoff = cutoff if len(self._surveyed) < self._most_surveyed else -np.inf
        return sound

    def bears_out(self, point: Point, choice: Ints, margins: Floats) -> bool:
        """Whether the margins of a closed choice surely hold at `point`. A present-biased learner's may not."""
        return self.system.open_state(point, choice, margins) is None

    def tidy(self, incentive: Floats) -> Floats:
        """Return an LP's incentive without the rounding error that puts it just past a bound or the budget."""
        levers = self.problem.incentives
        clipped = np.clip(incentive, levers.low, levers.high)
        return levers.admit(clipped) if levers.cost(clipped) <= levers.budget * (1 + SAME_COST) else clipped

    def _visit(self, bound: float, choice: Ints) -> list[Node]:
        self.nodes += 1
        if self.nodes > _ENVELOPE_AFTER and self.system.cap < 0.8 * self._enveloped:
            add_envelope(self.system, self.allowed)
            self._enveloped = self.system.cap
        if self.nodes > self._last_node:
            return []
        if choice.size == self.root.size:
            return self.expand(bound, choice)
        with self._planning(choice[self.root.size :]):  # a present-biased learner's plan follows its picks
            return self.expand(bound, choice[: self.root.size])

    @contextmanager
    def _planning(self, planned: Ints) -> Iterator[None]:
        earlier, self.system.planned = self.system.planned, planned
        try:
            yield
        finally:
            self.system.planned = earlier

    def relax(self, choice: Ints, margins: Floats, **options: Any) -> Point | None:
        """Solve the system; return None if it is proved infeasible."""
        if not seconds_left():
            raise OutOfTime
        status, point = self.system.solve(choice, margins, **options)
        if status is LPStatus.TIME_LIMIT:
            raise OutOfTime
        if status is LPStatus.FAILED:
            raise Undecided
        return point

    def settle(self, choice: Ints, margins: Floats, point: Point, bound: float = -np.inf, **options: Any) -> list[Node]:
        """Record the `point` of a closed choice. If the planner disagrees with the LP, ask the LP for more room.

        Only for a present-biased learner can the node, whose loss is at least `bound`, still have children.
        """
        system = self.system
        if (state := system.open_state(point, choice, margins)) is not None:
            plan = system.mdp.solve(system.reward_at(point.weights, point.incentive))
            with self._planning(self._unbiased_plan(point.incentive)), suppress(Undecided):
                if incumbent := self.relax(choice, margins, **options):
                    self.take(incumbent, choice)
            actions = [a for a in np.argsort(-plan.q[state]).tolist() if self.problem.rewards.distinct[state, a]]
            return [(bound, np.append(choice, child)) for child in self.children(system.planned, state, actions)]
        for attempt in range(4):
            if self.take(point, choice):
                return []
            extra = max(self.system.slack, self.system.least_lead) * 10**attempt
            if options.get("max_spend"):
                options["max_spend"] = max(options["max_spend"] - extra, 0.0)
            roomier = self.relax(choice, margins + extra * (margins > 0), **options)
            if roomier is None:
                break
            point = roomier
        raise Undecided

    @abstractmethod
    def record(self, point: Point, choice: Ints) -> bool:
        """Keep the point of a closed choice if it is the best so far; return whether the planner bears it out."""

    def occupancy(self, choice: Ints) -> tuple[Floats, Floats]:
        """Return the (S,) and (S, A) discounted visits until the learner first leaves the chosen states."""
        table = self.mdp.one_hot(choice).astype(np.float64)
        visits = self.mdp.visits(table[None])[0] * self.problem.headcount
        return visits, visits[:, None] * table

    def children(self, choice: Ints, state: int, actions: Ints | list[int]) -> Ints:
        """Return copies of `choice` that take each of `actions` in `state`."""
        children = choice[None].repeat(len(actions), axis=0)
        children[:, state] = actions
        return children
