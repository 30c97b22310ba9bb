"""Labelled points, and the draws that all their generators use."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

NOISE = -1


class Points(NamedTuple):
    values: np.ndarray
    truth: np.ndarray

    @classmethod
    def of(cls, groups: list[np.ndarray]) -> Points:
        return cls(
            np.concatenate(groups), np.repeat(np.arange(len(groups)), list(map(len, groups)))
        )

    def plus(self, values: np.ndarray, truth: np.ndarray | int) -> Points:
        added = np.broadcast_to(truth, len(values))
        return Points(np.concatenate((self.values, values)), np.concatenate((self.truth, added)))


def spread(rng: Generator, least: float, most: float) -> float:
    """Evenly in its logarithm."""
    return float(np.exp(rng.uniform(np.log(least), np.log(most))))


def shares(rng: Generator, n: int, count: int) -> np.ndarray:
    """The sizes of so many groups."""
    weights = np.exp(rng.normal(size=count) * rng.choice((0, 0, 0.3, 0.7, 1.3)))
    return np.maximum((n * weights / weights.sum()).astype(int), min(n // count, 12))


def turned(rng: Generator, d: int) -> np.ndarray:
    return np.linalg.qr(rng.normal(size=(d, d)))[0]
