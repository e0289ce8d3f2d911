"""StructOMP's search: forward and backward walks, and the choice among the supports that they pass."""

from typing import Any, NamedTuple

import numpy as np

from sparseface.solvers.kernels import pursuit, supports
from sparseface.solvers.kernels.basis import make_basis
from sparseface.solvers.kernels.screening import Dictionary
from sparseface.solvers.message_passing import looks_random, posterior_mean
from sparseface.solvers.refit import least_squares
from sparseface.solvers.structures import Structure

REACH = 0.75  # share of the measurements; beyond it any support fits, and the residual says little
FIRST_SIZE = 32  # the first walk's; it doubles until it is this much above OVERSHOOT times the best support
OVERSHOOT = 4
SHALLOWEST_CUT = 0.8  # a backward walk keeps at most this share of the features
FIRST_CUT, GOLDEN_STEP = 0.3, 0.618  # golden-ratio depths never repeat, so the search does not fall into a cycle
MOST_CYCLES = 100
# Cycles without progress that end the search. Large problems vary less, so they get what this many products buy.
LEAST_PATIENCE, MOST_PATIENCE, PATIENCE_PRODUCTS = 2, 20, 3e8
EXACT_FIT = 1e-20  # share of the signal's energy in the residual
SIZE_PENALTY = 1e-3  # nats a feature; within limits, it breaks ties towards the smaller support
LEAST_PROGRESS = 1e-6  # nats
CREDIT = 5  # regions first grow as if a component cost this many times less

# Message passing's proposal, and when it wins.
BITS_A_VARIANCE = 6.0  # a feature's evidence, for each noise variance in its squared posterior mean
SMALL_SUPPORT = 0.55  # share of the measurements up to which generalised cross-validation is trusted
CLEAR_LEAD = 0.7  # share of that error which the proposal must stay under
CAUTION = 2  # on the largest supports even the criterion understates the error
CONVINCING = 0.02  # a proposal that misses only this share of the energy ends the search, unless the search is ahead


class Limits(NamedTuple):
    bits: float
    features: int


class Fit(NamedTuple):
    """For a batch, each field gains a first axis."""

    coef: np.ndarray
    support: np.ndarray
    complexity: Any
    rss: Any  # the residual sum of squares


class _Candidate(NamedTuple):
    members: np.ndarray
    complexity: float
    rss: float
    score: float  # in nats; less is better


class _Proposal(NamedTuple):
    """The posterior mean, cut down to a support of the structure."""

    coef: np.ndarray
    support: np.ndarray
    error: float  # the squared error to expect on as many new measurements


def regions(bits: np.ndarray, s: Structure) -> np.ndarray:
    """The mask of the features whose evidence, in float32 ``bits``, pays for their complexity."""
    return supports.regions(s, s._replace(component_cost=s.component_cost / CREDIT), bits)


def forward(atoms: Dictionary, tables: pursuit.Tables, s: Structure, Y: np.ndarray, limits: Limits) -> Fit:
    """The paper's rule, for each row of ``Y``."""
    fits = pursuit.forward(atoms, tables, s, Y, limits.features, limits.bits)
    for k in fits.inexact.nonzero()[0]:
        columns = atoms.exact[:, fits.support[k]]
        fits.coef[k, fits.support[k]] = values = least_squares(columns, Y[k])
        fits.rss[k] = np.square(Y[k] - columns @ values).sum()
    return Fit(fits.coef, fits.support, fits.complexity, fits.rss)


def search(
    atoms: Dictionary, tables: pursuit.Tables, s: Structure, Y: np.ndarray, limits: Limits | None, backward: bool
) -> Fit:
    """The best estimate for each row of ``Y``."""
    proposing, fits = backward and limits is None and s.links.size > 0 and looks_random(atoms), []
    for y in Y:
        proposal = _propose(atoms, s, y) if proposing and y.any() else None
        best = _best_support(atoms, tables, s, y, limits, backward, proposal)
        fits.append(_choose(atoms.exact, s, y, best, proposal))
    return Fit(*map(np.array, zip(*fits, strict=True)))


def _choose(A: np.ndarray, s: Structure, y: np.ndarray, best: _Candidate, proposal: _Proposal | None) -> Fit:
    if proposal is not None and _wins(proposal, best, len(y)):
        members = np.flatnonzero(proposal.support)
        columns, values, complexity = A[:, members], proposal.coef[members], supports.complexity(s, members)
    else:
        members, columns, complexity = best.members, A.take(best.members, axis=1), best.complexity
        values = least_squares(columns, y)
    coef, support, residual = np.zeros(len(s.costs)), np.zeros(len(s.costs), bool), y - columns @ values
    coef[members], support[members] = values, True
    return Fit(coef, support, complexity, residual @ residual)


