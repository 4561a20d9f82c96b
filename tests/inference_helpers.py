"""Small inference problems, and their posterior by plain NumPy, which shares no code with the samplers."""

import itertools

import numpy as np
from scipy import special, stats

import teaching_gym as tg
from teaching_agents.reproduce.elicitation import Demonstration, Setting

TRANSITIONS = np.array(
    [
        [[0.7, 0.3, 0.0], [0.1, 0.1, 0.8]],
        [[0.9, 0.1, 0.0], [0.0, 0.5, 0.5]],
        [[0.2, 0.8, 0.0], [0.3, 0.0, 0.7]],
    ]
)
DISCOUNT = 0.8
FEATURES = np.array([[[1.0, 0.0], [0.0, 0.3]], [[0.0, 1.0], [0.2, 1.0]], [[-0.5, 0.0], [0.0, 0.0]]])
BASE = np.array([[0.0, 0.2], [0.1, 0.0], [0.4, 0.5]])
OFFERS = np.array([[0.0, 0.0, 0.0], [0.0, 0.1, 0.8]])
COUNTS = np.array([[[9, 3], [5, 4], [6, 1]], [[2, 7], [1, 6], [3, 4]]], float)


def tiny_problem(prior, **changes):
    mdp = tg.MDP(TRANSITIONS, DISCOUNT)
    arguments = {"goal": tg.TargetPolicy([0, 0, 0]), "budget": 1.0, "features": FEATURES, "base_reward": BASE}
    return tg.Problem(mdp, prior=prior, **arguments | changes)


def q_values(rewards):
    """Q* of (..., S, A) rewards in the tiny MDP, as the best over every policy."""
    states = np.arange(3)
    values = [
        rewards[..., states, policy] @ np.linalg.inv(np.eye(3) - DISCOUNT * TRANSITIONS[states, policy]).T
        for policy in itertools.product(range(2), repeat=3)
    ]
    return rewards + DISCOUNT * np.einsum("sat,...t->...sa", TRANSITIONS, np.max(values, axis=0))


def quadrature(margins, eta=None, counts=COUNTS, softmax=True, points=70):
    """The posterior mean and deviation of the two weights and of η, by the midpoint rule."""
    edges = [np.linspace(*margin.ppf([1e-6, 1 - 1e-6]), points + 1) for margin in margins]
    weights = np.stack(np.meshgrid(*((edge[1:] + edge[:-1]) / 2 for edge in edges)), axis=-1).reshape(-1, 2)
    cells = np.prod(np.meshgrid(*(np.diff(m.cdf(edge)) for m, edge in zip(margins, edges, strict=True))), axis=0)
    etas = np.arange(0.05, 12, 0.1) if eta is None else np.array([eta])
    log_posterior = stats.expon.logpdf(etas - etas[0])[:, None] + np.log(cells.ravel())
    for offer, seen in zip(OFFERS, counts, strict=True):
        odds = etas[:, None, None, None] * q_values(BASE + offer[:, None] + np.einsum("sak,nk->nsa", FEATURES, weights))
        log_posterior += (seen * (odds - softmax * np.logaddexp(odds[..., :1], odds[..., 1:]))).sum(axis=(2, 3))
    mass = special.softmax(log_posterior)
    values = np.array(np.broadcast_arrays(weights[:, 0], weights[:, 1], etas[:, None]))
    mean = (mass * values).sum(axis=(1, 2))
    return mean, np.sqrt((mass * (values - mean[:, None, None]) ** 2).sum(axis=(1, 2)))


def demonstration(run=0, **setting):
    return Demonstration.draw(Setting(**setting), 0, run)
