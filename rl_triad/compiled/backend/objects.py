"""numba types for kernels (an address) and records (a value), with their fields and methods."""

import hashlib
import operator
from collections.abc import Callable, Sequence
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.errors import TypingError
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    Signature,
    infer_getattr,
    infer_global,
    signature,
)
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from rl_triad.compiled.backend.buffers import ALIGNMENT, BufferType, tag
from rl_triad.compiled.backend.calls import argument_types, call, specialise, template
from rl_triad.compiled.backend.lanes import LanesType
from rl_triad.compiled.block import WORD, Layout, Slot
from rl_triad.compiled.kernels import Array
from rl_triad.identity import is_ours, reach
from rl_triad.identity.origins import package_of
from rl_triad.settings.parameters import signature_of


def _code(cls: type) -> str:
    return reach(cls, entering=[package_of(cls)], imports="none").digest


_code_of_ours = cache(_code)


class ObjectType(types.Type):
    """An instance of one of our classes. Its name covers its code, so namesakes stay apart."""

    def __init__(self, cls: type, fields: dict[str, types.Type], *identity: object) -> None:
        self.cls = cls
        self.fields = fields
        code = _code_of_ours(cls) if is_ours(cls) else _code(cls)
        parts = code, [kind.name for kind in fields.values()], identity
        digest = hashlib.sha256(repr(parts).encode()).hexdigest()
        super().__init__(f"{cls.__name__}_{digest[:12]}")

    @property
    def key(self) -> Any:
        return self.name, self.cls


class KernelType(ObjectType):
    def __init__(self, layout: Layout) -> None:
        self.size = layout.size
        self.slots = {slot.name: slot for slot in layout.slots}
        fields = {slot.name: _slot_type(slot) for slot in layout.slots}
        places = [(slot.offset, slot.kind == "fixed" and slot.detail) for slot in layout.slots]
        super().__init__(layout.cls, fields, places)


class RecordType(ObjectType):
    pass


class ListType(types.Type):
    """A count, followed by that many kernels of one type."""

    def __init__(self, item: KernelType, stride: int) -> None:
        self.item = item
        self.stride = stride
        super().__init__(f"list[{item}, {stride}]")


class StreamType(types.Type):
    """The address of a PCG64's state and increment."""


stream = StreamType("stream")

for _addressed in (KernelType, ListType, StreamType):
    register_model(_addressed)(models.OpaqueModel)


@register_model(RecordType)
class RecordModel(models.StructModel):
    def __init__(self, manager: DataModelManager, record: RecordType) -> None:
        super().__init__(manager, record, list(record.fields.items()))


def _number_type(kind: str | int) -> types.Type:
    """From the name of a dtype, or a number of lanes."""
    return LanesType(kind) if isinstance(kind, int) else from_dtype(np.dtype(kind))


def _slot_type(slot: Slot) -> types.Type:
    match slot.kind, slot.detail:
        case "fixed", value:
            return types.boolean if isinstance(value, bool) else types.int64
        case "number", dtype:
            return _number_type(dtype)
        case "tuple", (dtype, count):
            return types.UniTuple(_number_type(dtype), count)
        case "buffer", (dtype, read_only, checked):
            return BufferType(_number_type(dtype), read_only, checked)
        case "array", (dtype, dimensions, read_only):
            return types.Array(_number_type(dtype), dimensions, "C", readonly=read_only)
        case "kernel", layout:
            return KernelType(layout)
        case "list", (layout, stride):
            return ListType(KernelType(layout), stride)
    return stream


@infer_getattr
class _Attributes(AttributeTemplate):
    key = ObjectType

    def generic_resolve(self, owner: ObjectType, name: str) -> types.Type:
        if name in owner.fields:
            return owner.fields[name]
        if not hasattr(owner.cls, name):
            raise TypingError(f"{owner.cls.__name__} has no field or method {name!r}")
        member = getattr(owner.cls, name)
        if isinstance(member, FunctionType):
            return types.BoundFunction(template(member), owner)
        return self.context.resolve_value_type(member)


def _at(builder: ir.IRBuilder, address: ir.Value, offset: int) -> ir.Value:
    return builder.gep(address, [cgutils.intp_t(offset)])


def _load(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Type, address: ir.Value
) -> ir.Value:
    model = context.data_model_manager[kind]
    pointer = builder.bitcast(address, model.get_data_type().as_pointer())
    return model.from_data(builder, tag(builder.load(pointer, align=ALIGNMENT), "field"))


def _load_array(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Type, address: ir.Value
) -> ir.Value:
    array = context.make_array(kind)(context, builder)
    data = _load(context, builder, types.CPointer(kind.dtype), address)
    extents = types.UniTuple(types.intp, kind.ndim)
    shape = cgutils.unpack_tuple(
        builder, _load(context, builder, extents, _at(builder, address, 8))
    )
    strides = [cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for extent in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], extent))
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()


