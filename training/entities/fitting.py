"""Fits the prior's arrays to examples. `forward` is one member of `judge`, with gradients."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import optax

from shoal.engine.scmr.compare.network import FIELD_UNITS, FIRST_UNITS, MEMBERS, NETWORK, SUM_SCALE
from shoal.engine.scmr.learn.prior import Arrays, bias_of
from training.entities.examples import Examples, fields_of

_PAIRS, _FIELDS = 1024, 4096  # the most in a batch
_CONTEXT_UNITS = 48
_CONTEXT_NOISE = 0.2  # so that no problem is known by its exact figures
_DECAY = 0.05


def first_arrays(set_figures: int, level_figures: int, rng: np.random.Generator) -> Arrays:
    shapes = {name: NETWORK[name].shape for name in NETWORK.names}
    for name, figures, units in (
        ("set", set_figures, FIRST_UNITS),
        ("level", level_figures, FIELD_UNITS),
    ):
        shapes |= {f"{name}_in": (figures, _CONTEXT_UNITS), f"{name}_in_bias": (_CONTEXT_UNITS,)}
        shapes |= {f"{name}_out": (_CONTEXT_UNITS, units), f"{name}_out_bias": (units,)}
    return {
        name: np.float32(rng.normal(size=(MEMBERS, *shape)) * (len(shape) - 1) / np.sqrt(shape[0]))
        for name, shape in shapes.items()
    }


def forward(arrays: Arrays, batch: Arrays) -> jax.Array:
    fields = batch["fields"] @ arrays["field"] + bias_of(arrays, "level", batch["levels"])
    fields, pairs = jax.nn.relu(fields), len(batch["whole"])
    sums = jax.ops.segment_sum(fields, batch["pair"], pairs, indices_are_sorted=True)
    maxima = jax.ops.segment_max(fields, batch["pair"], pairs, indices_are_sorted=True)
    first = bias_of(arrays, "set", batch["sets"]) + batch["whole"] @ arrays["whole"]
    first += SUM_SCALE * sums @ arrays["sums"] + jnp.maximum(maxima, 0) @ arrays["maxima"]
    second = jax.nn.relu(jax.nn.relu(first) @ arrays["second"] + arrays["second_bias"])
    return second @ arrays["last"] + arrays["last_bias"]


def _loss(arrays: Arrays, batch: Arrays) -> jax.Array:
    verdicts = forward(arrays, batch)
    odds = jnp.where(batch["head"], verdicts[:, 1], verdicts[:, 0]) + batch["offset"]
    return jnp.mean(batch["weight"] * optax.sigmoid_binary_cross_entropy(odds, batch["truth"]))


def _padded(values: np.ndarray, length: int, filling: int = 0) -> np.ndarray:
    dtype = np.float32 if values.dtype.kind == "f" else np.int32
    padded = np.full((length, *values.shape[1:]), filling, dtype)
    padded[: len(values)] = values
    return padded


def batches(examples: Examples, rng: np.random.Generator) -> Iterator[Arrays]:
    firsts = np.cumsum(examples.field_counts) - examples.field_counts
    levels, weight = examples.levels.astype(np.float32), examples.weight / examples.weight.mean()
    while True:
        sets, noisy = (
            table + _CONTEXT_NOISE * rng.standard_normal(table.shape, np.float32)
            for table in (examples.sets, levels)
        )
        order, start = rng.permutation(len(firsts)), 0
        while start < len(order):
            some = order[start : start + _PAIRS]
            some = some[np.cumsum(examples.field_counts[some]) <= _FIELDS]
            counts, start = examples.field_counts[some], start + len(some)
            rows = fields_of(firsts[some], counts)
            yield {
                **{
                    name: _padded(getattr(examples, name)[some], _PAIRS)
                    for name in ("whole", "truth", "offset", "head")
                },
                "weight": _padded(weight[some], _PAIRS),
                "sets": _padded(sets[examples.set[some]], _PAIRS),
                "fields": _padded(examples.fields[rows], _FIELDS),
                "levels": _padded(noisy[examples.level[rows]], _FIELDS),
                "pair": _padded(np.repeat(np.arange(len(some)), counts), _FIELDS, _PAIRS),
            }


def fit(
    arrays: Arrays, examples: Examples, steps: int, pace: float, rng: np.random.Generator
) -> tuple[Arrays, float]:
    """Also returns the last mean loss."""
    schedule = optax.warmup_cosine_decay_schedule(0, pace, steps // 20, steps, pace / 50)
    optimiser = optax.chain(
        optax.clip_by_global_norm(1), optax.adamw(schedule, weight_decay=_DECAY)
    )

    @jax.jit
    def step(arrays: Arrays, state: optax.OptState, batch: Arrays) -> tuple:
        loss, slopes = jax.value_and_grad(_loss)(arrays, batch)
        changes, state = optimiser.update(slopes, state, arrays)
        return optax.apply_updates(arrays, changes), state, loss

    members = [{name: arrays[name][at] for name in arrays} for at in range(MEMBERS)]
    states, losses = list(map(optimiser.init, members)), []
    for _, batch in zip(range(steps), map(jax.device_put, batches(examples, rng)), strict=False):
        for at in range(MEMBERS):
            members[at], states[at], loss = step(members[at], states[at], batch)
        losses.append(loss)
    arrays = {name: np.stack([member[name] for member in members]) for name in arrays}
    return arrays, float(np.mean(losses[-steps // 10 :]))
