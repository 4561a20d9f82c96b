"""MDPs and problems of the shapes that users bring, for the benchmark scripts.

ICU-Sepsis needs its data: `pip install --no-deps icu-sepsis`. Nothing else of that package is used.
"""

import importlib.util
import math
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import teaching_gym as tg
from teaching_gym.checks import Floats, Ints
from teaching_gym.domains import grid_mdp, random_mdp
from teaching_gym.domains.generated import generate

SEED = 7340
_MARGIN = 0.007
_DOSES = 5  # ICU-Sepsis has five levels of each of two treatments
_DIED, _SURVIVED, _ENDED = 713, 714, 715


def slippery(states: int, discount: float = 0.95) -> tg.MDP:
    """A square grid of about so many states, on which three moves in ten go astray."""
    side = round(math.sqrt(states))
    return grid_mdp(np.ones((side, side), bool), discount, slip=0.3)


def patient(states: int) -> tg.MDP:
    """`slippery` at a discount near 1."""
    return slippery(states, 0.9999)


def scattered(states: int) -> tg.MDP:
    """Each of four actions leads to five states anywhere, so sparse factorisations fill in."""
    return random_mdp(states, np.random.default_rng(SEED), successors=5)


def sprawling(states: int, actions: int = 4, successors: int = 5) -> tg.MDP:
    """As `scattered`, but quick to build at any size. A state may be drawn twice, and may be out of reach."""
    rng, pairs = np.random.default_rng(SEED), states * actions
    after = rng.integers(states, size=successors * pairs, dtype=np.int32)
    starts = np.arange(pairs + 1, dtype=np.int32) * successors
    return tg.MDP(sparse.csr_array((np.full(after.size, 1 / successors), after, starts), (pairs, states)), 0.95)


def many_actions(states: int) -> tg.MDP:
    """`scattered` with 100 actions."""
    return random_mdp(states, np.random.default_rng(SEED), actions=100, successors=5)


def mostly_unavailable(states: int) -> tg.MDP:
    """`many_actions`, of which each state allows three."""
    ranks = np.random.default_rng(SEED).random((states, 100)).argsort(axis=1)
    return tg.MDP(many_actions(states).matrix, 0.95, available=ranks < 3)


def layered(states: int, steps: int = 20) -> tg.MDP:
    """A `scattered` MDP that lasts so many `steps`, with a layer of states for each and no discount."""
    step = scattered(states // steps)
    total = steps * step.n_states
    moves = sparse.kron(sparse.eye_array(steps, k=1), step.matrix, format="csr")
    return tg.MDP(moves, 1.0, terminal=np.arange(total - step.n_states, total))


def has_icu() -> bool:
    """Whether the data of ICU-Sepsis is installed."""
    return importlib.util.find_spec("icu_sepsis") is not None


def icu(discount: float = 0.99) -> tuple[tg.MDP, Floats]:
    """Return ICU-Sepsis with its admissible actions, and (S, A, 4) features: survival, two doses and severity."""
    package: Any = importlib.util.find_spec("icu_sepsis")
    assets = Path(package.origin).parent / "envs" / "assets"
    with np.load(assets / "dynamics.npz") as data:
        moves, start, severity = data["tx_mat"], data["d_0"], data["sofa_scores"]
    available = np.zeros(moves.shape[:2], bool)
    for state, line in enumerate((assets / "admissible_actions.txt").read_text().splitlines()[1:]):
        available[state, list(map(int, line.split()))] = True
    mdp = tg.MDP(moves, discount, start=start, terminal=[_DIED, _SURVIVED, _ENDED], available=available)
    features = np.zeros((*mdp.shape, 4))
    features[_SURVIVED, :, 0] = 1.0
    features[:_DIED, :, 1:3] = np.column_stack(np.divmod(np.arange(mdp.n_actions), _DOSES)) / 100
    features[:_DIED, :, 3] = severity[:_DIED, None] / 500
    return mdp, features


def icu_scenario(goal: str = "target", named: int | None = None) -> tg.Scenario:
    """Return a clinician with four hidden weights, and a lever for each pair.

    Args:
        goal: "target" is the policy that cares for survival alone; "value" is the chance of survival.
        named: the target names only so many states, among those where the clinician does otherwise.
    """
    mdp, features = icu()
    weights, survival = np.array([1.0, -0.6, -0.4, -0.5]), features[:, :, 0]
    wanted = mdp.solve(survival).policy
    if named is not None:
        differing = np.flatnonzero(wanted != mdp.solve(features @ weights).policy)
        chosen = np.random.default_rng(SEED).choice(differing, named, replace=False)
        wanted = np.where(np.isin(np.arange(mdp.n_states), chosen), wanted, -1)
    problem = tg.Problem(
        mdp,
        goal=tg.TargetPolicy(wanted),
        budget=0,
        margin=1e-4,
        features=features,
        weight_names=["survival", "first dose", "second dose", "severity"],
        prior=tg.UniformPrior([0.5, -1, -1, -1], [1.5, 0, 0, 0]),
        incentives="state-action",
    )
    enough = _enough(mdp, features @ weights, wanted, problem.margin)
    if goal == "value":
        return tg.Scenario(problem.replace(goal=tg.PrincipalValue(survival), budget=0.5 * enough), weights)
    return tg.Scenario(problem.replace(budget=1.1 * enough), weights)


def quick_scenario(mdp: tg.MDP, goal: str = "target") -> tg.Scenario:
    """Return a learner with four hidden weights and a lever for each pair. No solver is needed to build it.

    The target is an expert's whole policy, and the budget pays for each action that the learner would not take. For
    `goal="value"`, the principal has the expert's reward and half that budget.
    """
    rng = np.random.default_rng(SEED)
    features = rng.normal(size=(*mdp.shape, 4)) / 2
    weights, expert = rng.uniform(-1, 1, (2, 4))
    wanted = mdp.solve(features @ expert).policy
    enough = _enough(mdp, features @ weights, wanted, _MARGIN)
    problem = tg.Problem(
        mdp,
        goal=tg.PrincipalValue(features @ expert) if goal == "value" else tg.TargetPolicy(wanted),
        budget=enough * (0.5 if goal == "value" else 1.1),
        margin=_MARGIN,
        features=features,
        prior=tg.UniformPrior(-1, 1),
        incentives="state-action",
    )
    return tg.Scenario(problem, weights)


def _enough(mdp: tg.MDP, reward: Floats, wanted: Ints, margin: float) -> float:
    """Return the cost of making up each `wanted` action's shortfall in Q, and a margin. −1 wants no action."""
    plan = mdp.solve(reward)
    return float((plan.values - plan.q.ravel()[mdp.pairs(wanted)] + margin)[wanted >= 0].sum())


def scenario(mdp: tg.MDP, **options: Any) -> tg.Scenario:
    """Return a generated goal and learner on `mdp`. The options are those of the generated problems."""
    return generate(mdp, SEED, **options)


SHAPES = {shape.__name__: shape for shape in (patient, scattered, many_actions, mostly_unavailable, layered)}
