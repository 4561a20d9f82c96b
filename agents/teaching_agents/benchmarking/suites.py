"""The named suites. A released suite is frozen: any change to its cases raises its version."""

from teaching_agents.benchmarking.cases import Case, Suite

_SUITES = (
    Suite(
        name="default",
        version=1,
        description="The thesis's grid and Gymnasium's tasks, in under a minute.",
        cases=(
            Case("child-walk", family="thesis", max_rounds=30),
            Case("thesis-expert", family="thesis", max_rounds=30),
            Case("frozen-lake", family="gymnasium", max_rounds=30),
            Case("cliff-walking", family="gymnasium", max_rounds=30),
            # At 500 states, these four would take minutes.
            Case("taxi", family="gymnasium", max_rounds=30, max_seeds=2, skip=("centroid", "max-slack", "mh", "gibbs")),
        ),
        principals=("bayesian", "centroid", "max-slack", "mh", "gibbs", "random", "oracle"),
        seeds=5,
    ),
    Suite(
        name="rl",
        version=1,
        description="Learners that no trained teacher has met. Name its case, and add its path to the principals.",
        cases=(
            Case("child-walk", name="easy", family="rl", max_rounds=10),
            Case("child-walk", {"min_cost": 0.8}, name="tight", family="rl", max_rounds=10),
            Case("child-walk-value", name="value", family="rl", max_rounds=10),
        ),
        principals=("bayesian", "constant", "random", "oracle"),
        seeds=100,
    ),
)

SUITES = {suite.name: suite for suite in _SUITES}
