"""Expectation propagation (Minka, 2001): a Gaussian fitted to a product of one-dimensional factors.

Each factor is replaced by a Gaussian site exp(−τu²/2 + νu) in its own direction u, chosen so that the fit has the mean
and variance that the true factor would give against all other sites (the cavity). Updates are parallel and damped.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack, rq
from scipy.special import betaln, logsumexp

from teaching_agents.posterior.leads import Cuts
from teaching_agents.posterior.normals import gram, is_thin, thin_variances, variances
from teaching_gym.checks import Floats
from teaching_gym.compiled import inline, kernel, step

_DAMPING = 0.5  # of each update; parallel updates overshoot without it
_AT_REST = 4.0  # deviations inside a half-space, beyond which its site is not updated
_REVIEW = 10  # sweeps between two looks at the half-spaces that are at rest
_LEAST_NOISE = 1e-7  # keeps a flat polytope's precision finite
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(16)
_FINE_NODES, _FINE_WEIGHTS = np.polynomial.legendre.leggauss(24)
HALF_LOG_2PI = 0.9189385332046727


@dataclass(frozen=True, eq=False)
class Gaussian:
    """N(`mean`, `root` · `root`ᵀ), with `root` upper triangular."""

    mean: Floats
    root: Floats

    @classmethod
    def of_factor(cls, mean: Floats, factor: Floats) -> "Gaussian":
        """Return N(mean, factor · factorᵀ), for any (K, N) factor with N ≥ K."""
        return cls(mean, rq(factor, mode="economic")[0])

    def project(self, normals: Any) -> tuple[Floats, Floats]:
        """Return the mean and the variance along each row of `normals`."""
        spread = thin_variances(normals, self._covariance) if is_thin(normals) else variances(normals, self.root)
        return normals @ self.mean, spread

    @property
    def variances(self) -> Floats:
        """The variance of each coordinate."""
        return np.einsum("ij,ij->i", self.root, self.root)

    @cached_property
    def _covariance(self) -> Floats:
        """Its upper triangle."""
        return lapack.dlauum(self.root.T, lower=1)[0].T

    def sample(self, rng: np.random.Generator, size: int) -> Floats:
        """Return (size, K) draws."""
        return self.mean + rng.standard_normal((size, len(self.mean))) @ self.root.T

    @property
    def natural(self) -> tuple[Floats, Floats]:
        """The precision, and the precision times the mean."""
        inverse = lapack.dtrtri(self.root)[0]
        return inverse.T @ inverse, inverse.T @ (inverse @ self.mean)

    def log_integral(self, shift: Floats) -> float:
        """Return log ∫ exp(−z · precision · z / 2 + shift · z) dz, where `shift` is the precision times the mean."""
        return float(shift @ self.mean / 2 + np.log(np.sqrt(2 * np.pi) * np.abs(self.root.diagonal())).sum())


def from_precision(precision: Floats, shift: Floats) -> Gaussian:
    """Return the Gaussian with density ∝ exp(−z · precision · z / 2 + shift · z). Only the lower triangle is read."""
    for ridge in (0.0, *np.logspace(-14, 0, 8)):  # rounding can leave a very flat polytope's precision indefinite
        factor, failed = lapack.dpotrf(
            precision + np.diag(ridge * precision.diagonal()) if ridge else precision, lower=1
        )
        if not failed:
            root = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0].T
            return Gaussian(root @ (shift @ root), root)
    raise FloatingPointError("the belief's precision is not finite")


def unit_sites(size: int) -> Floats:
    """Return the sites of a standard normal prior, which are where the fit of any standardised prior starts."""
    return np.column_stack([np.ones(size), np.zeros(size)])


def propagate(
    box: Floats,
    box_sites: Floats,
    cuts: Cuts,
    noise: Floats,
    sites: Floats,
    likelihood: tuple[Floats, Floats] | None = None,
    *,
    sweeps: int = 60,
    tolerance: float = 0.02,
) -> Gaussian:
    """Fit prior × likelihood × Π Φ((normal · z + offset) / noise). The sites, rows of (τ, ν), are updated in place.

    Args:
        box: (K, 4), each coordinate's Beta prior as (low, high, α, β). An unbounded one keeps its site.
        likelihood: a precision and a shift, as for `from_precision`.
        tolerance: the fit is done when no site moves its mean by more than this many deviations.
    """
    noise, used = np.maximum(noise, _LEAST_NOISE), sites[:, 0] > 0
    gaussian, settled = combine(box_sites, cuts.normals[used], sites[used], likelihood), False
    while sweeps > 0:
        means, spread = gaussian.project(cuts.normals)
        near = (means + cuts.offsets < _AT_REST * np.sqrt(spread + noise**2)) | (sites[:, 0] * spread > 1e-3)
        if settled and not (near & ~used).any():
            break
        sites[~near], used = 0.0, near
        normals, offsets, noises, own = cuts.normals[near], cuts.offsets[near], noise[near], sites[near]
        means, spread = means[near], spread[near]
        for left in reversed(range(min(sweeps, _REVIEW))):
            moved = _update_cuts(means, spread, offsets, noises, own)
            moved = max(moved, update_box(gaussian.mean, gaussian.variances, box, box_sites))
            gaussian, settled, sweeps = combine(box_sites, normals, own, likelihood), moved < tolerance, sweeps - 1
            if settled or not left:
                break
            means, spread = gaussian.project(normals)
        sites[near] = own
    return gaussian


def combine(box_sites: Floats, normals: Any, sites: Floats, likelihood: tuple[Floats, Floats] | None) -> Gaussian:
    """Return the product of the coordinates' sites, the sites along `normals`, and a precision with its shift."""
    precision, shift = gram(normals, sites[:, 0]), box_sites[:, 1] + sites[:, 1] @ normals
    precision.flat[:: len(shift) + 1] += box_sites[:, 0]
    if likelihood is not None:
        precision, shift = precision + likelihood[0], shift + likelihood[1]
    return from_precision(precision, shift)


