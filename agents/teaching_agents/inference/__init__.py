"""Bayesian preference elicitation: the weights of a learner, from its trajectories."""

from teaching_agents.inference.diagnostics import ConvergenceWarning
from teaching_agents.inference.methods import METHODS, infer
from teaching_agents.inference.posterior import Posterior

__all__ = ["METHODS", "ConvergenceWarning", "Posterior", "infer"]
