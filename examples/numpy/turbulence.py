"""Decaying turbulence in a periodic square: the vorticity equation, solved by a pseudo-spectral method.

usage: python3 turbulence.py [STEPS]
"""

import sys

import numpy as np
from numpy.typing import NDArray

Spectrum = NDArray[np.complex128]

N = 1024
VISCOSITY = 1e-4
DT = 1e-3
steps = int(sys.argv[1]) if len(sys.argv) > 1 else 200

kx = np.fft.fftfreq(N, 1 / N)[:, None]
ky = np.fft.rfftfreq(N, 1 / N)[None, :]
k2 = kx**2 + ky**2
inverse_k2 = 1 / np.where(k2 == 0, 1, k2)
dealias = (np.abs(kx) < N / 3) & (ky < N / 3)
decay = np.exp(-VISCOSITY * k2 * DT)


def tendency(vorticity: Spectrum) -> Spectrum:
    stream = vorticity * inverse_k2
    u = np.fft.irfft2(1j * ky * stream)
    v = np.fft.irfft2(-1j * kx * stream)
    slope_x = np.fft.irfft2(1j * kx * vorticity)
    slope_y = np.fft.irfft2(1j * ky * vorticity)
    result: Spectrum = -np.fft.rfft2(u * slope_x + v * slope_y) * dealias
    return result


noise = np.random.default_rng(3).standard_normal((N, N))
omega = np.fft.rfft2(noise) * k2 * np.exp(-k2 / 12**2)
omega *= 5 / np.fft.irfft2(omega).std()

for step in range(1, steps + 1):
    # Heun's method, with the viscous term taken exactly.
    first = tendency(omega)
    second = tendency((omega + DT * first) * decay)
    omega = (omega + 0.5 * DT * first) * decay + 0.5 * DT * second
    if step % max(1, steps // 5) == 0:
        field = np.fft.irfft2(omega)
        print(f"t = {step * DT:.3f}: enstrophy {0.5 * np.mean(field**2):.6f}, peak {np.abs(field).max():.4f}")
