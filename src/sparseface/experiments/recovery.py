"""Section 3.1 of the JOBS paper: Figure 2 and Tables 2 and 3, on Gaussian data."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from sparseface.experiments.statistics import claim, mean, mean_share
from sparseface.parallel import Workers
from sparseface.solvers import bagging, bootstrap, jobs, lasso
from sparseface.solvers.convex import refit_stable

N, SPARSITY = 200, 50
MEASUREMENTS, ESTIMATES, NOISE_LEVELS = (50, 75, 100, 150), (30, 50, 100), (0, 1, 2)
METHODS = ("jobs", "bagging", "bolasso", "l1")
LAMBDAS = (200, 140, 100, 70, 50, 35, 25, 17, 10, 5, 1, 0.1, 0.01)

# For each of MEASUREMENTS. The recovered SNRs are from the authors' companion paper, arXiv 1812.08808.
PAPER_SNR = {"l1": (0.12, 0.57, 1.00, 2.19), "bagging": (0.45, 0.94, 1.29, 2.29)}
PAPER_RATIOS = {
    0: {"jobs": (0.5, 0.4, 0.3, 0.4), "bagging": (0.6, 0.9, 0.7, 1)},
    1: {"jobs": (0.6, 0.4, 0.3, 0.5), "bagging": (0.8, 1, 1, 1)},
    2: {"jobs": (0.5, 0.4, 0.4, 0.5), "bagging": (0.8, 0.7, 1, 1)},
}
PAPER_SPARSITY = {"jobs": (89, 78, 71, 47), "bagging": (91, 82, 91, 87), "bolasso": (0.03, 0.2, 0.25, 3.6)}


class Outcome(NamedTuple):
    """(L/m, trial) arrays, each ratio at the lambda with the best mean, as the paper chooses it."""

    snr: np.ndarray
    sparsity: np.ndarray

    @property
    def best(self) -> int:
        return int(self.snr.mean(axis=1).argmax())


def _ratios(quick: bool) -> list[float]:
    return [0.2, 0.4, 0.7, 1.0] if quick else [k / 10 for k in range(1, 11)]


def _trials(quick: bool) -> int:
    return 2 if quick else 20


def _trial(quick: bool, task: tuple[int, int, int, int]) -> np.ndarray:
    """Recovered SNR and sparsity ratio, (method, L/m, lambda, 2)."""
    noise, K, m, seed = task
    rng = np.random.default_rng([m, seed])
    A, x = rng.normal(size=(m, N)), np.zeros(N)
    x[rng.choice(N, SPARSITY, replace=False)] = rng.normal(size=SPARSITY)
    y = A @ x + rng.normal(size=m) * np.sqrt(10 ** (-noise / 10) * np.mean((A @ x) ** 2))
    lambdas = LAMBDAS[:8:2] if quick else LAMBDAS
    whole, estimates = [lasso(A, y, lam).coef for lam in lambdas], []
    for ratio in _ratios(quick):
        samples, joint, apart = bootstrap(m, K, round(ratio * m), rng), None, None
        for lam, l1 in zip(lambdas, whole, strict=True):
            joint = jobs(A, y, lam, samples, tol=1e-4, start=joint)
            apart = bagging(A, y, lam, samples, start=apart)
            estimates.append([joint.coef, apart.coef, refit_stable(A, y, apart.codes, 1), l1])
    found = np.reshape(estimates, (-1, len(lambdas), len(METHODS), N)).transpose(2, 0, 1, 3)
    snr = -10 * np.log10(np.square(found - x).sum(axis=-1) / (x @ x))
    return np.stack([snr, (abs(found) > 1e-2).mean(axis=-1)], axis=-1)


@cache  # the figure and the tables share their runs
def _sweep(noise: int, K: int, quick: bool, workers: Workers) -> dict[tuple[int, str], Outcome]:
    tasks = list(product([noise], [K], MEASUREMENTS, range(_trials(quick))))
    runs = np.array(list(workers.map(_trial, tasks, quick, f"SNR {noise} dB, K={K}")))
    outcomes = {}
    for m, trials in zip(MEASUREMENTS, np.split(runs, len(MEASUREMENTS)), strict=True):
        for method, results in zip(METHODS, np.moveaxis(trials, 0, -2), strict=True):
            best = results[np.arange(len(results)), results[..., 0].mean(axis=-1).argmax(axis=1)]
            outcomes[m, method] = Outcome(best[..., 0], best[..., 1])
    return outcomes


def figure2(quick: bool, workers: Workers) -> dict:
    sweeps = {K: _sweep(0, K, quick, workers) for K in ESTIMATES}
    panels, claims = [], []
    for k, m in enumerate(MEASUREMENTS):
        peak = {name: (found := sweeps[100][m, name]).snr[found.best] for name in METHODS}
        panels.append({
            "m": m,
            "curves": {n: [[mean(s) for s in sweeps[K][m, n].snr] for K in ESTIMATES] for n in METHODS[:2]},
            "peak": {name: mean(snr) for name, snr in peak.items()},
            "paper": {name: values[k] for name, values in PAPER_SNR.items()},
        })  # fmt: skip
        apart = abs(peak["jobs"].mean() / peak["bagging"].mean() - 1)
        claims += [
            claim(f"m={m}: JOBS beats l1 (dB)", peak["jobs"] - peak["l1"]),
            claim(f"m={m}: Bagging beats l1 (dB)", peak["bagging"] - peak["l1"]),
            claim(
                f"m={m}: JOBS peaks no more than 3% under Bagging (dB; the peaks differ by {apart:.0%})",
                peak["jobs"] - 0.97 * peak["bagging"],
            ),
        ]
    return {"trials": _trials(quick), "ratios": _ratios(quick), "K": ESTIMATES, "panels": panels, "claims": claims}


def table2(quick: bool, workers: Workers) -> dict:
    ratios, rows, margins = np.array(_ratios(quick)), [], []
    resamples = bootstrap(_trials(quick), 1000, _trials(quick))
    for (k, m), noise in product(enumerate(MEASUREMENTS), NOISE_LEVELS):
        row: dict = {"m": m, "snr": noise}
        for name in METHODS[:2]:
            found = _sweep(noise, 100, quick, workers)[m, name]
            again = ratios[found.snr[:, resamples].mean(axis=-1).argmax(axis=0)]
            row[name] = [ratios[found.best], *np.quantile(again, [0.025, 0.975], method="nearest")]
            row[f"paper {name}"] = PAPER_RATIOS[noise][name][k]
        rows.append(row)
        margins.append(row["bagging"][0] - row["jobs"][0])
    smaller = f"The best L/m is smaller for JOBS than for Bagging (it is in {sum(x > 0 for x in margins)} of 12 cells)"
    # The noise levels share their matrices and signals, so only the values of m are independent.
    return {
        "trials": _trials(quick),
        "rows": rows,
        "claims": [claim(smaller, np.reshape(margins, (4, 3)).mean(axis=1))],
    }


def table3(quick: bool, workers: Workers) -> dict:
    sweep, rows, claims = _sweep(0, 100, quick, workers), [], []
    for k, m in enumerate(MEASUREMENTS):
        ours = {name: 100 * sweep[m, name].sparsity[sweep[m, name].best] for name in PAPER_SPARSITY}
        paper = {f"paper {name}": values[k] for name, values in PAPER_SPARSITY.items()}
        rows.append({"m": m, **{name: mean_share(values, whole=100) for name, values in ours.items()}, **paper})
        claims.append(claim(f"m={m}: JOBS is sparser than Bagging (points)", ours["bagging"] - ours["jobs"]))
    return {"trials": _trials(quick), "rows": rows, "claims": claims}