def box_scales(gaussian: Gaussian, box: Floats, sites: Floats) -> float:
    """Return the sum of the logs of the factors that give each coordinate's site the mass of its prior."""
    bounded = np.isfinite(box[:, 0])
    total = (np.log(sites[~bounded, 0]) / 2 - HALF_LOG_2PI).sum()
    means, sd = gaussian.mean[bounded, None], np.sqrt(gaussian.variances[bounded, None])
    (low, high, alpha, beta), (tau, nu) = box[bounded].T[:, :, None], sites[bounded].T[:, :, None]
    centre = np.clip(means, low, high)
    left, right = np.maximum(low, centre - 6 * sd), np.minimum(high, centre + 6 * sd)
    points = (left + right + (right - left) * _FINE_NODES) / 2
    shares = (points - low) / (high - low)
    prior = (alpha - 1) * np.log(shares) + (beta - 1) * np.log1p(-shares) - betaln(alpha, beta) - np.log(high - low)
    marginal = -(((points - means) / sd) ** 2) / 2 - np.log(sd) - HALF_LOG_2PI
    ratio = marginal + prior - points * (nu - tau * points / 2)
    return float(total + logsumexp(ratio + np.log(_FINE_WEIGHTS * (right - left) / 2), axis=1).sum())


@step
def probit(z: float) -> tuple[float, float, float]:
    """Return log Φ(z), its derivative, and minus its second derivative, accurately for any z."""
    if z < -20.0:
        excess = -1.0 / z * (1.0 - 2.0 / z**2 + 10.0 / z**4)
        return -0.5 * z * z - HALF_LOG_2PI - math.log(excess - z), excess - z, (excess - z) * excess
    if z > 8.0:
        return 0.0, 0.0, 0.0
    mass = 0.5 * math.erfc(-z * 0.7071067811865476)
    slope = 0.3989422804014327 * math.exp(-0.5 * z * z) / mass
    return math.log(mass), slope, slope * (slope + z)


@kernel
def cavity(mean: float, variance: float, site: Floats) -> tuple[float, float]:
    """Return the mean and variance of a marginal without its own site."""
    precision = max(1.0 / variance - site[0], 1e-9 / variance)
    return (mean / variance - site[1]) / precision, 1.0 / precision


@inline
def _move(site: Floats, tau: float, nu: float, mean: float, variance: float) -> float:
    """Take a damped step towards (τ, ν); return its effect on the marginal, in deviations."""
    change_tau, change_nu = tau - site[0], nu - site[1]
    if not math.isfinite(change_tau + change_nu):
        return 0.0
    site[0] += _DAMPING * change_tau
    site[1] += _DAMPING * change_nu
    return max(abs(change_nu - change_tau * mean) * math.sqrt(variance), 0.5 * abs(change_tau) * variance)


@kernel
def _update_cuts(means: Floats, variances: Floats, offsets: Floats, noise: Floats, sites: Floats) -> float:
    moved = 0.0
    for i in range(means.size):
        mean, variance = cavity(means[i], variances[i], sites[i])
        total = variance + noise[i] ** 2
        _, slope, curvature = probit((mean + offsets[i]) / math.sqrt(total))
        tau = curvature / max(total - variance * curvature, noise[i] ** 2)
        nu = tau * mean + slope / math.sqrt(total) * (1.0 + tau * variance)
        moved = max(moved, _move(sites[i], tau, nu, means[i], variances[i]))
    return moved


@kernel
def update_box(means: Floats, variances: Floats, box: Floats, sites: Floats) -> float:
    """Update the site of each bounded coordinate from its marginal; return the largest move, in deviations."""
    moved = 0.0
    for k in range(means.size):
        low, high, alpha, beta = box[k, 0], box[k, 1], box[k, 2], box[k, 3]
        if not math.isfinite(low):
            continue
        mean, variance = cavity(means[k], variances[k], sites[k])
        # Integrate over the part of the support where both the cavity and the prior (mean 0, deviation 1) have mass.
        centre = min(max(mean, low), high)
        reach = min(4.5 * math.sqrt(variance), 12.0 * variance / (abs(mean - centre) + 1e-300))
        reach = min(reach, abs(centre) + 5.0)
        left, right = max(low, centre - reach, min(-5.0, centre)), min(high, centre + reach, max(5.0, centre))
        mass, first, second = 0.0, 0.0, 0.0
        for j in range(_NODES.size):
            away = 0.5 * (left + right + (right - left) * _NODES[j]) - centre
            log_density = -away * (0.5 * away + centre - mean) / variance
            if alpha != 1.0 or beta != 1.0:
                middle = 0.5 * (left + right)
                log_density += (alpha - 1.0) * math.log((centre + away - low) / (middle - low))
                log_density += (beta - 1.0) * math.log((high - centre - away) / (high - middle))
            weight = _NODE_WEIGHTS[j] * math.exp(log_density)
            mass, first, second = mass + weight, first + weight * away, second + weight * away * away
        tilted = max(second / mass - (first / mass) ** 2, _LEAST_NOISE**2)
        tau = max(1.0 / tilted - 1.0 / variance, 1e-3)
        nu = (centre + first / mass) * (tau + 1.0 / variance) - mean / variance
        moved = max(moved, _move(sites[k], tau, nu, means[k], variances[k]))
    return moved
