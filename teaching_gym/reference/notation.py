"""The thesis's notation: distinct actions, IRL constraints and the penalty on large rewards."""

from typing import Any

import numpy as np
import pulp

from teaching_gym.checks import Floats
from teaching_gym.mdp import MDP
from teaching_gym.reference.program import Program


def dot(coefficients: Floats, terms: Any) -> Any:
    """Return Σ coefficients · terms as a PuLP expression."""
    return pulp.lpSum(float(c) * term for c, term in zip(coefficients, terms, strict=True) if abs(c) > 1e-13)


def by_state(mdp: MDP, values: Any, argument: str) -> list[float]:
    """Return one checked number per state, as Python floats, which PuLP's operators accept on either side."""
    return mdp.states.vector(values, argument).tolist()


def moves(mdp: MDP) -> list[dict[int, Floats]]:
    """Return P(s, a, ·) by state and action. Actions with the same transitions are one action (3.1.2)."""
    distinct: list[dict[int, Floats]] = [{} for _ in range(mdp.n_states)]
    transitions = mdp.dense()
    for state, action in np.argwhere(mdp.available).tolist():
        if not any(_same(transitions[state, action], row) for row in distinct[state].values()):
            distinct[state][action] = transitions[state, action]
    return distinct


def irl_rows(mdp: MDP, policy: Any) -> list[tuple[int, Floats]]:
    """Return each row of (P_π − P_a)(I − γP_π)⁻¹ with its state (Theorem 1).

    Mended: the rows of π's own action and its duplicates, which are zero, are left out.
    """
    taken = mdp.dense()[np.arange(mdp.n_states), mdp.read_actions(policy)]
    inverse = np.linalg.inv(np.eye(mdp.n_states) - mdp.discounts[:, None] * taken)
    return [
        (state, (taken[state] - row) @ inverse)
        for state, rows in enumerate(moves(mdp))
        for row in rows.values()
        if not _same(taken[state], row)
    ]


def admissible(program: Program, size: int, budget: float) -> list[Any]:
    """Return Δ, with Δ(s) ≥ 0 and ΣΔ(s) ≤ D_max (Definition 7)."""
    incentive = program.variables("Delta", size, low=0)
    program.require([pulp.lpSum(incentive) <= float(budget)])
    return incentive


def total_slack(program: Program, name: str, mdp: MDP, policy: Any, reward: list[Any], least: float = 0.0) -> Any:
    """Return Σβ(s), and require IRL constraints of at least `least`. A state with one distinct action has no β."""
    rows = irl_rows(mdp, policy)
    states = sorted({state for state, _ in rows})
    slack = dict(zip(states, program.variables(name, len(states)), strict=True))
    program.require(dot(row, reward) >= slack[state] for state, row in rows)  # 3.20
    program.require(dot(row, reward) >= least for _, row in rows)  # 3.21
    return pulp.lpSum(slack.values())


def bounded_reward(program: Program, size: int, bound: float) -> tuple[list[Any], Any]:
    """Return R and Σα(s). Mended: |R(s)| ≤ R_max, without which no slack objective is bounded."""
    reward, sizes = program.variables("R", size, -bound, bound), program.variables("alpha", size)
    program.require(alpha >= r for alpha, r in zip(sizes, reward, strict=True))  # 3.18
    program.require(alpha >= -r for alpha, r in zip(sizes, reward, strict=True))  # 3.19
    return reward, pulp.lpSum(sizes)


def explain(program: Program, mdp: MDP, reward: list[Any], seen: Any) -> None:
    """Require (R + Δ) ∈ IRL^π for each (Δ, π) in `seen` (3.22)."""
    for incentive, policy in seen:
        paid = [r + delta for r, delta in zip(reward, by_state(mdp, incentive, "seen: incentive"), strict=True)]
        program.require(dot(row, paid) >= 0 for _, row in irl_rows(mdp, policy))


def _same(left: Floats, right: Floats) -> bool:
    return bool(np.abs(left - right).max() <= 1e-13)
