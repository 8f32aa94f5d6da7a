"""Trains a small neural network with Adam to tell the arms of a spiral apart.

usage: python3 spiral_network.py [STEPS]
"""

import sys
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
ARMS, POINTS = 5, 60_000


class Network:
    def __init__(self, sizes: list[int], rng: np.random.Generator) -> None:
        self.weights = [rng.normal(0, np.sqrt(2 / m), (m, n)) for m, n in pairwise(sizes)]
        self.biases = [np.zeros(n) for n in sizes[1:]]
        self.parameters = self.weights + self.biases
        self.means = [np.zeros_like(p) for p in self.parameters]
        self.squares = [np.zeros_like(p) for p in self.parameters]
        self.updates = 0

    def forward(self, x: Matrix) -> Matrix:
        self.activations = [x]
        for w, b in zip(self.weights[:-1], self.biases[:-1], strict=True):
            self.activations.append(np.tanh(self.activations[-1] @ w + b))
        scores = self.activations[-1] @ self.weights[-1] + self.biases[-1]
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        probabilities: Matrix = odds / odds.sum(axis=1, keepdims=True)
        return probabilities

    def backward(self, error: Matrix) -> list[Matrix]:
        of_weights: list[Matrix] = []
        of_biases: list[Matrix] = []
        for layer in reversed(range(len(self.weights))):
            below = self.activations[layer]
            of_weights.insert(0, below.T @ error)
            of_biases.insert(0, error.sum(axis=0))
            if layer > 0:
                error = (error @ self.weights[layer].T) * (1 - below**2)
        return of_weights + of_biases

    def update(self, gradients: list[Matrix], rate: float = 3e-3) -> None:
        self.updates += 1
        for p, g, mean, square in zip(self.parameters, gradients, self.means, self.squares, strict=True):
            mean += 0.1 * (g - mean)
            square += 0.001 * (g**2 - square)
            p -= (
                rate * (mean / (1 - 0.9**self.updates)) / (np.sqrt(square / (1 - 0.999**self.updates)) + 1e-8)
            )


def main(steps: int) -> None:
    rng = np.random.default_rng(11)
    labels = rng.integers(0, ARMS, POINTS)
    radius = rng.uniform(0.1, 2, POINTS)
    angle = 2 * np.pi * labels / ARMS + 2 * radius + rng.normal(0, 0.2, POINTS)
    x = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    targets = np.eye(ARMS)[labels]

    network = Network([2, 64, 64, ARMS], rng)
    for step in range(1, steps + 1):
        probabilities = network.forward(x)
        network.update(network.backward((probabilities - targets) / POINTS))
        if step % max(1, steps // 5) == 0:
            loss = -np.sum(targets * np.log(probabilities)) / POINTS
            print(
                f"step {step}: loss {loss:.5f}, {np.mean(probabilities.argmax(axis=1) == labels):.2%} right"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 250)
