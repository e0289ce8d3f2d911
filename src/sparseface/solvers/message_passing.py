"""The posterior mean of a structured signal, under a prior that is learned from its measurements.

Each feature is Gaussian with one of a few variances, its level, and linked features tend to have related levels.
Approximate message passing turns the measurements into a noisy copy of the signal. Belief propagation along the links
infers the levels from that copy, and expectation-maximisation updates the prior.
"""

from typing import NamedTuple

import numpy as np

from sparseface.solvers.kernels.screening import Dictionary
from sparseface.solvers.structures import Structure

LEVELS = 8
COHERENCE_SLACK = 0.1  # share by which the columns' correlations may differ from those of random ones

# The prior at the start.
LEVEL_RATIO = 6.0  # of each variance to the one below,
QUIETEST = 1e-3  # except for the lowest, which is this share of the second
ACTIVE = 0.3  # features above the lowest level, for each measurement
STICKINESS = 0.9  # the chance that a link copies its level

LEVEL_COUNT, PAIR_COUNT = 0.1, 0.003  # added to the counts, so that every level and pair of levels stays possible
LEAST_LOG_ODDS = -69  # of a level against a feature's likeliest one, for the same reason
STEP = 0.8  # share of an update that is taken; whole steps oscillate on small problems
MOST_ITERATIONS = 60
PATIENCE, PROGRESS = 20, 0.97  # it stops after so many iterations that did not cut the error to this share
# Errors, over the signal's energy.
DIVERGED = 10
RESOLUTION = 1e-10  # of products in float32


class Posterior(NamedTuple):
    mean: np.ndarray
    error: float  # the squared error to expect on as many new measurements


class _Denoised(NamedTuple):
    mean: np.ndarray
    freedom: float  # the sum of each mean's derivative by its own noisy value


class _Prior:
    """A Markov random field over the levels, for a signal of unit energy. Arrays have one row a level."""

    def __init__(self, s: Structure, m: int) -> None:
        n, levels = len(s.costs), np.arange(LEVELS)[:, None]
        shares = np.r_[1, np.full(LEVELS - 1, ACTIVE * min(m / n, 1) / (LEVELS - 1))]
        variances = np.r_[QUIETEST, LEVEL_RATIO ** np.arange(LEVELS - 1)]
        self.shares = shares / shares.sum()
        self.variances = variances / (n * self.shares @ variances)
        self.pairs = STICKINESS * np.diag(self.shares) + (1 - STICKINESS) * np.outer(self.shares, self.shares)
        self.cost_odds = np.log(2) * (np.median(s.costs) - s.costs) * (levels > 0)
        self.links, self.directed, self.recipients = s.links, s.directed, (n * levels + s.links.ravel()).ravel()
        self.messages = np.ones((LEVELS, *s.links.shape))  # to each end of each link
        self.from_neighbours: np.ndarray = np.zeros((LEVELS, n))  # the weighted logarithms of the messages
        # Round a loop, evidence would count again and again. So a link counts as often as it is in a spanning tree.
        self.link_weight = min(1, n / s.links.shape[1])

    def denoise(self, noisy: np.ndarray, noise: float) -> _Denoised:
        """Estimate the signal from a copy with Gaussian ``noise`` of this variance, and learn from that copy."""
        squares, spreads = noisy**2, self.variances + noise
        evidence = np.log(self.shares / np.sqrt(spreads))[:, None] + self.cost_odds - np.outer(0.5 / spreads, squares)
        self._propagate(evidence)
        beliefs, gains = _chances(evidence + self.from_neighbours), self.variances / spreads
        gain, counts = gains @ beliefs, beliefs.sum(axis=1)
        self.shares = (counts + LEVEL_COUNT) / (counts + LEVEL_COUNT).sum()
        self.variances = gains**2 * (beliefs @ squares) / counts + gains * noise
        return _Denoised(gain * noisy, gain.sum() + squares @ (gains**2 @ beliefs - gain**2) / noise)

    def _propagate(self, evidence: np.ndarray) -> None:
        """Send a message each way along every link, and count the pairs of levels that the links join."""
        coupling = self.pairs / np.outer(self.pairs.sum(axis=1), self.pairs.sum(axis=0))
        without_link = _chances(evidence + self.from_neighbours).take(self.links, axis=1) / self.messages
        first, second = without_link[:, 0], without_link[:, 1]
        self.messages[:, 0], self.messages[:, 1] = coupling @ second, coupling.T @ first
        pairs = coupling * ((first / (first * self.messages[:, 0]).sum(axis=0)) @ second.T) + PAIR_COUNT
        pairs = pairs if self.directed else pairs + pairs.T
        self.pairs = pairs / pairs.sum()
        self.messages /= self.messages.sum(axis=0)
        sums = np.bincount(self.recipients, np.log(self.messages).ravel(), evidence.size)
        self.from_neighbours = self.link_weight * sums.reshape(evidence.shape)


def _chances(log_odds: np.ndarray) -> np.ndarray:
    odds = np.exp(np.maximum(log_odds - log_odds.max(axis=0), LEAST_LOG_ODDS))
    return odds / odds.sum(axis=0)


def looks_random(atoms: Dictionary) -> bool:
    """Whether the columns' mean squared correlation is the ``1 / m`` of independent entries.

    Message passing rests on that. It diverges on correlated columns, and understates its error on orthogonal rows.
    """
    A = atoms.rough[:, : len(atoms.norms)] / atoms.norms
    m, gram = len(A), A @ A.T if len(A) < A.shape[1] else A.T @ A
    count = float(gram.trace())  # of the columns that are not zero
    return bool(abs(m * (np.vdot(gram, gram) - count) - count * (count - 1)) < COHERENCE_SLACK * count * (count - 1))


def posterior_mean(atoms: Dictionary, s: Structure, y: np.ndarray) -> Posterior:
    """The iterate that promises to predict best. ``y`` must not be zero, and ``s`` must have links."""
    (m, n), length = atoms.exact.shape, float(np.linalg.norm(y))
    A, target, prior = atoms.rough[:, :n], y / length, _Prior(s, m)
    x, residual, error = np.zeros(n), target, 1.0
    best, milestone, idle = Posterior(x, error), error, 0
    for _ in range(MOST_ITERATIONS):
        denoised = prior.denoise(x + residual.astype(np.float32) @ A / atoms.norms, error / m)
        # Onsager's term undoes each measurement's pull on the fit, so the residual is as if it had been left out.
        left_out = target - A @ (denoised.mean / atoms.norms).astype(np.float32) + denoised.freedom / m * residual
        x, residual = x + STEP * (denoised.mean - x), residual + STEP * (left_out - residual)
        error = residual @ residual
        if error < best.error:
            best = Posterior(x, error)
        milestone, idle = (error, 0) if error < PROGRESS * milestone else (milestone, idle + 1)
        if idle >= PATIENCE or not RESOLUTION < error < DIVERGED:
            break
    return Posterior(best.mean * length / atoms.scale / atoms.norms, max(best.error, RESOLUTION) * length**2)