def _propose(atoms: Dictionary, s: Structure, y: np.ndarray) -> _Proposal:
    mean, error = posterior_mean(atoms, s, y)
    energy = np.square(mean * atoms.norms * atoms.scale)
    support = regions((BITS_A_VARIANCE * energy / (error / len(y))).astype(np.float32), s)
    return _Proposal(mean * support, support, error + energy[~support].sum())


def _cautious_error(candidate: _Candidate, m: int) -> float:
    """The information criterion as a squared error on ``m`` new measurements."""
    return float(CAUTION * np.exp(2 * candidate.score / m))


def _wins(proposal: _Proposal, rival: _Candidate, m: int) -> bool:
    """Least squares on a small support that the proposal confirms stands, unless it is clearly beaten.

    Any other support may owe its small residual to the noise.
    """
    share = len(rival.members) / m
    if share <= SMALL_SUPPORT and proposal.support[rival.members].all():
        return proposal.error < CLEAR_LEAD * rival.rss / (1 - share) ** 2
    return proposal.error < _cautious_error(rival, m)


def _better(
    best: _Candidate, walk: pursuit.Walk, order: np.ndarray, s: Structure, m: int, floor: float, limits: Limits | None
) -> _Candidate:
    """``best``, unless one of the walk's supports beats it. Each of them is a prefix of ``order``."""
    if len(walk.sizes) == 1 and best.score < np.inf:  # its start has been judged
        return best
    sizes, rss = walk.sizes, np.maximum(walk.rss, floor)
    if limits is None:
        address_bits = walk.complexities + (s.branching - 1) * sizes
        # Generalised cross-validation, its penalty doubled as the support was chosen to fit.
        scores = m / 2 * np.log(rss) - 2 * m * np.log1p(-sizes / (m + 1)) + np.log(2) * address_bits
    else:
        allowed = (walk.complexities <= limits.bits + pursuit.BUDGET_SLACK) & (sizes <= limits.features)
        scores = m / 2 * np.log(rss) + np.where(allowed, SIZE_PENALTY * sizes, np.inf)
    at = scores.argmin()
    if not scores[at] < best.score - LEAST_PROGRESS:
        return best
    return _Candidate(order[: sizes[at]].copy(), walk.complexities[at], walk.rss[at], scores[at])


def _best_support(
    atoms: Dictionary,
    tables: pursuit.Tables,
    s: Structure,
    y: np.ndarray,
    limits: Limits | None,
    backward: bool,
    proposal: _Proposal | None,
) -> _Candidate:
    """Overshoot, drop what pays least for itself, and repeat. The first walk is the paper's forward rule."""
    (m, n), energy = atoms.exact.shape, y @ y
    reach, floor = min(n, max(int(REACH * m), 1)), EXACT_FIT * energy + 1e-300
    proposed = 0 if proposal is None else int(proposal.support.sum())
    bits, top = limits or (np.inf, min(FIRST_SIZE + OVERSHOOT * proposed, reach))
    fit = make_basis(m, max(top, reach))
    pursuit.start(fit, y)
    walk = pursuit.grow(atoms, tables, s, fit, top, bits)
    best = _better(_Candidate(fit.members[:0], 0.0, energy, np.inf), walk, fit.members, s, m, floor, limits)
    if limits is not None:
        top = int(max(walk.sizes[-1], min(2 * walk.sizes[-1], reach)))
    patience, idle = min(max(int(PATIENCE_PRODUCTS / (reach * m * n)), LEAST_PATIENCE), MOST_PATIENCE), 0
    for cycle in range(MOST_CYCLES):
        before = best
        while True:
            walk = pursuit.grow(atoms, tables, s, fit, top, np.inf)
            best = _better(best, walk, fit.members, s, m, floor, limits)
            if limits or top == reach or (walk.sizes[-1] and OVERSHOOT * len(best.members) + FIRST_SIZE < top):
                break
            top = min(2 * top, reach)
        if not backward:
            break
        idle, before = idle if best is before else 0, best
        walk = pursuit.prune(s, fit, int(SHALLOWEST_CUT * top * ((FIRST_CUT + GOLDEN_STEP * cycle) % 1)), m)
        order = np.concatenate([fit.members[: walk.sizes[-1]], walk.changed[::-1]])
        best = _better(best, walk, order, s, m, floor, limits)
        idle = idle + 1 if best is before else 0
        if idle >= patience or (best.rss <= floor and idle):
            break
        if proposal is not None and proposal.error < min(_cautious_error(best, m), CONVINCING * energy):
            break
    return best
