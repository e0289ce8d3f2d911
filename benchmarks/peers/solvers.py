"""Other solvers, each in its fastest set-up that the judge accepts. Seconds are for the whole batch."""

import warnings
from functools import partial
from importlib.metadata import version

import adelie
import numpy as np
import spams
from judge import accurate, serve, timed
from scipy import sparse
from sklearn.linear_model import lars_path, orthogonal_mp_gram

F = np.asfortranarray


def with_adelie(p):
    """Building the matrix is not timed."""
    A, (K, _), n = p["A"], p["samples"].shape, p["A"].shape[1]
    size, targets = p.get("size", K), p["Y"][p["samples"].ravel()].T.copy()
    if p["kind"] == "jobs":
        X = sparse.block_diag([A[rows] for rows in p["samples"]], format="csc")[
            :, np.arange(K * n).reshape(K, n).T.ravel()
        ]
        X.sort_indices()
    matrix, X = (adelie.matrix.sparse(X), X) if p["kind"] == "jobs" else (adelie.matrix.dense(F(A)), A)
    peaks, starts = (
        [np.linalg.norm((X.T @ y).reshape(-1, size), axis=1).max() for y in targets],
        np.arange(0, K * n, size),
    )

    def solve(steps, tol):
        options = {"intercept": False, "early_exit": False, "progress_bar": False, "tol": tol, "max_iters": 10**6}
        states = [
            adelie.grpnet(
                matrix, adelie.glm.gaussian(y), groups=starts, penalty=np.ones(len(starts)),
                lmda_path=np.geomspace(peak, lam, steps) / len(y), **options,
            )
            for y, peak, lam in zip(targets, peaks, p["lam"], strict=True)
        ]  # fmt: skip
        return np.stack([state.betas[-1].toarray().reshape(n, K) for state in states], axis=-1)

    times = []
    for steps in 3, 10:
        tol = next((tol for tol in 10.0 ** -np.arange(5, 13) if accurate(p, solve(steps, tol))), None)
        times += [timed(partial(solve, steps, tol))[0]] if tol else []
    return min(times, default=None)


def with_admm(p):
    """The paper's ADMM, with Woodbury where views are wide. It is told its best rho and when to stop."""
    views, targets = p["A"][p["samples"]], p["Y"][p["samples"]]
    (K, L, n), flipped = views.shape, views.transpose(0, 2, 1).copy()

    def solve(rho, steps, done=None):
        inverse = np.linalg.inv(rho * np.eye(L) + views @ flipped if n > 2 * L else rho * np.eye(n) + flipped @ views)
        short, products = inverse @ views if n > 2 * L else None, flipped @ targets
        Z, U = np.zeros((2, K, n, targets.shape[2]))
        for step in range(1, steps + 1):
            right = products + rho * (Z - U)
            V = (inverse @ right if short is None else (right - flipped @ (short @ right)) / rho) + U
            Z = V * np.maximum(0, 1 - p["lam"] / rho / (np.sqrt(np.einsum("jiq,jiq->iq", V, V)) + 1e-300))
            U = V - Z
            if done and step % max(2, step // 40 * 4) == 0 and done(Z.transpose(1, 0, 2)):
                return step
        return None

    best, unit = (1500, None), np.mean(views**2) * L
    for rho in unit * np.array([0.3, 1, 0.1, 3, 0.03, 0.01]):
        if steps := solve(rho, best[0], partial(accurate, p)):
            best = steps, rho
    return timed(partial(solve, best[1], best[0]))[0] if best[1] else None


def with_spams(p):
    """One batch a sample. All signals of an l1 problem share their lambda."""
    views, lam = [(F(p["A"][rows]), F(p["Y"][rows])) for rows in p["samples"]], float(p["lam"][0])
    seconds, codes = timed(lambda: [spams.lasso(Y, D=A, lambda1=lam, mode=2, numThreads=1) for A, Y in views])
    return seconds if accurate(p, np.stack([code.toarray() for code in codes], axis=1)) else None


def with_lars(p):
    A, Y = F(p["A"]), p["Y"]
    options = {"alpha_min": p["lam"][0] / len(A), "method": "lasso", "return_path": False, "max_iter": 10**4}
    seconds, codes = timed(lambda: [lars_path(A, y, **options)[2] for y in Y.T])
    return seconds if accurate(p, np.transpose(codes)[:, None]) else None


def with_spams_omp(p):
    return timed(partial(spams.omp, F(p["Y"]), F(p["A"]), L=p["k"], numThreads=1))[0]


def with_sklearn_omp(p):
    A, Y = p["A"], p["Y"]
    return timed(lambda: orthogonal_mp_gram(A.T @ A, A.T @ Y, n_nonzero_coefs=p["k"]))[0]


GREEDY = {"SPAMS": with_spams_omp, "scikit-learn": with_sklearn_omp}
PEERS = {
    "jobs": {"adelie": with_adelie, "ADMM": with_admm}, "group": {"adelie": with_adelie},
    "l1": {"SPAMS": with_spams, "scikit-learn": with_lars}, "bagging": {"SPAMS": with_spams},
    "bolasso": {"SPAMS": with_spams}, "omp": GREEDY, "structomp": GREEDY,
}  # fmt: skip


def answer(problem):
    if problem is None:
        return {
            name: version(name) for name in ("adelie", "spams-bin", "scikit-learn", "opencv-contrib-python-headless")
        }
    warnings.simplefilter("ignore")
    return {name: solve(problem) for name, solve in PEERS[problem["kind"]].items()}


serve(answer)
