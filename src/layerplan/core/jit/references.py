"""Named tuples that kernels, the functions that numba compiles, pass to each other by reference.

numba passes a tuple as one argument for each word in it, which is hundreds for the solvers' tuples of arrays. Most of
the code to compile would then do nothing but copy those words. Here an entry point, which is a kernel that Python
calls, unpacks the tuple once, and kernels pass its address.
"""

import hashlib
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.core.extending import NativeValue, infer_getattr, lower_getattr_generic, register_model, unbox
from numba.core.types.containers import BaseNamedTuple
from numba.core.typing.templates import AttributeTemplate


class TupleReference(types.Type):
    """The numba type of a named tuple's address. A kernel can only read its fields by name."""

    def __init__(self, target: BaseNamedTuple) -> None:
        self.target = target
        super().__init__(f"reference({target})")

    @property
    def key(self) -> BaseNamedTuple:
        """What numba tells types apart by."""
        return self.target

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        """A short name for use in symbols, which differs between types and is the same in every process."""
        return f"{self.target.instance_class.__name__}_{hashlib.sha256(self.name.encode()).hexdigest()[:16]}", ()


def by_reference(value_type: types.Type) -> types.Type:
    """Return the type in which kernels take a value: a reference for a named tuple, and otherwise its own."""
    return TupleReference(value_type) if isinstance(value_type, BaseNamedTuple) else value_type


@register_model(TupleReference)
class _Address(models.PrimitiveModel):  # type: ignore[misc]
    """Tells numba that in machine code a reference is a pointer to the tuple's struct."""

    def __init__(self, manager: Any, reference: TupleReference) -> None:
        super().__init__(manager, reference, manager.lookup(reference.target).get_value_type().as_pointer())


@infer_getattr
class _FieldTypes(AttributeTemplate):  # type: ignore[misc]
    """Tells numba's type inference the type of `reference.field`."""

    key = TupleReference

    def generic_resolve(self, reference: TupleReference, name: str) -> types.Type | None:
        """Return the type of a field, or None if there is no such field."""
        target = reference.target
        return by_reference(target[target.fields.index(name)]) if name in target.fields else None


@lower_getattr_generic(TupleReference)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: ir.IRBuilder, reference: TupleReference, address: ir.Value, name: str) -> Any:
    """Emit the code for `reference.field`: the field's value, or its address if it is a named tuple too."""
    index = reference.target.fields.index(name)
    field = cgutils.gep_inbounds(builder, address, 0, index)
    return field if isinstance(reference.target[index], BaseNamedTuple) else builder.load(field)


@unbox(TupleReference)  # type: ignore[untyped-decorator]
def _unpack(reference: TupleReference, value: ir.Value, unboxing: Any) -> NativeValue:
    """Copy the tuple onto the stack of the entry point's wrapper, where it stays until the call ends."""
    native = unboxing.unbox(reference.target, value)
    address = cgutils.alloca_once_value(unboxing.builder, native.value)
    return NativeValue(address, is_error=native.is_error, cleanup=native.cleanup)