@lower_getattr_generic(ObjectType)
def _get(
    context: BaseContext, builder: ir.IRBuilder, owner: ObjectType, value: ir.Value, name: str
) -> ir.Value:
    if name not in owner.fields:
        member = getattr(owner.cls, name)
        kind = context.typing_context.resolve_value_type(member)
        return context.get_constant_generic(builder, kind, member)
    kind = owner.fields[name]
    if not isinstance(owner, KernelType):
        return builder.extract_value(value, list(owner.fields).index(name))
    slot = owner.slots[name]
    if slot.kind == "fixed":
        return context.get_constant(kind, slot.detail)
    address = _at(builder, value, slot.offset)
    if slot.kind in ("kernel", "list", "stream"):
        return address
    return (_load_array if slot.kind == "array" else _load)(context, builder, kind, address)


@lower_setattr_generic(KernelType)
def _set(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value], name: str
) -> ir.Value:
    owner, given = sig.args
    slot, kind = owner.slots[name], owner.fields[name]
    if slot.kind == "array":  # As after `self.w += ...`. The memory stays where it is.
        target = _get(context, builder, owner, args[0], name)
        return call(context, builder, _overwrite, (kind, given), (target, args[1]))
    if slot.kind not in ("number", "tuple"):
        raise TypingError(f"{owner.cls.__name__}.{name} cannot be assigned to")
    model = context.data_model_manager[kind]
    value = model.as_data(builder, context.cast(builder, args[1], given, kind))
    pointer = builder.bitcast(_at(builder, args[0], slot.offset), value.type.as_pointer())
    tag(builder.store(value, pointer, align=ALIGNMENT), "field")
    return None


def _overwrite(target: Array, source: Array) -> None:
    if target.shape != source.shape:
        raise ValueError("a kernel's array cannot change its shape")
    for i in range(target.size):
        target.flat[i] = source.flat[i]


@cache
def define_record(cls: type) -> None:
    """Teach numba to construct a record."""
    parameters = signature_of(cls)

    class Typing(AbstractTemplate):
        key = cls

        def generic(
            self, args: Sequence[types.Type], kws: dict[str, types.Type]
        ) -> Signature | None:
            kinds = argument_types(parameters, args, kws)
            made = RecordType(cls, dict(zip(parameters.parameters, kinds, strict=True)))
            return signature(made, *kinds).replace(pysig=parameters)

    @lower_builtin(cls, types.VarArg(types.Any))
    def construct(
        context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        return cgutils.pack_struct(builder, args)

    infer_global(cls, types.Function(Typing))


def _define_way(function: Callable[..., object], method: str, are_objects: list[bool]) -> None:
    """Send an operator to a method of its first operand that is an object, as Python would."""
    step = 1 if are_objects[0] else -1

    def implementation(kinds: Sequence[types.Type]) -> Any:
        cls = kinds[::step][0].cls
        return getattr(cls, method, None) or getattr(
            cls, f"__{function.__name__}__" * (step > 0), None
        )

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(
            self, args: Sequence[types.Type], kws: dict[str, types.Type]
        ) -> Signature | None:
            fits = [isinstance(kind, ObjectType) for kind in args] == are_objects
            if not (fits and (found := implementation(args))):
                return None
            kinds = tuple(types.unliteral(kind) for kind in args)
            result = specialise(found, kinds[::step])
            return signature(result.signature.return_type, *kinds)

    @lower_builtin(function, *[ObjectType if is_object else types.Any for is_object in are_objects])
    def lower(
        context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        return call(context, builder, implementation(sig.args), sig.args[::step], args[::step])


# A compiled method cannot ask what type its argument has, so each type has a method of its own.
for _function, _name in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.truediv: "truediv",
}.items():
    _define_way(_function, f"_{_name}_vector", [True, True])
    _define_way(_function, f"_{_name}_number", [True, False])
    _define_way(_function, f"__r{_name}__", [False, True])
_define_way(operator.pow, "__pow__", [True, False])
_define_way(operator.pow, "__rpow__", [False, True])
_define_way(operator.neg, "__neg__", [True])
_define_way(abs, "__abs__", [True])


@infer_global(operator.getitem)
class _ItemTyping(AbstractTemplate):
    def generic(self, args: Sequence[types.Type], kws: dict[str, types.Type]) -> Signature | None:
        items = args[0]
        return signature(items.item, items, types.int64) if isinstance(items, ListType) else None


@lower_builtin(operator.getitem, ListType, types.Integer)
def _item(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    offset = builder.mul(args[1], cgutils.intp_t(sig.args[0].stride))
    return builder.gep(_at(builder, args[0], WORD), [offset])
