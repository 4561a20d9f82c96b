"""Problems: reward models, incentive sets, priors and goals."""

from teaching_gym.problem.goals import PrincipalValue, Target, TargetPolicy, Value
from teaching_gym.problem.incentives import Incentives, IncentiveSet
from teaching_gym.problem.priors import BetaPrior, NormalPrior, Prior, UniformPrior
from teaching_gym.problem.problem import Problem, Scenario, Score
from teaching_gym.problem.spending import expected_payments, loops

__all__ = [
    "BetaPrior",
    "IncentiveSet",
    "Incentives",
    "NormalPrior",
    "PrincipalValue",
    "Prior",
    "Problem",
    "Scenario",
    "Score",
    "Target",
    "TargetPolicy",
    "UniformPrior",
    "Value",
    "expected_payments",
    "loops",
]
