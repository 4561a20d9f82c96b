"""The one model of all that is hidden: K weights, and then the learner's T hidden traits.

Every fit works in standard coordinates z, which the prior makes independent, each with mean 0 and variance 1. The
weights are linear in theirs, and a bounded prior confines them to a box. A trait's coordinate is a standard normal
number, carried through the quantiles of the trait's prior, so no fit can take a trait out of its range.
"""

import copy
import weakref
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from teaching_agents.posterior.greediness import TYPICAL_LOG_ODDS, LogNormalPrior, read_eta_prior
from teaching_gym import MDP, Optimal, Problem, UniformPrior
from teaching_gym.checks import Floats, number
from teaching_gym.learners import Learner
from teaching_gym.priors import Prior
from teaching_gym.rewards import RewardModel, Term
from teaching_gym.solvers.shape import MAX_ENTRIES, MAX_ROWS

MAX_WEIGHTS = 3000
MAX_SLOPES = 40_000_000  # state-action pairs times weights
MAX_PAIRS = 2_000_000  # available or not; the limits of solving hold too
FARTHEST = 7.0  # a trait's coordinate is cut off here: further out, a quantile rounds to an end of its range
_NUDGES = np.array([[-1e-4], [0.0], [1e-4]])  # for a central difference


class Model:
    """What is hidden about a problem's learner, with its prior.

    Args:
        world: a problem, or a bare MDP, which gets a weight in [0, 1] and a lever for each state and action.
        prior: of the weights, in place of the problem's.
        eta, eta_prior: read the learner as a noisy one with this η, or with this prior of η.

    Attributes:
        stated: the problem's learner, or an optimal one if it states none.
        learner: the one that is fitted; at first the same.
        traits: the prior of each hidden trait, by name and in order.
        n_weights, size: K, and K + T.
        mean, sd: of the weights' prior, (K,).
        is_open: (K,), false for a weight that the prior gives exactly.
        root: (K, K), such that weights = mean + root · z; None if the weights are independent, and it is diag(sd).
        low, high: (K,), the prior's support in standard coordinates; ±∞ for a weight that is normal or known.
        box: (K + T, 4), each coordinate's support and Beta shapes. A shape below 1, which no Gaussian fits, is 1 here.

    >>> from teaching_agents.posterior.model import Model
    >>> model = Model(tg.load("child-walk").problem).noisy
    >>> list(model.traits), model.size - model.n_weights
    (['eta'], 1)
    """

    def __init__(
        self, world: MDP | Problem, *, prior: Prior | None = None, eta: float | None = None, eta_prior: Any = None
    ) -> None:
        if not isinstance(prior, Prior | None):
            raise ValueError(f"prior must be a tg.UniformPrior, tg.NormalPrior or tg.BetaPrior, not {prior!r}")
        if eta is not None and eta_prior is not None:
            raise ValueError("give eta or eta_prior, not both")
        self.world = world
        self.stated: Learner = Optimal()
        if isinstance(world, Problem):
            self.mdp, self.rewards, self.stated = world.mdp, world.rewards, world.learner or self.stated
            prior = prior or world.require_prior("reasoning about hidden weights")
        else:
            weights, levers = (Term(world, "state-action", None, kind, "mdp") for kind in ("weight", "lever"))
            self.mdp, self.rewards = world, RewardModel(world, np.zeros(world.shape), weights, levers)
        self.learner = learner = self.stated
        self.eta_is_given = eta is not None or eta_prior is not None
        if self.eta_is_given:
            given = read_eta_prior(eta_prior) if eta is None else number(eta, "eta", least=0, strict=True)
            self.learner = learner.replace(eta=given) if learner.has_likelihood else learner.softened(given)

        self._take_prior(prior or UniformPrior(0.0, 1.0))

    def _take_prior(self, prior: Prior) -> None:
        self.names = self.rewards.features.names
        self.prior = prior.over(self.names)
        self.n_weights = len(self.names)
        self.mean, self.sd = self.prior.moments
        self.is_open = self.sd > 0
        self.root = self.prior.root if self.prior.is_correlated else None
        self.low, self.high = (
            np.divide(bound - self.mean, self.sd, out=np.full(self.n_weights, side), where=self.is_open)
            for bound, side in zip(self.prior.support, (-np.inf, np.inf), strict=True)
        )

    @property
    def traits(self) -> dict[str, Prior]:
        return dict(self.learner.hidden)

    @property
    def size(self) -> int:
        return self.n_weights + len(self.learner.hidden)

    @property
    def box(self) -> Floats:
        weights = np.column_stack([self.low, self.high, np.maximum(self.prior.shapes, 1.0)])
        return np.vstack([weights, np.tile([-np.inf, np.inf, 1.0, 1.0], (len(self.traits), 1))])

    @property
    def eta(self) -> float | None:
        """The learner's η, if it has one and that is known."""
        known = None if "eta" in self.traits else self.learner.trait("eta")
        return None if known is None else float(known)

    @property
    def drifts(self) -> bool:
        """Whether the weights may change from round to round."""
        return bool(self.learner.trait("drift"))

    @cached_property
    def noisy(self) -> "Model":
        """The model under which counts are read: this one, or a softmax learner with the same traits and a hidden η."""
        return self if self.learner.has_likelihood else self.with_hidden_eta(TYPICAL_LOG_ODDS)

    def with_hidden_eta(self, log_odds: float) -> "Model":
        """Return the model of the nearest noisy learner, to whom a `reward_spread` is worth about these log-odds."""
        return self.with_learner(self.learner.softened(LogNormalPrior(log_odds / self.reward_spread)))

    def with_learner(self, learner: Learner) -> "Model":
        """Return the model of another learner with the same weights."""
        other = copy.copy(self)
        other.learner = learner
        other.__dict__.pop("noisy", None)
        return other

    def without_known(self) -> "Model":
        """Return the model of the open weights alone, for an independent prior. The others join the base reward."""
        hidden, rewards = np.flatnonzero(self.is_open), self.rewards
        features = Term(self.mdp, rewards.features.matrix[:, hidden], None, "weight", "features")
        base = rewards.table(np.where(self.is_open, 0.0, self.mean))
        other = copy.copy(self)
        for name in ("noisy", "features", "own", "_unit"):  # the other cached properties do not change
            other.__dict__.pop(name, None)
        other.world, other.rewards = self.mdp, RewardModel(self.mdp, base, features, rewards.payments)
        other._take_prior(type(self.prior)(**{name: value[hidden] for name, value in self.prior.parameters.items()}))
        return other

    @cached_property
    def features(self) -> sparse.csr_array:
        """The reward per unit of each weight's standard coordinate, sparse (S·A, K)."""
        scale = sparse.diags_array(self.sd) if self.root is None else sparse.csr_array(self.root)
        return sparse.csr_array(self.rewards.features.matrix @ scale)

    @cached_property
    def typical_reward(self) -> Floats:
        """The (S, A) reward at the prior's mean, where every standard coordinate is 0."""
        return self.rewards.table(self.mean)

    @cached_property
    def own(self) -> Floats:
        """`typical_reward` and then `features`, dense (S·A, 1 + K)."""
        return np.column_stack([self.typical_reward.ravel(), self.features.toarray()])

    @cached_property
    def reward_spread(self) -> float:
        """The prior deviation of a typical pair's reward. If all weights are known, the spread among the pairs."""
        available = self.mdp.available.ravel()
        hidden = np.sqrt(self.features.power(2).sum(axis=1))[available]
        return float(hidden.mean() or self.typical_reward.ravel()[available].std() or 1.0)

    @property
    def fits_in_memory(self) -> bool:
        """Whether dense matrices over the weights, and tables of many sampled learners, are affordable."""
        return self._excess is None

    def require_small(self, purpose: str) -> None:
        """Refuse a model that is too large for a `purpose` that needs those."""
        if self._excess is not None:
            raise ValueError(f"too large for {purpose}: {self._excess}")

    @cached_property
    def _excess(self) -> str | None:
        """The first limit that the model passes, in words."""
        mdp = self.mdp
        for size, most, what, advice in (
            (self.n_weights, MAX_WEIGHTS, "hidden weights", "use features"),
            (self.n_weights * mdp.n_pairs, MAX_SLOPES, "weights times state-action pairs", "use features"),
            (mdp.n_pairs, MAX_PAIRS, "state-action pairs", "use a smaller MDP"),
            (np.count_nonzero(mdp.available), MAX_ROWS, "available state-action pairs", "use a smaller MDP"),
            (mdp.matrix.nnz, MAX_ENTRIES, "transitions", "use a smaller MDP"),
        ):
            if size > most:
                return f"{size:,} {what}, and the limit is {most:,}; {advice}"
        return None

    def weights(self, standard: Floats) -> Floats:
        """Return the (..., K) weights at (..., K or more) standard coordinates."""
        own = standard[..., : self.n_weights]
        return self.mean + (self.sd * own if self.root is None else own @ self.root.T)

    def standard(self, weights: Floats) -> Floats:
        """Return the (..., K) standard coordinates of (..., K) weights."""
        scaled = (weights - self.mean) / self._unit
        return scaled if self.root is None else scaled @ self._inverse_root.T

    def in_weights(self, normals: Floats, offsets: Floats) -> tuple[Floats, Floats]:
        """Return the functions `normals` · z + `offsets`, (n, K) and (n,), as functions of the weights themselves."""
        normals = (normals if self.root is None else normals @ self._inverse_root) / self._unit
        return normals, offsets - normals @ self.mean

    def holds(self, standard: Floats) -> bool:
        """Whether a point is within the prior's support."""
        own = standard[: self.n_weights]
        return bool(((self.low <= own) & (own <= self.high)).all())

    def trait_values(self, standard: Floats) -> dict[str, Floats]:
        """Return each hidden trait's (...,) values at (..., K + T) standard coordinates."""
        own = np.clip(standard[..., self.n_weights : self.size], -FARTHEST, FARTHEST)
        values = {name: prior.from_normal(own[..., index]) for index, (name, prior) in enumerate(self.traits.items())}
        return {name: np.asarray(self.learner.trait(name, values)) for name in values}  # within the trait's own range

    def sample(self, rng: np.random.Generator, size: int) -> Floats:
        """Return (size, K + T) standard coordinates from the prior."""
        standard = rng.standard_normal((size, self.size))
        if (bounded := np.flatnonzero(np.isfinite(self.low))).size:
            standard[:, bounded] = self.standard(self.prior.sample(rng, size))[:, bounded]
        return standard

    def paid(self, incentives: Floats) -> Floats:
        """Return the (G, S, A) rewards that (G, M) incentives add."""
        return self.rewards.payments.add(np.zeros((1, *self.mdp.shape)), incentives)

    def log_probabilities(self, standard: Floats, incentive: Floats) -> Floats:
        """Return the (N, S, A) log-probabilities of the learners at (N, K + T) coordinates, under one incentive."""
        own = self.rewards.tables(self.weights(standard))
        return self.learner.log_probabilities(self.mdp, own, self.paid(incentive[None]), self.trait_values(standard))

    @cached_property
    def _unit(self) -> Floats:
        return np.where(self.is_open, self.sd, 1.0)

    @cached_property
    def _inverse_root(self) -> Floats:
        """The inverse of the correlation's root, where it has one: weights may be tied to each other."""
        return np.asarray(np.linalg.pinv(self.prior.root / self._unit[:, None], rcond=1e-7), np.float64)


def trait_and_slope(prior: Prior, standard: Floats) -> tuple[Floats, Floats]:
    """Return a trait's values at (N,) standard coordinates, and their slopes."""
    below, values, above = prior.from_normal(np.clip(standard, -FARTHEST, FARTHEST) + _NUDGES)
    return values, np.where(np.abs(standard) <= FARTHEST, (above - below) / np.ptp(_NUDGES), 0.0)


_MODELS: weakref.WeakKeyDictionary[Problem, Model] = weakref.WeakKeyDictionary()


def model_of(problem: Problem) -> Model:
    """Return the problem's model, which is built once."""
    if problem not in _MODELS:
        _MODELS[problem] = Model(problem)
    return _MODELS[problem]
