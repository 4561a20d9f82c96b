"""The exact answer for one learner who takes its best actions.

Most searches end within a few hundred nodes. One that does not is first given an incumbent from a local search, which
prunes the tree and is the answer if time runs out; and, for a target, a bound that needs no branching.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from teaching_gym.checks import Floats
from teaching_gym.goals import Objective
from teaching_gym.problem import Problem
from teaching_gym.solvers.bellman import BellmanSystem
from teaching_gym.solvers.deadline import OutOfTime, seconds_left, within
from teaching_gym.solvers.local_search import STEPS, best_offer
from teaching_gym.solvers.present_bias import system_for
from teaching_gym.solvers.sample import Sample
from teaching_gym.solvers.search import SAME_COST, Search, SearchResult, can_branch
from teaching_gym.solvers.searches import search_for
from teaching_gym.solvers.solution import Solution, SolveStatus, with_offer, without_offer

_TIE_NODES = 2000  # equally good routes can be exponentially many; this many nodes go to finding the cheapest
_EASY_NODES = 1000  # a search that takes more is given an incumbent and a bound
# The most of the time left that each stage may take, so that none of them uses up all of it.
_UNAIDED_SHARE, _LOCAL_SHARE, _BOUND_SHARE = 0.4, 0.6, 0.7
_SEEDINGS = 3  # local searches for an incumbent, each with twice the last one's effort
_NODES_BETWEEN = 10  # that a search with large programs takes after the first of those
_INTERIOR_FROM = 1500  # states, where moves are local
_INTERIOR_FILLED = 800, 8000  # the range where they are not; past it, the method's dense factor would not fit in memory
_SHALLOW_NODES = 3  # where no search can branch, the first few still find offers; unless their programs fill in
_SHRINKS = (1.0, 0.9, 0.7, 0.4)  # of a local search's offer; a smaller one leaves more of the budget for the margin


def solve_exactly(problem: Problem, weights: Floats) -> Solution:
    """Return the solution for (K,) `weights`, within the deadline. The problem's learner must be greedy."""
    sample, system = Sample(problem, weights), system_for(problem, weights)
    goal, nothing = problem.goal, problem.incentives.zero()
    if goal.has_value and problem.incentives.only_zero:
        return with_offer(sample, SolveStatus.OPTIMAL, nothing, None)
    if not goal.has_value:
        system.limit_cost(np.inf)  # the least budget is wanted even if it is above the problem's
    search = search_for(system, _value_to_beat(system))
    system.interior = _suits_interior(search)
    search.keep_ties()
    result, local = _run(search, sample)
    if result.complete:
        search.cheapen(nodes=_TIE_NODES)
    unanswered = not (result.complete or (search.best and problem.incentives.contains(search.best.incentive)))
    if unanswered and search.is_large:
        bound = -result.bound if goal.has_value else result.bound
        if sample.mean(local) > sample.mean(nothing) + goal.tolerance and (goal.has_value or bound <= problem.budget):
            return _without_the_margin(sample, _status(result), local, bound)
    solution = _best_value(search, sample, result) if goal.has_value else _least_cost(search, sample, result)
    bare = search.cost_without_margin() if 0 < solution.least_budget < np.inf else solution.least_budget
    margin_cost = None if bare is None or bare == np.inf else max(solution.least_budget - bare, 0.0)
    return replace(solution, margin=system.margin, margin_cost=margin_cost)


def _best_value(search: Search, sample: Sample, result: SearchResult) -> Solution:
    offer = search.best.incentive if search.best else sample.problem.incentives.zero()
    return with_offer(sample, _status(result), offer, None if result.complete else -result.bound)


def _least_cost(search: Search, sample: Sample, result: SearchResult) -> Solution:
    levers, best = sample.problem.incentives, search.best
    if best and levers.contains(best.incentive):
        return with_offer(sample, _status(result), best.incentive, result.bound)
    if sample.mean(levers.zero()):  # the target is met unpaid, if not by the margin
        return with_offer(sample, SolveStatus.OPTIMAL, levers.zero(), 0.0)
    proved = result.complete or result.bound > levers.budget * (1 + SAME_COST)
    status = SolveStatus.UNTEACHABLE if proved else _status(result)
    return without_offer(status, best.loss if best else np.inf, result.bound)


def _without_the_margin(sample: Sample, status: SolveStatus, offer: Floats, bound: float) -> Solution:
    """Report a local search's offer, where no program that would give it the margin was finished."""
    solution = with_offer(sample, status, offer, bound)
    bound = min(bound, solution.cost) if solution.value is None else max(bound, solution.value)
    return replace(solution, bound=bound, notes=("this offer works, but some of its leads may be below the margin",))


