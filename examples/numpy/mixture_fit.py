"""Fits a peak on a falling background to three million events, by maximum likelihood.

usage: python3 mixture_fit.py [MOST_ITERATIONS]
"""

import sys

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

EVENTS = 3_000_000
rng = np.random.default_rng(5)
resolution = rng.uniform(0.8, 1.4, EVENTS)
peak = 30 + resolution * rng.normal(0, np.where(rng.random(EVENTS) < 0.7, 1.0, 2.5))
mass = np.where(rng.random(EVENTS) < 0.2, peak, rng.exponential(25, EVENTS))


def gaussian(x: NDArray[np.float64], centre: float, width: NDArray[np.float64]) -> NDArray[np.float64]:
    density: NDArray[np.float64] = np.exp(-0.5 * ((x - centre) / width) ** 2) / (np.sqrt(2 * np.pi) * width)
    return density


def negative_log_likelihood(parameters: NDArray[np.float64]) -> float:
    share, centre, core_share, core, tail, slope = parameters
    signal = core_share * gaussian(mass, centre, core * resolution)
    signal += (1 - core_share) * gaussian(mass, centre, tail * resolution)
    background = np.exp(-mass / slope) / slope
    return float(-np.mean(np.log(share * signal + (1 - share) * background)))


fit = minimize(
    negative_log_likelihood,
    x0=[0.1, 29.0, 0.5, 1.3, 3.0, 22.0],
    method="L-BFGS-B",
    bounds=[(0.01, 0.9), (20, 40), (0.05, 0.95), (0.3, 2), (2, 6), (5, 60)],
    options={"maxiter": int(sys.argv[1]) if len(sys.argv) > 1 else 30, "eps": 1e-6},
)
for name, value in zip(["share", "centre", "core share", "core", "tail", "slope"], fit.x, strict=True):
    print(f"{name:>10} {value:8.2f}")
print(f"mean negative log-likelihood {fit.fun:.5f}")
