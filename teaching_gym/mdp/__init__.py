"""Markov decision processes and their exact planner."""

from teaching_gym.mdp.from_gymnasium import from_gymnasium
from teaching_gym.mdp.model import MDP, Grid, Plan

__all__ = ["MDP", "Grid", "Plan", "from_gymnasium"]
