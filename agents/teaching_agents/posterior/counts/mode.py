"""The posterior's mode in standard coordinates, by Fisher scoring.

Under uniform priors, with every trait known, it is the estimate of maximum likelihood within the prior's bounds.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from teaching_agents.posterior.counts.likelihood import Likelihood
from teaching_agents.posterior.model import FARTHEST, trait_and_slope
from teaching_gym.checks import Floats

_MOST_STEPS = 300
_SETTLED = 1e-9  # the search ends when a step would gain less than this in the log posterior
_NEARLY_SETTLED = 1e-3  # the same with the traits held; that fit is one of many, and allows for the slope that is left
_STALLED = 1e-7  # the search also ends when steps that fail have become this short, as they do on a kink
_FIRST_DAMPING, _LEAST_DAMPING = 1.0, 1e-6  # Levenberg's; at 1 it is as strong as the prior
_INSIDE = 1e-9  # how far the search keeps from the ends of a bounded prior, in its deviations


@dataclass(frozen=True, eq=False)
class Mode:
    """A point of the search, with the log likelihood, its gradient and its Fisher information there."""

    standard: Floats
    log_likelihood: float
    gradient: Floats
    information: Floats
    found: bool = True  # false if the search ran out of steps


def find_mode(
    likelihood: Likelihood, start: Floats | None = None, *, hold_traits: bool = False, most_steps: int = _MOST_STEPS
) -> Mode:
    """Climb from `start`, or from the prior's centre, by damped steps of Fisher scoring that stay within the prior."""
    box = likelihood.box
    low, high = box[:, 0] + _INSIDE, box[:, 1] - _INSIDE
    low[likelihood.n_linear :], high[likelihood.n_linear :] = -FARTHEST, FARTHEST
    if hold_traits and start is not None:
        low[likelihood.n_linear :] = high[likelihood.n_linear :] = start[likelihood.n_linear :]
    here = _expand(likelihood, np.zeros(likelihood.size) if start is None else np.clip(start, low, high))
    damping = _FIRST_DAMPING
    for _ in range(most_steps):
        log_prior, prior_slopes, prior_curvatures = _log_prior(box, here.standard)
        gradient, curvature = here.gradient + prior_slopes, here.information + np.diag(prior_curvatures)
        step = _bounded_step(curvature, damping, gradient, low - here.standard, high - here.standard)
        hoped = step @ gradient - 0.5 * step @ curvature @ step
        if np.abs(step).max() < _STALLED or 0 <= hoped < (_NEARLY_SETTLED if hold_traits else _SETTLED):
            return here
        there = here.standard + step
        gain = likelihood(likelihood.points(there[None]))[0] + _log_prior(box, there)[0]
        gain -= here.log_likelihood + log_prior
        if gain > 0:
            here = _expand(likelihood, there)
        if not gain > 0.25 * abs(hoped):  # the next step is at most about half as long
            damping = max(4 * damping, float(abs(step @ gradient) / (step @ step)))
        elif gain > 0.75 * hoped:
            damping = max(damping / 10, _LEAST_DAMPING)
    return Mode(here.standard, here.log_likelihood, here.gradient, here.information, found=False)


def _expand(likelihood: Likelihood, standard: Floats) -> Mode:
    tangent, choices = likelihood.tangent(likelihood.points(standard)), likelihood.choices
    paces = np.ones(likelihood.size)
    for column, prior in enumerate(likelihood.model.traits.values(), likelihood.n_linear):
        paces[column] = trait_and_slope(prior, standard[column, None])[1][0]
    slopes = tangent.slopes * paces
    rows = choices.contrasts(slopes, choices.visits * np.exp(tangent.log_probabilities))
    return Mode(standard, float(tangent.log_probabilities @ choices.counts), choices.counts @ slopes, rows.T @ rows)


def _log_prior(box: Floats, standard: Floats) -> tuple[float, Floats, Floats]:
    """Return the log prior, its slopes, and its curvatures (the negated second derivatives)."""
    logs, slopes, curvatures = -0.5 * standard**2, -standard, np.ones(len(standard))
    bounded = np.isfinite(box[:, 0])
    low, high, alpha, beta = box[bounded].T
    above, below = standard[bounded] - low, high - standard[bounded]
    logs[bounded] = (alpha - 1) * np.log(above) + (beta - 1) * np.log(below)
    slopes[bounded] = (alpha - 1) / above - (beta - 1) / below
    curvatures[bounded] = (alpha - 1) / above**2 + (beta - 1) / below**2
    return float(logs.sum()), slopes, curvatures


def _bounded_step(curvature: Floats, damping: float, gradient: Floats, least: Floats, most: Floats) -> Floats:
    """Return a damped Newton step between `least` and `most`. A coordinate that meets its bound is held there."""
    matrix = curvature + np.diag(damping + 1e-12 * curvature.diagonal())
    step = np.zeros(len(gradient))
    free = (least < most) & ~(((least > -_INSIDE) & (gradient < 0)) | ((most < _INSIDE) & (gradient > 0)))
    while free.any():
        pull = gradient[free] - matrix[np.ix_(free, ~free)] @ step[~free]
        step[free] = linalg.cho_solve(linalg.cho_factor(matrix[np.ix_(free, free)], check_finite=False), pull)
        if not (outside := (step < least) | (step > most)).any():
            break
        step, free = np.clip(step, least, most), free & ~outside
    return step
