"""Fits a network to examples. `forward` is one member of `log_odds`, with gradients."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

from shoal.engine.cds.density.network import MEMBERS
from training.clusters.harvest import Examples

_BATCH, _TOGETHER = 512, 100  # examples in a step, and steps in a call
_PACE, _DECAY = 4e-3, 0.05
_BLUR = 0.04  # of the features, so that no problem is known by its exact figures

Arrays = dict[str, jax.Array]


def first_network(type: np.dtype, rng: np.random.Generator) -> np.ndarray:
    network = np.zeros(MEMBERS, type)
    for name in ("first", "second", "last"):
        network[name] = rng.normal(size=network[name].shape) / np.sqrt(type[name].shape[0])
    return network


def forward(arrays: Arrays, features: jax.Array) -> jax.Array:
    first = jax.nn.relu(features @ arrays["first"] + arrays["first_bias"])
    second = jax.nn.relu(first @ arrays["second"] + arrays["second_bias"])
    return second @ arrays["last"] + arrays["bias"]


def _loss(arrays: Arrays, batch: Examples) -> jax.Array:
    odds = jax.vmap(forward, (0, None))(arrays, batch.features)
    return optax.sigmoid_binary_cross_entropy(odds, batch.truth[None]).mean()


def fit(
    network: np.ndarray, examples: Examples, steps: int, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Examples are drawn by their weights. Also returns the last mean loss."""
    calls = max(steps // _TOGETHER, 2)
    steps = calls * _TOGETHER
    optimiser = optax.adamw(
        optax.warmup_cosine_decay_schedule(0, _PACE, steps // 20, steps), weight_decay=_DECAY
    )

    def step(carried: tuple, batch: Examples) -> tuple:
        arrays, state = carried
        loss, slopes = jax.value_and_grad(_loss)(arrays, batch)
        changes, state = optimiser.update(slopes, state, arrays)
        return (optax.apply_updates(arrays, changes), state), loss

    run = jax.jit(lambda carried, batches: jax.lax.scan(step, carried, batches))
    arrays = {name: jnp.array(network[name]) for name in network.dtype.names}
    carried, losses = (arrays, optimiser.init(arrays)), []
    shape, bounds = (_TOGETHER, _BATCH), np.cumsum(examples.weights, dtype=np.float64)
    blur = _BLUR * rng.standard_normal((*shape, examples.features.shape[1]), np.float32)
    for _ in range(calls):
        marks = (np.arange(np.prod(shape)) + rng.random()) / np.prod(shape) * bounds[-1]
        drawn = rng.permutation(np.searchsorted(bounds, marks)).reshape(shape)
        carried, loss = run(
            carried, Examples(examples.features[drawn] + blur, examples.truth[drawn], None)
        )
        losses.append(loss)
    fitted = network.copy()
    for name, array in carried[0].items():
        fitted[name] = array
    return fitted, float(np.mean(losses[-calls // 10 :]))
