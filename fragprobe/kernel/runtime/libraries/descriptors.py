"""cuBLASLt's descriptors, each of which is a set of numbered attributes."""

import struct
from enum import IntEnum
from functools import partial
from typing import Any

from fragprobe.kernel.runtime.calls import Int, Long, answers
from fragprobe.kernel.runtime.context import Context, OnTheHost
from fragprobe.kernel.runtime.status import Blas, require

Descriptor = dict[int, Any]


class Attribute(IntEnum):
    """Each member has its number, its format for `struct`, and its default."""

    layout: struct.Struct
    default: float

    def __new__(cls, number: int, code: str = "i", default: float = 0) -> "Attribute":
        member = int.__new__(cls, number)
        member._value_, member.layout, member.default = number, struct.Struct(code), default
        return member


class Operation(Attribute):
    """As cublasLtMatmulDescAttributes_t."""

    COMPUTE_TYPE = 0
    SCALE_TYPE = 1
    POINTER_MODE = 2
    TRANSA = 3
    TRANSB = 4
    TRANSC = 5
    FILL_MODE = 6, "i", 2
    EPILOGUE = 7, "I", 1
    BIAS = 8, "Q"
    BIAS_STRIDE = 10, "q"
    AUX = 11, "Q"
    AUX_LEADING = 12, "q"
    AUX_STRIDE = 13, "q"
    ALPHA_STRIDE = 14, "q"
    SM_COUNT_TARGET = 15
    A_SCALE = 17, "Q"
    B_SCALE = 18, "Q"
    C_SCALE = 19, "Q"
    D_SCALE = 20, "Q"
    D_AMAX = 21, "Q"
    AUX_TYPE = 22, "i", -1
    AUX_SCALE = 23, "Q"
    AUX_AMAX = 24, "Q"
    FAST_ACCUM = 25, "b"
    BIAS_TYPE = 26, "i", -1
    A_SCALE_MODE = 31
    B_SCALE_MODE = 32
    C_SCALE_MODE = 33
    D_SCALE_MODE = 34
    AUX_SCALE_MODE = 35
    D_OUT_SCALE = 36, "Q"
    D_OUT_SCALE_MODE = 37


class Layout(Attribute):
    """As cublasLtMatrixLayoutAttribute_t."""

    TYPE = 0
    ORDER = 1
    ROWS = 2, "Q"
    COLUMNS = 3, "Q"
    LEADING = 4, "q"
    COUNT = 5, "i", 1
    STRIDE = 6, "q"
    PLANE_OFFSET = 7, "q"
    BATCH_MODE = 8


class Preference(Attribute):
    """As cublasLtMatmulPreferenceAttributes_t. They choose among algorithms, and we have one."""

    SEARCH_MODE = 0
    MOST_WORKSPACE = 1, "Q"
    REDUCTIONS = 3, "I", 7
    A_ALIGNMENT = 5, "I", 256
    B_ALIGNMENT = 6, "I", 256
    C_ALIGNMENT = 7, "I", 256
    D_ALIGNMENT = 8, "I", 256
    MOST_WAVES = 9, "f"
    IMPLEMENTATIONS = 12, "Q", 2**64 - 1


class _Descriptors(dict[tuple[type[Attribute], int], Descriptor], OnTheHost):
    pass


def descriptor(context: Context, kind: type[Attribute], handle: int) -> Descriptor:
    require((kind, handle) in context.state(_Descriptors), Blas.INVALID_VALUE, "a descriptor does not exist")
    return context.state(_Descriptors)[kind, handle]


def _initialise(context: Context, kind: type[Attribute], handle: int, given: Descriptor) -> None:
    require(handle, Blas.INVALID_VALUE)
    context.state(_Descriptors)[kind, handle] = {each: each.default for each in kind} | given


def _new_handle(context: Context, out: int) -> int:
    require(out, Blas.INVALID_VALUE)
    context.host.write_size(out, handle := context.new_handle())
    return handle


# The forms that end in _internal are for a descriptor in the program's memory, whose address is then its
# handle.
@answers("cublasLtMatmulDescInit_internal", needs_device=False)
def initialise_operation(context: Context, handle: int, size: int, compute: Int, scale: Int) -> None:
    _initialise(context, Operation, handle, {Operation.COMPUTE_TYPE: compute, Operation.SCALE_TYPE: scale})


@answers("cublasLtMatmulDescCreate", needs_device=False)
def create_operation(context: Context, out: int, compute: Int, scale: Int) -> None:
    initialise_operation(context, _new_handle(context, out), 0, compute, scale)


@answers("cublasLtMatrixLayoutInit_internal", needs_device=False)
def initialise_layout(
    context: Context, handle: int, size: int, type: Int, rows: int, columns: int, leading: Long
) -> None:
    given: Descriptor = {
        Layout.TYPE: type,
        Layout.ROWS: rows,
        Layout.COLUMNS: columns,
        Layout.LEADING: leading,
    }
    _initialise(context, Layout, handle, given)


@answers("cublasLtMatrixLayoutCreate", needs_device=False)
def create_layout(context: Context, out: int, type: Int, rows: int, columns: int, leading: Long) -> None:
    initialise_layout(context, _new_handle(context, out), 0, type, rows, columns, leading)


@answers("cublasLtMatmulPreferenceInit_internal", needs_device=False)
def initialise_preference(context: Context, handle: int) -> None:
    _initialise(context, Preference, handle, {})


@answers("cublasLtMatmulPreferenceCreate", needs_device=False)
def create_preference(context: Context, out: int) -> None:
    initialise_preference(context, _new_handle(context, out))


def _destroy(kind: type[Attribute], context: Context, handle: int) -> None:
    context.state(_Descriptors).pop((kind, handle), None)


def _attribute(kind: type[Attribute], number: int) -> Attribute:
    require(number in list(kind), Blas.INVALID_VALUE, f"there is no attribute {number}")
    return kind(number)


def _set(kind: type[Attribute], context: Context, handle: int, number: Int, place: int, size: int) -> None:
    values, attribute = descriptor(context, kind, handle), _attribute(kind, number)
    reason = f"its value has {size} bytes, and the attribute takes {attribute.layout.size}"
    require(place and size == attribute.layout.size, Blas.INVALID_VALUE, reason)
    (values[attribute],) = attribute.layout.unpack(context.host.read(place, size))


def _get(
    kind: type[Attribute], context: Context, handle: int, number: Int, out: int, size: int, size_out: int
) -> None:
    values, attribute = descriptor(context, kind, handle), _attribute(kind, number)
    require((out and size == attribute.layout.size) if size else size_out, Blas.INVALID_VALUE)
    if size:
        context.host.write(out, attribute.layout.pack(values[attribute]))
    context.host.write_sizes((size_out,), (attribute.layout.size,))


for _name, _kind in (("MatmulDesc", Operation), ("MatrixLayout", Layout), ("MatmulPreference", Preference)):
    for _verb, _function in (("Destroy", _destroy), ("SetAttribute", _set), ("GetAttribute", _get)):
        answers(f"cublasLt{_name}{_verb}", needs_device=False)(partial(_function, _kind))
