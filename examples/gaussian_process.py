"""Gaussian-process regression in scikit-learn: gaussian_process.py [POINTS]"""

import sys

import numpy as np
from numpy.typing import NDArray
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

NOISE = 0.1


def surface(x: NDArray[np.float64]) -> NDArray[np.float64]:
    heights: NDArray[np.float64] = np.sin(3 * x[:, 0]) * np.cos(2 * x[:, 1]) + x[:, 2] ** 2
    return heights


def main() -> None:
    points = int(sys.argv[1]) if len(sys.argv) > 1 else 8000
    random = np.random.default_rng(0)
    seen, unseen = random.uniform(-1, 1, (2, points, 3))
    measured = surface(seen) + random.normal(0, NOISE, points)

    model = GaussianProcessRegressor(RBF(length_scale=0.7), alpha=NOISE**2, optimizer=None).fit(
        seen, measured
    )
    mean, deviation = model.predict(unseen, return_std=True)

    error = mean - surface(unseen)
    print(f"log marginal likelihood: {model.log_marginal_likelihood():.2f}")
    print(f"root mean square error: {np.sqrt(np.mean(error**2)):.5f}")
    print(f"within two standard deviations: {np.mean(np.abs(error) < 2 * deviation):.1%}")


if __name__ == "__main__":
    main()
