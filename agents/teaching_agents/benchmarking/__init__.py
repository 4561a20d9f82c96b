"""Compares principals on the same learners."""

from teaching_agents.benchmarking.cases import Case, Suite
from teaching_agents.benchmarking.episodes import Episode
from teaching_agents.benchmarking.results import Results
from teaching_agents.benchmarking.running import benchmark
from teaching_agents.benchmarking.suites import SUITES

__all__ = ["SUITES", "Case", "Episode", "Results", "Suite", "benchmark"]
