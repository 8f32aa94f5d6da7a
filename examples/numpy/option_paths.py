"""Prices a barrier option and an Asian option by Monte Carlo, under Heston's stochastic volatility.

usage: python3 option_paths.py [STEPS]
"""

import sys

import numpy as np

PATHS = 1_000_000
SPOT, STRIKE, BARRIER = 100.0, 100.0, 135.0
RATE, YEARS = 0.03, 1.0
REVERSION, LONG_VARIANCE, VOLATILITY_OF_VARIANCE, CORRELATION = 1.5, 0.04, 0.5, -0.7

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 500
dt = YEARS / steps
rng = np.random.default_rng(7)

price = np.full(PATHS, SPOT)
variance = np.full(PATHS, LONG_VARIANCE)
total = np.zeros(PATHS)
is_alive = np.ones(PATHS, dtype=bool)

for _ in range(steps):
    z1 = rng.standard_normal(PATHS)
    z2 = CORRELATION * z1 + np.sqrt(1 - CORRELATION**2) * rng.standard_normal(PATHS)
    positive = np.maximum(variance, 0)
    spread = np.sqrt(positive * dt)
    price *= np.exp((RATE - 0.5 * positive) * dt + spread * z1)
    variance += REVERSION * (LONG_VARIANCE - positive) * dt + VOLATILITY_OF_VARIANCE * spread * z2
    total += price
    is_alive &= price < BARRIER

payoffs = {
    "European": np.maximum(price - STRIKE, 0),
    "up-and-out": np.where(is_alive, np.maximum(price - STRIKE, 0), 0),
    "Asian": np.maximum(total / steps - STRIKE, 0),
}
for name, payoff in payoffs.items():
    value = np.exp(-RATE * YEARS) * payoff
    print(f"{name:>10} call: {value.mean():.4f} +- {value.std() / np.sqrt(PATHS):.4f}")
