"""Stands in for a week in class: writes what the simulated student does under an offer.

python examples/student/watch.py OFFER.csv SEEN.csv
"""

import sys
from pathlib import Path

import teaching_gym as tg
from teaching_gym.io.incentives import read_incentive
from teaching_gym.io.observed import write_observation

student = tg.load(Path(__file__).parent)
problem = student.problem
reward = problem.rewards.table(student.weights, read_incentive(sys.argv[1], problem))
write_observation(sys.argv[2], problem.mdp, problem.mdp.solve(reward).policy)
