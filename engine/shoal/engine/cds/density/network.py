"""The trained rule: two small networks, which turn features into log-odds.

`make train` makes `rule.npz`. One network says whether two groups are one, and the other whether a
node is noise. Networks from different seeds have quirks of their own, so each has several members,
and a case that leaves the first in doubt gets the mean of all.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shoal.engine.cds.arrays import Singles, Struct, Structs
from shoal.engine.cds.density.lanes import LANES, add_product, filled, load, ordered, store
from shoal.engine.jit import lean_inline, lean_loop

PATH = Path(__file__).with_name("rule.npz")
JOIN_FEATURES, NOISE_FEATURES = 66, 42
MEMBERS, _IN_DOUBT = 3, 4.0
SOFT = 6.0  # features are bent to stay within this


def _network(features: int, first: int, second: int) -> np.dtype[Any]:
    shapes: dict[str, tuple[int, ...]] = {"first": (features, first), "second": (first, second)}
    shapes |= {"first_bias": (first,), "second_bias": (second,), "last": (second,)}
    return np.dtype([*((name, "<f4", shape) for name, shape in shapes.items()), ("bias", "<f4")])


def _layers(network: np.dtype[Any]) -> np.dtype[Any]:
    features, first = network["first"].shape
    sizes = {"features": features, "first": first, "second": network["last"].shape[0]}
    return np.dtype([(name, "<f4", size) for name, size in sizes.items()])


JOIN, NOISE = _network(JOIN_FEATURES, 64, 32), _network(NOISE_FEATURES, 32, 32)
JOIN_LAYERS, NOISE_LAYERS = _layers(JOIN), _layers(NOISE)


class Rule(NamedTuple):
    join: Structs  # a row for each member
    noise: Structs


@cache
def shipped() -> Rule:
    with np.load(PATH) as arrays:
        return Rule(arrays["join"], arrays["noise"])


@lean_inline
def _layer(out: Singles, values: Singles, matrix: Singles, bias: Singles) -> None:
    across = len(out) // LANES
    for at in range(0, across, 2):  # four sums at once, as each step of one waits for the last
        a, b, c, d = load(bias, at), load(bias, at + 1), filled(0), filled(0)
        for i in range(0, len(values), 2):
            first, second, row = filled(values[i]), filled(values[i + 1]), i * across + at
            a, b = (
                add_product(a, first, load(matrix, row)),
                add_product(b, first, load(matrix, row + 1)),
            )
            row += across
            c, d = (
                add_product(c, second, load(matrix, row)),
                add_product(d, second, load(matrix, row + 1)),
            )
        store(out, at, ordered(add_product(a, c, filled(1)), filled(0))[1])
        store(out, at + 1, ordered(add_product(b, d, filled(1)), filled(0))[1])


@lean_loop
def log_odds(networks: Structs, layers: Struct) -> float:
    """Of the features in `layers`, which it leaves as the network reads them."""
    features = layers.features
    for i in range(len(features)):
        features[i] /= np.float32(1) + abs(features[i]) / np.float32(SOFT)
    total = 0.0
    for member in range(len(networks)):
        network = networks[member]
        _layer(layers.first, features, network.first, network.first_bias)
        _layer(layers.second, layers.first, network.second, network.second_bias)
        total += network.bias
        for j in range(len(network.last)):
            total += layers.second[j] * network.last[j]
        if not member and abs(total) > _IN_DOUBT:
            return float(total)
    return float(total / len(networks))