def find_any(problem: Problem, weights: Floats, nodes: int) -> tuple[bool | None, Floats | None]:
    """Return whether an incentive meets the target or improves the value, None if unsettled; and one that does."""
    if problem.goal.has_value and problem.incentives.only_zero:
        return False, None
    system = system_for(problem, weights)
    search = search_for(system, _value_to_beat(system))
    _prepare_to_find(search, weights)
    shallow = not can_branch(problem)
    if shallow:
        nodes = 0 if search.mdp.fills_in else _SHALLOW_NODES
    result = search.run(first=True, nodes=nodes)
    if result.best and problem.incentives.contains(result.best.incentive):
        return True, result.best.incentive
    if result.complete:
        return False, None
    if shallow and not problem.goal.has_value and search.root_bound() > problem.budget * (1 + SAME_COST):
        return False, None
    return None, None


def _prepare_to_find(search: Search, weights: Floats) -> None:
    """Look for an offer without branching, unless the search is small and easy; or else choose its method."""
    easy = _is_easy(search)
    if (easy and not search.is_large) or search.run(first=True, nodes=0).best:
        return
    if not easy:
        _seed(search, Sample(search.problem, weights), 0)
    elif _suits_interior(search):  # it finds the least cost sooner than any method shows a budget to be too low
        search.system.limit_cost(np.inf)
        search.system.interior = True


def _value_to_beat(system: BellmanSystem) -> float:
    """Return the value of offering nothing, or −∞ for a goal without a value."""
    goal = system.problem.goal
    if not isinstance(goal, Objective):
        return -np.inf
    unpaid = system.plan(system.centre, system.problem.incentives.zero()) if system.is_biased else system.reference
    return goal.value_of(unpaid.policy)


def _run(search: Search, sample: Sample) -> tuple[SearchResult, Floats]:
    """Search to the end or the deadline. Return the result, and the last offer that a local search found."""
    goal, easy, local = sample.problem.goal, _is_easy(search), sample.problem.incentives.zero()
    floor = -goal.best if isinstance(goal, Objective) else 0.0
    with within(None if search.is_one_program else _UNAIDED_SHARE * seconds_left()):
        result = search.run(nodes=_EASY_NODES if easy else 0, floor=floor)
    for attempt in range(_SEEDINGS):
        if result.complete or not seconds_left():
            break
        local = _seed(search, sample, attempt)
        if not attempt:
            with suppress(OutOfTime), within(_BOUND_SHARE * seconds_left()):
                floor = max(floor, search.root_bound())
        if floor >= search.cutoff:
            bound = search.best.loss if search.best else floor
            return SearchResult(search.best, bound, complete=True, failed=False, nodes=search.nodes), local
        result = search.run(nodes=search.nodes + (_EASY_NODES if easy else _NODES_BETWEEN) * 4**attempt, floor=floor)
    result = search.run(floor=floor)
    return result if result.complete else replace(result, bound=max(result.bound, floor)), local


def _seed(search: Search, sample: Sample, attempt: int) -> Floats:
    """Return a local search's offer, and hand its policy to the search, which works out what the margin costs."""
    with within(_LOCAL_SHARE * seconds_left()):
        offer = best_offer(sample, steps=STEPS * 2**attempt, rng=np.random.default_rng(attempt))[0]
    earlier, has_value = search.best, sample.problem.goal.has_value
    with suppress(OutOfTime):
        for share in _SHRINKS if has_value else (1.0,):
            if search.best is not earlier or (has_value and -sample.mean(share * offer) >= search.cutoff):
                break
            search.try_offer(share * offer)
    return offer


def _is_easy(search: Search) -> bool:
    """Whether to try the search unaided at first: its programs are small or very sparse, or it has only one."""
    moves = search.mdp.matrix
    quick = (not search.is_large or moves.nnz <= moves.shape[0]) and not search.system.is_biased
    return quick or search.is_one_program


def _suits_interior(search: Search) -> bool:
    """Whether the search is one program, so large that an interior-point method is quicker than the simplex method."""
    mdp = search.mdp
    if mdp.n_states < _INTERIOR_FILLED[0] or search.problem.goal.has_value or not search.is_one_program:
        return False
    return mdp.n_states <= _INTERIOR_FILLED[1] if mdp.fills_in else mdp.n_states >= _INTERIOR_FROM


def _status(result: SearchResult) -> SolveStatus:
    if result.complete:
        return SolveStatus.OPTIMAL
    return SolveStatus.NUMERICAL_ERROR if result.failed else SolveStatus.TIME_LIMIT
