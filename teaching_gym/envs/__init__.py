"""The Gymnasium environment, single and native vector."""

from teaching_gym.envs.drawing import FIRST_BENCHMARK_LEVEL
from teaching_gym.envs.env import PolicyTeachEnv
from teaching_gym.envs.vector import PolicyTeachVectorEnv

__all__ = ["FIRST_BENCHMARK_LEVEL", "PolicyTeachEnv", "PolicyTeachVectorEnv"]
