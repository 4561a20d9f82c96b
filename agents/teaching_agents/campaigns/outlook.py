"""What to expect of any offer: the belief's forecast, held against what was seen."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from teaching_agents.campaigns.misfit import Correction, misfit
from teaching_agents.campaigns.record import Amounts, amounts_of
from teaching_agents.ledger import Ledger, TriedOffer
from teaching_agents.posterior.draws import Forecast
from teaching_agents.posterior.effort import plans_for
from teaching_agents.principals.believer import Believer
from teaching_gym.checks import Floats

LEVEL = 0.9  # the chance that a figure lies in its interval
_OFFERS_COMPARED = 60  # each takes a forecast, so a large problem gets fewer
_NOTABLE = 0.02  # a misfit below this share of the figure is corrected without a word: large logs show any flaw

Interval: TypeAlias = tuple[float, float]


@dataclass(frozen=True)
class Outlook:
    """What to expect of an offer. Each interval holds its figure with a chance of 90%.

    Attributes:
        amounts: the levers that are not zero, by name.
        admissible: whether the offer keeps to the bounds and the budget.
        fits: whether the model explains what was seen. If not, the intervals are wider.
        chance: that it meets the target, or has a higher value than the best offer so far; None for that offer itself.
        value, interval: the principal's value; None for a target.
        gain, gain_interval: that value less the value of paying nothing.
        payments, payments_interval: the discounted payments.
    """

    amounts: Amounts
    cost: float
    admissible: bool
    fits: bool
    chance: float | None
    payments: float
    payments_interval: Interval
    value: float | None = None
    interval: Interval | None = None
    gain: float | None = None
    gain_interval: Interval | None = None


def interval_of(draws: Floats) -> Interval:
    """Return the central interval of (N,) draws. Its ends are where a further draw is expected to fall outside."""
    low, high = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], method="weibull")
    return float(low), float(high)


class Forecaster:
    """Forecasts offers from the rounds in a `ledger` and a `believer`'s reading of them.

    Every offer is tried on the same N draws, so differences between offers are paired.
    """

    def __init__(self, ledger: Ledger, believer: Believer) -> None:
        self.problem, self._ledger, self._believer = ledger.problem, ledger, believer

    def outlook(self, incentive: Floats) -> Outlook:
        """Return what to expect of an (M,) incentive."""
        levers, draws = self.problem.incentives, self.draws(incentive)
        found = Outlook(
            amounts=amounts_of(self.problem, incentive),
            cost=levers.cost(incentive),
            admissible=levers.contains(incentive),
            fits=self.fits,
            chance=self._chance(incentive, draws),
            payments=float(draws.payments.mean()),
            payments_interval=interval_of(draws.payments),
        )
        if draws.value is None:
            return found
        gains = draws.value - self.values(levers.zero())
        return replace(
            found,
            value=float(draws.value.mean()),
            interval=interval_of(draws.value),
            gain=float(gains.mean()),
            gain_interval=interval_of(gains),
        )

    def draws(self, incentive: Floats) -> Forecast:
        """Return N draws of how an offer does. What was seen without noise stands as it was seen."""
        draws, tried = self._believer.forecast(incentive), self._ledger.tried(incentive)
        value, payments = draws.value, draws.payments
        if tried and tried.pooled.exact:
            value = None if value is None else np.full_like(value, tried.pooled.value)
            return replace(draws, value=value, pay=lambda: np.full_like(payments, tried.payments.mean))
        if value is not None and (correct := self._corrections.get("value")):
            value = value + correct(incentive)
        if correct := self._corrections.get("payments"):
            payments = payments + correct(incentive) * self._size(incentive)
            payments = np.maximum(payments, 0.0) if (draws.payments >= 0).all() else payments
        return replace(draws, value=value, pay=lambda: payments)

    def values(self, incentive: Floats) -> Floats:
        """Return the (N,) values of those draws. It is for a value goal."""
        values = self.draws(incentive).value
        assert values is not None
        return values

    @cached_property
    def fits(self) -> bool:
        """Whether the model explains the logs, by the belief's own check and by the figures of the tried offers."""
        flaws = (misfit(gaps.mean(axis=1), errors) / size for gaps, errors, size in self._comparisons.values())
        return self._believer.fits and self._believer.explained and max(flaws, default=0.0) < _NOTABLE

    @cached_property
    def _noisy(self) -> list[TriedOffer]:
        """The offers whose logs the forecasts are held against: the latest, the best and the offer of nothing."""
        offers = [offer for offer in self._ledger.offers if offer.pooled.sampled and not offer.pooled.exact]
        most, best = plans_for(self.problem, _OFFERS_COMPARED, 8, _OFFERS_COMPARED), self._ledger.best
        latest = sorted(offers, key=lambda offer: offer.numbers[-1])[-most:]
        return [offer for offer in offers if offer in latest or offer is best or not offer.incentive.any()]

    def _size(self, incentive: Floats) -> float:
        """Return the most that an offer pays at one step. Errors in the payments grow with it."""
        return float(np.abs(self.problem.rewards.paid(incentive[None])).max())

    @cached_property
    def _comparisons(self) -> dict[str, tuple[Floats, Floats, float]]:
        """For each figure: what was seen less each draw (T, N), the errors of what was seen (T,), and its size."""
        compared = {}
        for figure in ("value", "payments") if self.problem.goal.has_value else ("payments",):
            gaps, errors, sizes = [], [], []
            for offer in self._noisy:
                seen, unit = getattr(offer, figure), 1.0 if figure == "value" else self._size(offer.incentive)
                if unit:
                    gaps.append((seen.mean - getattr(self._believer.forecast(offer.incentive), figure)) / unit)
                    errors.append(seen.error / unit)
                    sizes.append(abs(seen.mean) / unit)
            if any(sizes):
                compared[figure] = np.array(gaps), np.array(errors), max(sizes)
        return compared

    @cached_property
    def _corrections(self) -> dict[str, Correction]:
        corrections = {}
        for figure, (gaps, errors, size) in self._comparisons.items():
            deviation = misfit(gaps.mean(axis=1), errors)
            if not self._believer.fits:
                deviation = max(deviation, _NOTABLE * size)
            if deviation:
                offers = [o.incentive for o in self._noisy if figure == "value" or self._size(o.incentive)]
                corrections[figure] = Correction(self.problem, np.array(offers), gaps, errors, deviation)
        return corrections

    def _chance(self, incentive: Floats, draws: Forecast) -> float | None:
        best = self._ledger.best
        if draws.value is None:
            return self._believer.chance_of(incentive)
        if best is not None and np.array_equal(best.incentive, incentive):
            return None
        bar = self.values(self.problem.incentives.zero() if best is None else best.incentive)
        return draws.chance_above(bar + self.problem.goal.tolerance)
