"""Passes a tuple of arrays between rules as one pointer.

Numba otherwise spells out every field of every array at each call, which takes most of the time that compiling does.
"""

from typing import Any, TypeVar

from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_builtin, lower_getattr_generic, models, register_model, type_callable

T = TypeVar("T")


def by_reference(arrays: T) -> T:
    """A stand-in for a named tuple, with the same attributes. It lasts until the calling kernel returns."""
    return arrays


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target.instance_class.__name__}")

    @property
    def key(self) -> Any:
        return self.target


class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        return reference.target[reference.target.fields.index(name)]


def _model(manager: Any, kind: _Reference) -> Any:
    return models.PrimitiveModel(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


def _lower_attribute(context: Any, builder: Any, kind: _Reference, pointer: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, kind.target.fields.index(name)))


infer_getattr(_Attributes)
register_model(_Reference)(_model)
type_callable(by_reference)(lambda context: lambda target: _Reference(target))
lower_getattr_generic(_Reference)(_lower_attribute)
lower_builtin(by_reference, types.BaseNamedTuple)(  # type: ignore[attr-defined]
    lambda context, builder, signature, arguments: cgutils.alloca_once_value(builder, arguments[0])
)
