"""The last error, the names of errors, and what we lack."""

import re
from functools import cache
from pathlib import Path

from fragprobe.kernel.runtime.calls import Int, answers, lacking
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.failures import LastErrorRead
from fragprobe.kernel.runtime.status import DESCRIPTIONS, Refusal, Status, require
from fragprobe.ptx.errors import CannotRun

_UNKNOWN = "unrecognized error code"


@answers("cudaPeekAtLastError", needs_device=False)
def peek_at_last_error(context: Context) -> Status:
    status = context.last_errors.get(context.thread, Status.SUCCESS)
    if status:
        context.failures.add_read(context.thread, LastErrorRead(status, context.host.stack()))
    return status


@answers("cudaGetLastError", needs_device=False)
def take_last_error(context: Context) -> Status:
    status = peek_at_last_error(context)
    context.last_errors.pop(context.thread, None)
    context.failures.clear_last_error(context.thread)
    return status


@answers("cudaGetErrorName", needs_device=False)
def get_name(context: Context, status: Int) -> int:
    return context.host.keep_text(error_name(context, status))


@answers("cudaGetErrorString", needs_device=False)
def get_description(context: Context, status: Int) -> int:
    return context.host.keep_text(DESCRIPTIONS.get(status) or error_name(context, status))


@answers("cuGetErrorName", "cuGetErrorString", needs_device=False)
def get_driver_text(context: Context, status: Int, out: int) -> None:
    name = driver_error_name(context, status)
    if name == _UNKNOWN:  # the null pointer tells the program
        context.host.write_size(out, 0)
        raise Refusal(Status.INVALID_VALUE, is_recorded=True)
    text = name if context.call_name == "cuGetErrorName" else DESCRIPTIONS.get(status, name)
    context.host.write_size(out, context.host.keep_text(text))


@answers("cuLogsRegisterCallback", "cudaLogsRegisterCallback", needs_device=False)
def register_log_reader(context: Context, function: int, data: int, out: int) -> None:
    """Our log of errors stays empty, since the report has their reasons."""
    require(function)
    context.host.write_sizes((out,), (context.new_handle(),))


@answers("cuLogsUnregisterCallback", "cudaLogsUnregisterCallback", needs_device=False)
def unregister_log_reader(context: Context, handle: int) -> None:
    require(handle)


@answers("invalidValue", needs_device=False)
def invalid_value(context: Context) -> None:
    raise Refusal(Status.INVALID_VALUE)


@answers("missing", needs_device=False)
def missing(context: Context, name: int) -> None:
    raise lacking(context, context.host.read_string(name))


def lacking_attribute(context: Context, subject: str, prefix: str, number: int) -> CannotRun:
    """It has a name if the program's toolkit knows it."""
    header = Path(context.toolkit.headers, "driver_types.h")
    name = _enumerators(header, rf"{prefix}\w+").get(number)
    label = f"{number} ({name})" if name else number
    return context.cannot_run(f"fragprobe does not implement the {subject} attribute {label}.")


def error_name(context: Context, status: int) -> str:
    header = Path(context.toolkit.headers, "driver_types.h")
    return _enumerators(header, r"cudaSuccess|cudaError\w+").get(status, _UNKNOWN)


def driver_error_name(context: Context, status: int) -> str:
    header = Path(context.toolkit.headers, "cuda.h")
    return _enumerators(header, r"CUDA_SUCCESS|CUDA_ERROR_\w+").get(status, _UNKNOWN)


@cache
def _enumerators(header: Path, name: str) -> dict[int, str]:
    found = re.findall(rf"^\s*({name})\s*=\s*(\d+)", header.read_text(errors="replace"), re.MULTILINE)
    return {int(number): enumerator for enumerator, number in found}
