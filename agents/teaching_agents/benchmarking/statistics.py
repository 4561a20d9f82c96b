"""Summaries and paired comparisons. Over several cases, each case weighs the same and is resampled on its own."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from teaching_agents.benchmarking.episodes import Episode
from teaching_gym.checks import Floats

K = TypeVar("K")
_RESAMPLES = 4000


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% percentile-bootstrap interval. A single episode has no interval."""

    mean: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Summary:
    """How a principal did on a `group`: a case, or a family of them.

    Attributes:
        taught: the share that met the target or reached the oracle's value.
        unfinished: how many ended without a right verdict, the `failed` (errors and timeouts) among them.
        wrong, unchecked: how many verdicts contradict the true weights, and how many could not be checked.
        rounds: an unfinished episode counts for the round limit, so with any the true mean is higher.
        cost: the cost over the oracle's, where taught.
        payments, looping: the mean expected payments of the incentives that worked, and how many make a loop pay.
        regret: against the oracle, for value goals.
        seconds: the principal's time for a decision.
    """

    group: str
    principal: str
    episodes: int
    taught: float
    unfinished: int
    failed: int
    wrong: int
    unchecked: int
    rounds: Estimate
    cost: float | None
    payments: float | None
    looping: int
    regret: Estimate | None
    seconds: float | None


@dataclass(frozen=True)
class Comparison:
    """A principal less the baseline, on the learners that both met.

    Attributes:
        wins, losses: the pairs in which it took fewer rounds than the baseline, and more.
        unfinished: the pairs in which either is unfinished, and counts for the round limit.
    """

    group: str
    principal: str
    baseline: str
    pairs: int
    rounds: Estimate
    taught: Estimate
    regret: Estimate | None
    wins: int
    losses: int
    unfinished: int


def grouped(episodes: Iterable[Episode], key: Callable[[Episode], K]) -> dict[K, list[Episode]]:
    """Return the episodes by key, in order of first appearance."""
    groups = defaultdict(list)
    for episode in episodes:
        groups[key(episode)].append(episode)
    return dict(groups)


def shared(episodes: Sequence[Episode]) -> list[Episode]:
    """Return the episodes of those learners that every principal met."""
    everyone = len({episode.principal for episode in episodes})
    learners = grouped(episodes, lambda episode: (episode.case, episode.seed)).values()
    return [episode for learner in learners if len(learner) == everyone for episode in learner]


def estimate(strata: Iterable[Sequence[float]]) -> Estimate:
    """Return the mean of the strata's means. The resampling has a fixed seed, so the same episodes give the same."""
    samples = [np.array(stratum, np.float64) for stratum in strata if len(stratum)]
    mean = float(np.mean([sample.mean() for sample in samples]))
    if max(map(len, samples)) < 2:
        return Estimate(mean, None, None)
    rng = np.random.default_rng(0)
    low, high = np.quantile(np.mean([_resampled(sample, rng) for sample in samples], axis=0), [0.025, 0.975])
    return Estimate(mean, float(low), float(high))


def summarise(group: str, episodes: Sequence[Episode]) -> Summary:
    """Summarise one principal's episodes."""
    cases = grouped(episodes, lambda episode: episode.case).values()

    def values(measure: Callable[[Episode], Any]) -> list[list[float]]:
        strata = ([value for value in map(measure, case) if value is not None] for case in cases)
        return [stratum for stratum in strata if stratum]

    def mean(measure: Callable[[Episode], Any]) -> float | None:
        return float(np.mean([np.mean(stratum) for stratum in strata])) if (strata := values(measure)) else None

    regrets, decisions = values(lambda e: e.regret), sum(e.rounds or 0 for e in episodes)
    return Summary(
        group=group,
        principal=episodes[0].principal,
        episodes=len(episodes),
        taught=mean(lambda e: e.taught) or 0.0,
        unfinished=sum(not e.finished for e in episodes),
        failed=sum(e.error is not None for e in episodes),
        wrong=sum(bool(e.wrong) for e in episodes),
        unchecked=sum(e.finished and e.wrong is None for e in episodes),
        rounds=estimate(values(lambda e: e.charged)),
        cost=mean(lambda e: e.cost / e.oracle_cost if e.taught and e.cost is not None and e.oracle_cost else None),
        payments=mean(lambda e: e.payments),
        looping=sum(bool(e.loops) for e in episodes),
        regret=estimate(regrets) if regrets else None,
        seconds=sum(e.seconds or 0.0 for e in episodes) / decisions if decisions else None,
    )


def compare(group: str, episodes: Sequence[Episode], baseline: Sequence[Episode]) -> Comparison | None:
    """Compare two principals' episodes, learner by learner. None if they met no learner in common."""
    theirs = {(episode.case, episode.seed): episode for episode in baseline}
    met = grouped((e for e in episodes if (e.case, e.seed) in theirs), lambda episode: episode.case)
    cases = [[(e, theirs[e.case, e.seed]) for e in case] for case in met.values()]
    pairs = [pair for case in cases for pair in case]
    if not pairs:
        return None
    regrets = [
        [a.regret - b.regret for a, b in case if a.regret is not None and b.regret is not None] for case in cases
    ]
    return Comparison(
        group=group,
        principal=episodes[0].principal,
        baseline=baseline[0].principal,
        pairs=len(pairs),
        rounds=estimate([a.charged - b.charged for a, b in case] for case in cases),
        taught=estimate([a.taught - b.taught for a, b in case] for case in cases),
        regret=estimate(regrets) if any(regrets) else None,
        wins=sum(a.charged < b.charged for a, b in pairs),
        losses=sum(a.charged > b.charged for a, b in pairs),
        unfinished=sum(not (a.finished and b.finished) for a, b in pairs),
    )


def taught_curve(episodes: Sequence[Episode]) -> Floats:
    """Return the share of all of a case's episodes that is taught after 0, 1, ... rounds, up to the limit."""
    rounds = np.array([e.taught_at for e in episodes if e.taught_at is not None], np.int64)
    return np.bincount(rounds, minlength=episodes[0].max_rounds + 1).cumsum() / len(episodes)


def regret_curve(episodes: Sequence[Episode]) -> Floats | None:
    """Return the mean regret after 0, 1, ... rounds; None for a target. An episode that has ended keeps its last."""
    if not episodes[0].regrets:
        return None
    return np.mean([np.pad(e.regrets, (0, e.max_rounds + 1 - len(e.regrets)), "edge") for e in episodes], axis=0)


def _resampled(sample: Floats, rng: np.random.Generator) -> Floats:
    """Return the means of resamples. Drawing how often each distinct value comes keeps large samples cheap."""
    values, counts = np.unique(sample, return_counts=True)
    parts = [rng.multinomial(len(sample), counts / len(sample), _RESAMPLES // 8) @ values for _ in range(8)]
    return np.concatenate(parts) / len(sample)
