"""The one Metropolis-Hastings loop behind `mh`, `gibbs` and `policy-walk`.

Each step redraws so many latent rewards from the current weights, proposes weights from their conjugate posterior
given those rewards and all else from its prior, and accepts with probability min(1, L_new / L_old). With no latent
rewards the proposal is the prior. Either way the priors cancel from the ratio.
"""

from typing import NamedTuple

import numpy as np

from teaching_agents.posterior.counts.fast_softmax import SoftmaxLikelihood, Tables, eta_at, log_softmax
from teaching_agents.posterior.counts.likelihood import Likelihood
from teaching_gym.checks import Floats, Ints
from teaching_gym.compiled import kernel, step
from teaching_gym.mdp.chains import sweep
from teaching_gym.mdp.planning import plan

THIN = 10  # steps to a kept draw
BURN_IN = 2000  # steps
_BLOCK = 2_000_000  # pairs and transitions that one compiled call plans for; Ctrl-C is heard between calls


class Proposal(NamedTuple):
    """For each weight: its row of `Model.box`, with the true Beta shapes, and its number of latent rewards."""

    box: Floats
    trials: Ints


class ProposalChains:
    """Chains that start from the prior, or at the (K,) weights `start`.

    Args:
        trials: (K,), how many latent rewards each weight has; by default none.
        softmax: if false, L is exp(η Σ Q*(s, a)) over the steps, without the softmax's denominator.
    """

    draws_are_dear = False

    def __init__(
        self,
        likelihood: Likelihood,
        chains: int,
        rng: np.random.Generator,
        *,
        trials: Ints | None = None,
        softmax: bool = True,
        start: Floats | None = None,
    ) -> None:
        model = likelihood.model
        self._likelihood, self._rng, self._softmax = likelihood, rng, softmax
        box = np.column_stack([model.low, model.high, model.prior.shapes])
        self._proposal = Proposal(box, np.zeros(model.n_weights, np.int64) if trials is None else trials)
        self._points = likelihood.points(likelihood.sample_prior(rng, chains))
        if start is not None:
            self._points[:, : model.n_weights] = model.standard(start)
        self._scores = np.full(chains, np.nan)  # of the points; NaN until the first step
        self._accepted = self._steps = 0

    @property
    def acceptance(self) -> float:
        """The share of proposals that were accepted since the warm-up."""
        return self._accepted / self._steps

    def warm_up(self, steps: int = BURN_IN) -> None:
        """Take steps whose draws are thrown away."""
        self.draw(1, thin=steps)
        self._accepted = self._steps = 0

    def draw(self, size: int, thin: int = THIN) -> Floats:
        """Return the next (chain, size, L + T) points."""
        likelihood, mdp, chains = self._likelihood, self._likelihood.model.mdp, len(self._points)
        work = chains * (len(likelihood.paid) * (mdp.n_pairs + mdp.matrix.nnz) + likelihood.size)
        block, kept = max(_BLOCK // work, 1), []
        for first in range(0, size * thin, block):
            path = self._fresh(min(block, size * thin - first))
            self._accepted += self._walk(path)
            self._steps += chains * path.shape[1]
            kept.append(path[:, (-first - 1) % thin :: thin].copy())
        return np.concatenate(kept, axis=1)

    def _fresh(self, steps: int) -> Floats:
        """Return (chain, steps, L + T) points in which all but the weights are drawn from the prior."""
        likelihood, count = self._likelihood, self._likelihood.model.n_weights
        standard = np.zeros((len(self._points), steps, likelihood.size))
        standard[..., count:] = self._rng.standard_normal(standard[..., count:].shape)
        return likelihood.points(standard)

    def _walk(self, path: Floats) -> int:
        """Take a step for each fresh point of `path`, and overwrite it with the chain's. Return the acceptances."""
        likelihood, points, scores, rng = self._likelihood, self._points, self._scores, self._rng
        if isinstance(likelihood, SoftmaxLikelihood):
            return _walk(
                likelihood.tables, likelihood.largest_eta, self._softmax, self._proposal, rng, points, scores, path
            )
        accepted = 0
        if np.isnan(scores).any():
            scores[:] = likelihood(points)
        for proposals in path.swapaxes(0, 1):
            for point, proposal in zip(points, proposals, strict=True):
                _propose(self._proposal, rng, point, proposal)
            new = likelihood(proposals)
            moves = new >= scores + np.log(rng.random(len(points)))
            points[moves], scores[moves], accepted = proposals[moves], new[moves], accepted + int(moves.sum())
            proposals[:] = points
        return accepted


@kernel
def _propose(proposal: Proposal, rng: np.random.Generator, point: Floats, out: Floats) -> None:
    """Write into `out` the standard coordinates of weights that are proposed from `point`."""
    for k in range(proposal.trials.size):
        n, low, high = proposal.trials[k], proposal.box[k, 0], proposal.box[k, 1]
        alpha, beta = proposal.box[k, 2], proposal.box[k, 3]
        if np.isinf(low):
            total = n * point[k] + np.sqrt(n) * rng.standard_normal()
            out[k] = total / (n + 1) + rng.standard_normal() / np.sqrt(n + 1)
        elif n == 0 and alpha == 1.0 and beta == 1.0:
            out[k] = low + (high - low) * rng.random()
        else:
            ones = rng.binomial(n, min(max((point[k] - low) / (high - low), 0.0), 1.0))
            out[k] = low + (high - low) * rng.beta(alpha + ones, beta + n - ones)


@step
def _score(
    tables: Tables, softmax: bool, point: Floats, eta: float, needed: float, work: Floats, policy: Ints
) -> float:
    """Return log L, or some number below `needed` as soon as it is sure to end below that."""
    reward, q, slope, values = work[0], work[1], work[2], np.zeros(policy.size)
    table, doubts = q.reshape(-1, tables.actions), np.empty(1, np.bool_)
    policy[0], score = -1, 0.0  # the last proposal's policy is a worse start than the planner's own guess
    for group in range(tables.known.shape[0] - 1, -1, -1):
        sweep(tables.features, tables.known[group], point, reward)
        plan(tables.rows, tables.barrier, tables.discount, reward, policy, values, table, doubts, tables.large)
        if softmax:
            score += log_softmax(q, eta, tables.counts[group], tables.actions, slope)
            if score < needed:  # no later term is positive
                break
        else:
            for pair in range(slope.size):
                if tables.counts[group, pair] > 0.0:
                    score += eta * tables.counts[group, pair] * q[pair]
    return score


@kernel
def _walk(
    tables: Tables,
    largest_eta: float,
    softmax: bool,
    proposal: Proposal,
    rng: np.random.Generator,
    points: Floats,
    scores: Floats,
    path: Floats,
) -> int:
    """`ProposalChains._walk` for a plain softmax learner."""
    pairs, accepted = tables.barrier.size, 0
    work, policy = np.empty((3, pairs)), np.zeros(pairs // tables.actions, np.int64)
    for chain in range(scores.size):
        point = points[chain]
        for taken in range(-1 if np.isnan(scores[chain]) else 0, path.shape[1]):  # step −1 scores the start
            new, needed = point, -np.inf
            if taken >= 0:
                new, needed = path[chain, taken], scores[chain] + np.log(rng.random())
                _propose(proposal, rng, point, new)
            eta = eta_at(new, proposal.trials.size, largest_eta)
            score = _score(tables, softmax, new, eta, needed, work, policy)
            source, target = point, new
            if score >= needed:
                source, target, scores[chain], accepted = new, point, score, accepted + (taken >= 0)
            for k in range(point.size):
                target[k] = source[k]
    return accepted
