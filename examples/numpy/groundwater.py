"""Steady flow to a well in an uneven aquifer, by preconditioned conjugate gradients on a sparse matrix.

usage: python3 groundwater.py [MOST_ITERATIONS]
"""

import sys

import numpy as np
import scipy.sparse as sparse
from numpy.typing import NDArray

Vector = NDArray[np.float64]
N = 1200


def flow_matrix() -> sparse.csr_matrix:
    """Finite volumes, with the head fixed at the edges."""
    x, y = np.meshgrid(*[np.linspace(0, 1, N + 1)] * 2, indexing="ij")
    conductivity = np.exp(1.5 * np.sin(9 * x) * np.cos(7 * y) + x)
    difference = sparse.diags([1.0, -1.0], [0, -1], shape=(N + 1, N))
    along_x, along_y = sparse.kron(difference, sparse.eye(N)), sparse.kron(sparse.eye(N), difference)
    through_x, through_y = (
        sparse.diags(conductivity[:, 1:].ravel()),
        sparse.diags(conductivity[1:, :].ravel()),
    )
    return (along_x.T @ through_x @ along_x + along_y.T @ through_y @ along_y).tocsr()


def conjugate_gradients(a: sparse.csr_matrix, b: Vector, most_iterations: int) -> Vector:
    scale = 1 / a.diagonal()
    x = np.zeros_like(b)
    r = b.copy()
    p = z = scale * r
    rz = r @ z
    goal = 1e-3 * np.linalg.norm(b)
    for iteration in range(1, most_iterations + 1):
        q = a @ p
        alpha = rz / (p @ q)
        x += alpha * p
        r -= alpha * q
        residual = np.linalg.norm(r)
        if iteration % max(1, most_iterations // 5) == 0:
            print(f"iteration {iteration}: residual {residual:.2e}")
        if residual < goal:
            break
        z = scale * r
        rz, previous = r @ z, rz
        p = z + rz / previous * p
    return x


def main(most_iterations: int) -> None:
    pumping = np.zeros((N, N))
    pumping[N // 3, N // 2] = -1
    head = conjugate_gradients(flow_matrix(), pumping.ravel(), most_iterations)
    print(f"drawdown at the well {-head.min():.5f}, on average {-head.mean():.5f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
