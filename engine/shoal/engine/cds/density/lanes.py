"""Sixteen float32 numbers as one value in a kernel, which the processor works on at once.

numba vectorises only long loops over memory, while searches and networks have short ones.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
_FLOATS, _BITS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):
    pass


_LANES: Any = _LanesType(name="lanes")
register_model(_LanesType)(lambda models_, type: models.PrimitiveModel(models_, type, _FLOATS))


def _spread(builder: Any, value: Any) -> Any:
    vector = ir.Constant(ir.VectorType(value.type, LANES), None)
    first = builder.insert_element(vector, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, vector, ir.Constant(_BITS, None))


def _row(context: Any, builder: Any, type: Any, table: Any, row: Any) -> Any:
    data = cgutils.create_struct_proxy(type)(context, builder, table).data
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [row])


def _load(_: Any, table: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.load(_row(context, builder, table, *given), align=4)

    return _LANES(table, types.int64), build


def _store(_: Any, table: Any, row: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, given: Any) -> None:
        builder.store(given[2], _row(context, builder, table, *given[:2]), align=4)

    return types.none(table, types.int64, lanes), build


def _filled(_: Any, value: Any) -> Any:
    return _LANES(types.float32), lambda _, builder, __, given: _spread(builder, given[0])


def _less(_: Any, a: Any, b: Any) -> Any:
    return _LANES(a, b), lambda _, builder, __, given: builder.fsub(*given)


def _add_product(_: Any, sums: Any, a: Any, b: Any) -> Any:
    def build(_: Any, builder: Any, __: Any, given: Any) -> Any:
        product = builder.fmul(given[1], given[2], flags=["contract"])
        return builder.fadd(given[0], product, flags=["contract"])

    return _LANES(sums, a, b), build


def _any_under(_: Any, a: Any, b: Any) -> Any:
    def build(_: Any, builder: Any, __: Any, given: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *given), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(a, b), build


def _tagged(_: Any, lanes: Any, mask: Any, tag: Any) -> Any:
    def build(_: Any, builder: Any, __: Any, given: Any) -> Any:
        kept = builder.and_(builder.bitcast(given[0], _BITS), _spread(builder, given[1]))
        return builder.bitcast(builder.or_(kept, _spread(builder, given[2])), _FLOATS)

    return _LANES(lanes, types.int32, types.int32), build


def _ordered(_: Any, a: Any, b: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        pair = (builder.select(builder.fcmp_ordered(way, *given), *given) for way in "<>")
        return context.make_tuple(builder, signature.return_type, list(pair))

    return types.UniTuple(_LANES, 2)(a, b), build


_intrinsic: Any = intrinsic
load: Callable[..., Any] = _intrinsic(_load)  # the nth `LANES` numbers of an array
store: Callable[..., Any] = _intrinsic(_store)
filled: Callable[..., Any] = _intrinsic(_filled)
less: Callable[..., Any] = _intrinsic(_less)  # the first, less the second
add_product: Callable[..., Any] = _intrinsic(_add_product)
any_under: Callable[..., Any] = _intrinsic(_any_under)
tagged: Callable[..., Any] = _intrinsic(_tagged)  # their bits & mask | tag
ordered: Callable[..., Any] = _intrinsic(_ordered)  # the lesser of each lane, and the greater
