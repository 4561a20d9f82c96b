"""Bayesian preference elicitation: the weights of a learner, from its trajectories."""
