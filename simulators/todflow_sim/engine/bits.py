"""Sets of slots as bits of a word. `size` and `members` compile to single instructions."""

from collections.abc import Iterable, Iterator
from typing import Any

from numba.core import cgutils, types
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model, type_callable

from todflow_sim.engine.jit import rule

ALL = -1


def word(positions: Iterable[int]) -> int:
    return sum(1 << position for position in set(positions))


@rule
def has(bits: int, position: int) -> bool:
    return (bits >> position) & 1 != 0


def size(bits: int) -> int:
    return (int(bits) % 2**64).bit_count()


def members(bits: int) -> Iterator[int]:
    """The positions of the set bits, lowest first."""
    left = int(bits) % 2**64
    while left:
        yield (left & -left).bit_length() - 1
        left &= left - 1


class _Members(types.SimpleIteratorType):  # type: ignore[misc, name-defined]
    def __init__(self) -> None:
        super().__init__("members", types.int64)


def _model(manager: Any, kind: Any) -> Any:
    return models.PrimitiveModel(manager, kind, manager.lookup(types.int64).get_value_type().as_pointer())


def _lower_members(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return cgutils.alloca_once_value(builder, context.cast(builder, arguments[0], signature.args[0], types.int64))


def _lower_next(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    left = builder.load(arguments[0])
    result.set_valid(builder.icmp_signed("!=", left, left.type(0)))
    result.yield_(builder.cttz(left, cgutils.false_bit))
    builder.store(builder.and_(left, builder.sub(left, left.type(1))), arguments[0])


def _lower_size(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.ctpop(context.cast(builder, arguments[0], signature.args[0], types.int64))


register_model(_Members)(_model)
type_callable(members)(lambda context: lambda bits: _Members())
type_callable(size)(lambda context: lambda bits: types.int64)
lower_builtin(members, types.Integer)(_lower_members)
lower_builtin("iternext", _Members)(iternext_impl(RefType.UNTRACKED)(_lower_next))
lower_builtin(size, types.Integer)(_lower_size)
