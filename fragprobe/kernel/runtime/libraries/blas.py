"""cuBLAS's handles, its copies, and its routines for vectors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from fragprobe.kernel.runtime.calls import Answerer, Count, Decorated, Int, answers
from fragprobe.kernel.runtime.captures import require_no_strict_capture, require_uncaptured
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.copies import copy_rows
from fragprobe.kernel.runtime.libraries.operands import (
    BF16,
    BY_LETTER,
    C32,
    C64,
    F16,
    F32,
    F64,
    narrowed,
    precise,
    type_numbered,
    vector,
)
from fragprobe.kernel.runtime.libraries.tasks import Formula, Task, perform
from fragprobe.kernel.runtime.operands import Operand, Type
from fragprobe.kernel.runtime.status import Blas, Refusal, require
from fragprobe.kernel.runtime.streams import stream_of
from fragprobe.kernel.runtime.transfers import BLOCKING, Direction

_ON_HOST, _ON_DEVICE = 0, 1  # cublasPointerMode_t
_ALLOWED = {
    "PointerMode": (_ON_HOST, _ON_DEVICE),
    "AtomicsMode": (0, 1),
    "MathMode": [mode | flag for mode in (0, 1, 2, 3, 4, 8, 12) for flag in (0, 16)],
    "SmCountTarget": range(2**31),
}
_UNKNOWN = "unrecognized status"
_DESCRIPTIONS: dict[int, str] = {
    Blas.SUCCESS: "success",
    Blas.NOT_INITIALIZED: "the library was not initialized",
    Blas.ALLOC_FAILED: "the resource allocation failed",
    Blas.INVALID_VALUE: "an unsupported value or parameter was passed to the function",
    Blas.ARCH_MISMATCH: "the function requires an architectural feature absent from the device",
    Blas.MAPPING_ERROR: "an access to GPU memory space failed",
    Blas.EXECUTION_FAILED: "the function failed to launch on the GPU",
    Blas.INTERNAL_ERROR: "an internal operation failed",
    Blas.NOT_SUPPORTED: "the requested functionality is not supported",
}
"""What cublasGetStatusString gives."""
_EXECUTION_TYPES = {F16: F32, BF16: F32, F32: F32, F64: F64, C32: C32, C64: C64}


@dataclass
class Handle:
    stream: int = 0
    settings: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_ALLOWED, 0))
    """Only the pointer mode changes a result, since we never take the shortcuts that a math mode allows."""

    @property
    def has_scalars_on_device(self) -> bool:
        return self.settings["PointerMode"] == _ON_DEVICE


class Scalar(NamedTuple):
    """A factor. One on the host is read when the call is made, and one on the device when its work runs."""

    operand: Operand
    known: complex | None

    def value(self, task: Task) -> complex:
        value: complex = task.look(self.operand).item() if self.known is None else self.known
        return value


class _Handles(dict[int, Handle]):
    pass


def handle_of(context: Context, number: int) -> Handle:
    require(number in context.state(_Handles), Blas.NOT_INITIALIZED, "its handle does not exist")
    return context.state(_Handles)[number]


def scalar(context: Context, name: str, address: int, type: Type, is_on_device: bool) -> Scalar:
    require(address, Blas.INVALID_VALUE, f"{name} is a null pointer")
    known = None if is_on_device else np.frombuffer(context.host.read(address, type.itemsize), type).item()
    return Scalar(Operand(name, address, type), known)


def routine(pattern: str, letters: str = "") -> Callable[[Decorated], Decorated]:
    """Also answers the form with 64-bit sizes.

    With `letters`, the function's first parameter gets each one's type.
    """

    def register(function: Decorated) -> Decorated:
        forms: dict[str, Answerer] = {each: partial(function, BY_LETTER[each]) for each in letters} or {
            "": function
        }
        for letter, form in forms.items():
            name = "cublas" + pattern.format(letter)
            answers(name, f"{name}_64")(form)
        return function

    return register


@answers("cublasCreate_v2", "cublasLtCreate")
def create(context: Context, out: int) -> None:
    require(out, Blas.INVALID_VALUE)
    require_no_strict_capture(context)
    context.host.write_size(out, number := context.new_handle())
    context.state(_Handles)[number] = Handle()


@answers("cublasDestroy_v2", "cublasLtDestroy", needs_device=False)
def destroy(context: Context, number: int) -> None:
    """As its manual says, that waits for the device."""
    handle_of(context, number)
    del context.state(_Handles)[number]
    context.order.wait_for(None)


@answers("cublasSetStream_v2", needs_device=False)
def set_stream(context: Context, number: int, stream: int) -> None:
    handle_of(context, number).stream = stream


@answers("cublasGetStream_v2", needs_device=False)
def get_stream(context: Context, number: int, out: int) -> None:
    stream = handle_of(context, number).stream
    require(out, Blas.INVALID_VALUE)
    context.host.write_size(out, stream)


def _set(name: str, context: Context, number: int, value: Int) -> None:
    settings = handle_of(context, number).settings
    require(value in _ALLOWED[name], Blas.INVALID_VALUE)
    settings[name] = value


def _get(name: str, context: Context, number: int, out: int) -> None:
    settings = handle_of(context, number).settings
    require(out, Blas.INVALID_VALUE)
    context.host.write_int(out, settings[name])


for _name in _ALLOWED:
    for _verb, _function in (("Set", _set), ("Get", _get)):
        answers(f"cublas{_verb}{_name}", f"cublas{_verb}{_name}_v2", needs_device=False)(
            partial(_function, _name)
        )


@answers("cublasSetWorkspace_v2", needs_device=False)
def set_workspace(context: Context, number: int) -> None:
    """We need none."""
    handle_of(context, number)


@answers("cublasLtGetVersion", needs_device=False)
def version(context: Context) -> int:
    major, minor = divmod(context.version // 10, 100)
    return 10000 * major + 100 * minor


@answers("cublasGetVersion_v2", needs_device=False)
def write_version(context: Context, number: int, out: int) -> None:
    require(out, Blas.INVALID_VALUE)
    context.host.write_int(out, version(context))


@answers("cublasGetCudartVersion", "cublasLtGetCudartVersion", needs_device=False)
def runtime_version(context: Context) -> int:
    return context.version


@answers("cublasGetStatusName", "cublasLtGetStatusName", needs_device=False)
def status_name(context: Context, status: Int) -> int:
    return context.host.keep_text(f"CUBLAS_STATUS_{Blas(status).name}" if status in list(Blas) else _UNKNOWN)


@answers("cublasGetStatusString", "cublasLtGetStatusString", needs_device=False)
def status_description(context: Context, status: Int) -> int:
    return context.host.keep_text(_DESCRIPTIONS.get(status, _UNKNOWN))


@contextmanager
def _as_mapping_error() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Refusal(Blas.MAPPING_ERROR, str(refusal)) from None


def _copy_matrix(
    direction: Direction,
    context: Context,
    rows: Count,
    columns: Count,
    size: Count,
    origin: int,
    from_leading: Count,
    to: int,
    to_leading: Count,
    stream: int,
) -> None:
    require(min(rows, columns) >= 0 and min(size, from_leading, to_leading) > 0, Blas.INVALID_VALUE)
    with _as_mapping_error():
        copy_rows(
            context,
            to,
            to_leading * size,
            origin,
            from_leading * size,
            rows * size,
            columns,
            direction,
            stream,
        )


def _copy_vector(
    direction: Direction,
    context: Context,
    count: Count,
    size: Count,
    origin: int,
    from_step: Count,
    to: int,
    to_step: Count,
    stream: int,
) -> None:
    shape = (count, 1) if from_step == to_step == 1 else (1, count)
    leading = (max(count, 1),) * 2 if from_step == to_step == 1 else (from_step, to_step)
    _copy_matrix(direction, context, *shape, size, origin, leading[0], to, leading[1], stream)


for _verb, _direction in (("Set", Direction.HOST_TO_DEVICE), ("Get", Direction.DEVICE_TO_HOST)):
    for _name, _copy in (("Matrix", _copy_matrix), ("Vector", _copy_vector)):
        routine(f"{_verb}{_name}")(partial(_copy, _direction, stream=BLOCKING))
        routine(f"{_verb}{_name}Async")(partial(_copy, _direction))


def _require_types(context: Context, arrays: list[int], execution: int) -> Type:
    """Returns that of the arrays."""
    first, *others = (type_numbered(context, each) for each in arrays)
    wide = type_numbered(context, execution)
    require(all(each == first for each in others) and _EXECUTION_TYPES.get(first) == wide, Blas.NOT_SUPPORTED)
    return first


@routine("{}axpy_v2", "SDCZ")
def axpy(
    type: Type,
    context: Context,
    number: int,
    size: Count,
    alpha_at: int,
    x_at: int,
    x_step: Count,
    y_at: int,
    y_step: Count,
) -> None:
    def plan(task: Task) -> None:
        if factor := alpha.value(task):
            task.compute([x, y], [y], lambda x, y: [factor * x + y], factor)

    handle = handle_of(context, number)
    if size > 0:
        alpha = scalar(context, "alpha", alpha_at, _EXECUTION_TYPES[type], handle.has_scalars_on_device)
        x, y = vector("x", x_at, type, size, x_step), vector("y", y_at, type, size, y_step)
        perform(context, handle.stream, plan)


@routine("AxpyEx")
def axpy_ex(
    context: Context,
    number: int,
    size: Count,
    alpha: int,
    alpha_type: Int,
    x: int,
    x_type: Int,
    x_step: Count,
    y: int,
    y_type: Int,
    y_step: Count,
    execution: Int,
) -> None:
    type = _require_types(context, [x_type, y_type], execution)
    require(alpha_type == execution, Blas.NOT_SUPPORTED)
    axpy(type, context, number, size, alpha, x, x_step, y, y_step)


@routine("{}scal_v2", "SDCZ")
def scale(
    type: Type, context: Context, number: int, size: Count, alpha_at: int, x_at: int, step: Count
) -> None:
    def plan(task: Task) -> None:
        factor = alpha.value(task)
        task.compute([x], [x], lambda x: [factor * x], factor)

    handle = handle_of(context, number)
    if size > 0 and step > 0:
        alpha = scalar(context, "alpha", alpha_at, _EXECUTION_TYPES[type], handle.has_scalars_on_device)
        x = vector("x", x_at, type, size, step)
        perform(context, handle.stream, plan)


@routine("ScalEx")
def scale_ex(
    context: Context,
    number: int,
    size: Count,
    alpha: int,
    alpha_type: Int,
    x: int,
    x_type: Int,
    step: Count,
    execution: Int,
) -> None:
    type = _require_types(context, [x_type], execution)
    require(alpha_type == execution, Blas.NOT_SUPPORTED)
    scale(type, context, number, size, alpha, x, step)


@routine("{}copy_v2", "SDCZ")
def copy_vector(
    type: Type, context: Context, number: int, size: Count, x_at: int, x_step: Count, y_at: int, y_step: Count
) -> None:
    handle, size = handle_of(context, number), max(size, 0)
    x, y = vector("x", x_at, type, size, x_step), vector("y", y_at, type, size, y_step)
    perform(context, handle.stream, lambda task: task.compute([x], [y], lambda x: [x.copy()], ()))


def _reduce(context: Context, number: int, inputs: list[Operand], formula: Formula, result: Operand) -> None:
    """A result on the host is there when the call returns."""

    def fetch(task: Task) -> None:
        (value,) = task.fetch(inputs, formula)
        context.host.write(result.address, narrowed(np.asarray(value), result.type).tobytes())

    handle = handle_of(context, number)
    require(result.address, Blas.INVALID_VALUE, "its result is a null pointer")
    if handle.has_scalars_on_device:
        perform(context, handle.stream, lambda task: task.compute(inputs, [result], formula, ()))
    else:
        require_uncaptured(context, stream_of(context, handle.stream))
        perform(context, handle.stream, fetch)
        context.hear_from_kernels()


@routine("{}dot_v2", "SD")
@routine("{}dotu_v2", "CZ")
@routine("{}dotc_v2", "CZ")
def dot(
    type: Type,
    context: Context,
    number: int,
    size: Count,
    x: int,
    x_step: Count,
    y: int,
    y_step: Count,
    out: int,
) -> None:
    inputs = [vector("x", x, type, max(size, 0), x_step), vector("y", y, type, max(size, 0), y_step)]
    product = np.vdot if "dotc" in context.call_name.lower() else np.dot
    _reduce(
        context,
        number,
        inputs,
        lambda x, y: [np.asarray(product(precise(x), y))],
        Operand("the result", out, type),
    )


@routine("DotEx")
@routine("DotcEx")
def dot_ex(
    context: Context,
    number: int,
    size: Count,
    x: int,
    x_type: Int,
    x_step: Count,
    y: int,
    y_type: Int,
    y_step: Count,
    out: int,
    result_type: Int,
    execution: Int,
) -> None:
    type = _require_types(context, [x_type, y_type, result_type], execution)
    dot(type, context, number, size, x, x_step, y, y_step, out)


@routine("{}nrm2_v2", "SD")
@routine("{}asum_v2", "SD")
def norm(type: Type, context: Context, number: int, size: Count, x: int, step: Count, out: int) -> None:
    inputs = [vector("x", x, type, max(size, 0) * (step > 0), step)]
    total = np.hypot.reduce if "nrm2" in context.call_name else np.add.reduce
    _reduce(
        context,
        number,
        inputs,
        lambda x: [np.asarray(total(abs(x), dtype=F64))],
        Operand("the result", out, type),
    )
