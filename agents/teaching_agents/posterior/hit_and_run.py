"""Samples a prior within a polytope, by coordinate hit-and-run in the axes of a Gaussian fit."""

import numpy as np

from teaching_agents.posterior.ep import Gaussian
from teaching_agents.posterior.leads import Cuts
from teaching_gym.checks import Floats
from teaching_gym.compiled import kernel, step

_REACH = 8.0  # deviations of the fit; an unbounded polytope is cut off there


def hit_and_run(
    box: Floats, cuts: Cuts, fit: Gaussian, rng: np.random.Generator, size: int, thin: int = 1
) -> Floats | None:
    """Return (size, K) samples, `thin` sweeps apart; or None if the fit's mean, the start, is not inside.

    `box` is as for `propagate`; its unbounded coordinates are standard normal.
    """
    bounded = np.isfinite(box[:, 0])
    walls = np.vstack([cuts.normals @ fit.root, fit.root[bounded], -fit.root[bounded]])
    slack = np.concatenate(
        [cuts.normals @ fit.mean + cuts.offsets, (fit.mean - box[:, 0])[bounded], (box[:, 1] - fit.mean)[bounded]]
    )
    if not (slack > 0).all():
        return None
    near = slack < _REACH * np.sqrt(np.einsum("ij,ij->i", walls, walls))
    uniform = bool(bounded.all() and (box[:, 2:] == 1).all())
    samples = np.empty((size + 5, len(box)))
    draws = rng.random((len(samples), thin * len(box), 1 if uniform else 2))
    _walk(
        np.ascontiguousarray(walls[near].T),
        slack[near],
        np.ascontiguousarray(fit.root.T),
        fit.mean.copy(),
        box,
        draws,
        np.zeros(len(box)),
        samples,
    )
    return samples[5:]


@step
def _log_prior(box: Floats, point: Floats, axis: Floats, move: float) -> float:
    total = 0.0
    for k in range(point.size):
        z = point[k] + move * axis[k]
        if not np.isfinite(box[k, 0]):
            total -= 0.5 * z * z
        elif box[k, 2] != 1.0 or box[k, 3] != 1.0:
            total += (box[k, 2] - 1.0) * np.log(z - box[k, 0]) + (box[k, 3] - 1.0) * np.log(box[k, 1] - z)
    return total


@kernel
def _walk(
    walls: Floats, slack: Floats, axes: Floats, point: Floats, box: Floats, draws: Floats, position: Floats, out: Floats
) -> None:
    """Move `point` along each of the `axes` in turn. `position` is where it stands on them, in deviations."""
    for i in range(draws.shape[0]):
        for t in range(draws.shape[1]):
            k = t % point.size
            back, forth = 1.0 / (_REACH + position[k]), 1.0 / (_REACH - position[k])
            for j in range(slack.size):
                rate = walls[k, j] / slack[j]
                back, forth = max(back, rate), max(forth, -rate)
            move = (1.0 - 1e-9) * (draws[i, t, 0] * (1.0 / back + 1.0 / forth) - 1.0 / back)
            if draws.shape[2] > 1:  # a Metropolis test brings in a prior that is not flat
                ratio = _log_prior(box, point, axes[k], move) - _log_prior(box, point, axes[k], 0.0)
                if not np.log(draws[i, t, 1]) < ratio:
                    continue
            position[k] += move
            for j in range(slack.size):
                slack[j] += move * walls[k, j]
            for j in range(point.size):
                point[j] += move * axes[k, j]
        for j in range(point.size):
            out[i, j] = point[j]
