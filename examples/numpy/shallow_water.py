"""A bump of water spreads in a rotating, closed basin: the shallow-water equations on a staggered grid.

usage: python3 shallow_water.py [STEPS]
"""

import sys

import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.float64]

CELLS = 1000
WIDTH = 1e6  # m
DEPTH = 100.0  # m
GRAVITY = 9.81  # m / s^2
CORIOLIS = 1e-4  # 1 / s
VISCOSITY = 500.0  # m^2 / s
DX = WIDTH / CELLS
DT = 0.3 * DX / np.sqrt(GRAVITY * DEPTH)


def laplacian(f: Field) -> Field:
    return (f[2:, 1:-1] + f[:-2, 1:-1] + f[1:-1, 2:] + f[1:-1, :-2] - 4 * f[1:-1, 1:-1]) / DX**2


def advection(f: Field, u: Field, v: Field) -> Field:
    return (u * (f[2:, 1:-1] - f[:-2, 1:-1]) + v * (f[1:-1, 2:] - f[1:-1, :-2])) / (2 * DX)


def corner_mean(f: Field) -> Field:
    return 0.25 * (f[1:, 1:] + f[1:, :-1] + f[:-1, 1:] + f[:-1, :-1])


def step(height: Field, u: Field, v: Field) -> None:
    v_at_u = corner_mean(v[:, 1:-1])
    slope = (height[1:, 1:-1] - height[:-1, 1:-1]) / DX
    u[1:-1, 1:-1] += DT * (
        CORIOLIS * v_at_u - GRAVITY * slope - advection(u, u[1:-1, 1:-1], v_at_u) + VISCOSITY * laplacian(u)
    )
    u_at_v = corner_mean(u[1:-1, :])
    slope = (height[1:-1, 1:] - height[1:-1, :-1]) / DX
    v[1:-1, 1:-1] += DT * (
        -CORIOLIS * u_at_v - GRAVITY * slope - advection(v, u_at_v, v[1:-1, 1:-1]) + VISCOSITY * laplacian(v)
    )
    # The water slips along the walls.
    u[:, 0], u[:, -1] = u[:, 1], u[:, -2]
    v[0, :], v[-1, :] = v[1, :], v[-2, :]

    flux_x, flux_y = np.zeros_like(u), np.zeros_like(v)
    flux_x[1:-1, :] = u[1:-1, :] * (DEPTH + 0.5 * (height[1:, :] + height[:-1, :]))
    flux_y[:, 1:-1] = v[:, 1:-1] * (DEPTH + 0.5 * (height[:, 1:] + height[:, :-1]))
    height -= DT / DX * (flux_x[1:, :] - flux_x[:-1, :] + flux_y[:, 1:] - flux_y[:, :-1])


def main(steps: int) -> None:
    x = (np.arange(CELLS) + 0.5) * DX
    height = np.exp(
        -((x[:, None] - 0.4 * WIDTH) ** 2 + (x[None, :] - 0.55 * WIDTH) ** 2) / (0.05 * WIDTH) ** 2
    )
    u, v = np.zeros((CELLS + 1, CELLS)), np.zeros((CELLS, CELLS + 1))
    for number in range(1, steps + 1):
        step(height, u, v)
        if number % max(1, steps // 5) == 0:
            energy = 0.5 * DX**2 * (GRAVITY * np.sum(height**2) + DEPTH * (np.sum(u**2) + np.sum(v**2)))
            print(f"{number * DT / 3600:6.2f} h: highest {height.max():.6f} m, energy {energy:.6e}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 600)
