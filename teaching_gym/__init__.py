"""Policy teaching: all that a known reward lets one compute, and the env that hides it."""

import gymnasium

from teaching_gym.learners import Learner, Optimal, QLearning, Response, Softmax
from teaching_gym.loading import load
from teaching_gym.mdp import MDP, Grid, Plan, from_gymnasium
from teaching_gym.observations import ActionProbabilities, VisitCounts
from teaching_gym.problem import (
    BetaPrior,
    Incentives,
    NormalPrior,
    PrincipalValue,
    Problem,
    Scenario,
    TargetPolicy,
    UniformPrior,
)
from teaching_gym.solvers import Solution, SolveStatus, solve

__all__ = [
    "MDP",
    "ActionProbabilities",
    "BetaPrior",
    "Grid",
    "Incentives",
    "Learner",
    "NormalPrior",
    "Optimal",
    "Plan",
    "PrincipalValue",
    "Problem",
    "QLearning",
    "Response",
    "Scenario",
    "Softmax",
    "Solution",
    "SolveStatus",
    "TargetPolicy",
    "UniformPrior",
    "VisitCounts",
    "from_gymnasium",
    "load",
    "solve",
]

gymnasium.register(
    "PolicyTeach-v0",
    entry_point="teaching_gym.envs:PolicyTeachEnv",
    vector_entry_point="teaching_gym.envs:PolicyTeachVectorEnv",
    max_episode_steps=100,
)
