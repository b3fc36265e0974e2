"""numba types for kernels (an address) and records (a value), with their fields and methods."""

import inspect
import operator
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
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

from rl_triad.compiled.block import WORD, Layout, Slot
from rl_triad.compiled.buffers import ALIGNMENT, BufferType
from rl_triad.compiled.calls import argument_types, call, specialise, template
from rl_triad.compiled.fingerprint import fingerprint
from rl_triad.compiled.lanes import lanes


class ObjectType(types.Type):
    """An instance of one of our classes. Its name covers its code, so namesakes stay apart."""

    def __init__(self, cls: type, fields: dict[str, Any], *identity: Any) -> None:
        self.cls = cls
        self.fields = fields
        digest = fingerprint(cls, [kind.name for kind in fields.values()], *identity)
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
    def __init__(self, manager: Any, record: RecordType) -> None:
        super().__init__(manager, record, list(record.fields.items()))


def _number_type(name: str) -> Any:
    return lanes if name == "lanes" else from_dtype(np.dtype(name))


def _slot_type(slot: Slot) -> Any:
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

    def generic_resolve(self, owner: ObjectType, name: str) -> Any:
        if name in owner.fields:
            return owner.fields[name]
        if not hasattr(owner.cls, name):
            raise TypingError(f"{owner.cls.__name__} has no field or method {name!r}")
        member = getattr(owner.cls, name)
        if isinstance(member, FunctionType):
            return types.BoundFunction(template(member), owner)
        return self.context.resolve_value_type(member)


def _at(builder: Any, address: Any, offset: int) -> Any:
    return builder.gep(address, [cgutils.intp_t(offset)])


def _load(context: Any, builder: Any, kind: Any, address: Any) -> Any:
    model = context.data_model_manager[kind]
    pointer = builder.bitcast(address, model.get_data_type().as_pointer())
    return model.from_data(builder, builder.load(pointer, align=ALIGNMENT))


def _load_array(context: Any, builder: Any, kind: Any, address: Any) -> Any:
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
def _get(context: Any, builder: Any, owner: ObjectType, value: Any, name: str) -> Any:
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
def _set(context: Any, builder: Any, sig: Any, args: Any, name: str) -> Any:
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
    builder.store(value, pointer, align=ALIGNMENT)
    return None


def _overwrite(target: Any, source: Any) -> None:
    if target.shape != source.shape:
        raise ValueError("a kernel's array cannot change its shape")
    for i in range(target.size):
        target.flat[i] = source.flat[i]


@cache
def define_record(cls: type) -> None:
    """Teach numba to construct a record."""
    parameters = inspect.signature(cls)

    class Typing(AbstractTemplate):
        key = cls

        def generic(self, args: Any, kws: Any) -> Any:
            kinds = argument_types(parameters, args, kws)
            made = RecordType(cls, dict(zip(parameters.parameters, kinds, strict=True)))
            return signature(made, *kinds).replace(pysig=parameters)

    @lower_builtin(cls, types.VarArg(types.Any))
    def construct(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return cgutils.pack_struct(builder, args)

    infer_global(cls, types.Function(Typing))


def _define_operator(function: Any, method: str, position: int) -> None:
    """Send an operator to a method of the operand at `position`, as Python would."""

    def arranged(operands: Any) -> tuple[Any, ...]:
        return tuple(operands[::-1] if position else operands)

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            owner = args[position]
            if not (isinstance(owner, ObjectType) and hasattr(owner.cls, method)):
                return None
            kinds = [types.unliteral(kind) for kind in args]
            result = specialise(getattr(owner.cls, method), arranged(kinds))
            return signature(result.signature.return_type, *kinds)

    @lower_builtin(function, *arranged([ObjectType, types.Any]))
    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        implementation = getattr(sig.args[position].cls, method)
        return call(context, builder, implementation, arranged(sig.args), arranged(args))


_define_operator(operator.add, "__add__", 0)
_define_operator(operator.sub, "__sub__", 0)
_define_operator(operator.mul, "__mul__", 0)
_define_operator(operator.mul, "__rmul__", 1)
_define_operator(operator.truediv, "__truediv__", 0)


@infer_global(operator.getitem)
class _ItemTyping(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        items = args[0]
        return signature(items.item, items, types.int64) if isinstance(items, ListType) else None


@lower_builtin(operator.getitem, ListType, types.Integer)
def _item(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    offset = builder.mul(args[1], cgutils.intp_t(sig.args[0].stride))
    return builder.gep(_at(builder, args[0], WORD), [offset])
