"""Times the planner beside QuantEcon's DiscreteDP, at its best method among those that are as accurate."""

import functools
import timeit
from collections.abc import Callable

import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse

import teaching_gym as tg
from teaching_gym.checks import Floats
from teaching_gym.domains.grid import grid_mdp

ACCURACY = 1e-9  # the largest error in any value


def seconds(call: Callable[[], object]) -> float:
    """Return the best time of one call, over several repeats."""
    once = min(timeit.repeat(call, number=1, repeat=2))
    number = max(1, int(0.02 / once))
    return min(timeit.repeat(call, number=number, repeat=5 if once < 0.5 else 1)) / number


def quantecon_seconds(mdp: tg.MDP, reward: Floats) -> float:
    """Return the time of QuantEcon's fastest solve that is accurate, over methods and storage. Set-up is not timed."""
    # QuantEcon has no terminal states, so they lead to one more state, which pays nothing.
    states, actions = mdp.n_states + 1, mdp.n_actions
    matrix = sparse.block_diag([mdp.matrix, np.zeros((actions, 1))], format="csr")
    matrix = sparse.csr_matrix(sparse.hstack([matrix[:, :-1], (np.asarray(matrix.sum(axis=1)) == 0).reshape(-1, 1)]))
    table = np.vstack([mdp.reward_table(reward), np.zeros(actions)])
    models = [DiscreteDP(table.ravel(), matrix, mdp.discount, *np.divmod(np.arange(states * actions), actions))]
    if states < 300:
        models.append(DiscreteDP(table, matrix.toarray().reshape(states, actions, states), mdp.discount))
    exact, times = mdp.solve(reward).values, []
    for model in models:
        for method in ("policy_iteration", "modified_policy_iteration", "value_iteration"):
            solve = functools.partial(model.solve, method, epsilon=ACCURACY, max_iter=2000)
            if np.abs(solve().v[:-1] - exact).max() <= ACCURACY:
                times.append(seconds(solve))
    return min(times)


def main() -> None:
    rng = np.random.default_rng(0)
    print("| states | slip | `mdp.solve` | QuantEcon | ratio |\n| --- | --- | --- | --- | --- |")
    for side in (4, 16, 100):
        for slip in (0.0, 0.3):
            mdp = grid_mdp(np.ones((side, side), bool), 0.95, slip=slip)
            rewards = rng.uniform(-1, 1, (3, mdp.n_states))
            ours = np.mean([seconds(functools.partial(mdp.solve, reward)) for reward in rewards])
            theirs = np.mean([quantecon_seconds(mdp, reward) for reward in rewards])
            print(f"| {mdp.n_states} | {slip} | {ours * 1e6:.1f} µs | {theirs * 1e6:.0f} µs | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
