"""The last error, the names of errors, and the calls that we lack."""

import re
from functools import cache
from pathlib import Path

from fragprobe.kernel.build import libraries
from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.failures import LastErrorRead
from fragprobe.kernel.runtime.status import DESCRIPTIONS, Refusal, Status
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
def write_name(context: Context, out: int, room: int, status: int) -> None:
    _write_text(context, out, room, error_name(context, status))


@answers("cudaGetErrorString", needs_device=False)
def write_description(context: Context, out: int, room: int, status: int) -> None:
    _write_text(context, out, room, DESCRIPTIONS.get(status) or error_name(context, status))


@answers("cuGetErrorName", needs_device=False)
def write_driver_name(context: Context, out: int, room: int, status: int) -> None:
    name = driver_error_name(context, status)
    if name == _UNKNOWN:  # the null name tells the program
        raise Refusal(Status.INVALID_VALUE, is_recorded=True)
    _write_text(context, out, room, name)


@answers("invalidValue", needs_device=False)
def invalid_value(context: Context) -> None:
    raise Refusal(Status.INVALID_VALUE)


@answers("missing", needs_device=False)
def missing(context: Context, name: int) -> None:
    function = libraries.plain_name(context.host.read_string(name))
    library = libraries.library_of(function)
    owner = f", or any other host function of {library}" if library else ""
    raise context.cannot_run(f"fragprobe does not implement {function}{owner}.")


@answers("unknownDriverFunction", needs_device=False)
def unknown_driver_function(context: Context, name: int) -> None:
    if libraries.belongs_to_cuda(context.host.read_string(name), context.program.toolkit_headers):
        missing(context, name)


@answers("openLibrary", needs_device=False)
def open_library(context: Context, path: int) -> None:
    if libraries.is_replaced(name := context.host.read_string(path)):
        raise context.cannot_run(f"The program opens {name}, which fragprobe does not implement.")


def lacking_attribute(context: Context, subject: str, prefix: str, number: int) -> CannotRun:
    """It has a name if the program's toolkit knows it."""
    header = Path(context.program.toolkit_headers, "driver_types.h")
    name = _enumerators(header, rf"{prefix}\w+").get(number)
    label = f"{number} ({name})" if name else number
    return context.cannot_run(f"fragprobe does not implement the {subject} attribute {label}.")


def error_name(context: Context, status: int) -> str:
    header = Path(context.program.toolkit_headers, "driver_types.h")
    return _enumerators(header, r"cudaSuccess|cudaError\w+").get(status, _UNKNOWN)


def driver_error_name(context: Context, status: int) -> str:
    header = Path(context.program.toolkit_headers, "cuda.h")
    return _enumerators(header, r"CUDA_SUCCESS|CUDA_ERROR_\w+").get(status, _UNKNOWN)


@cache
def _enumerators(header: Path, name: str) -> dict[int, str]:
    found = re.findall(rf"^\s*({name})\s*=\s*(\d+)", header.read_text(errors="replace"), re.MULTILINE)
    return {int(number): enumerator for enumerator, number in found}


def _write_text(context: Context, out: int, room: int, text: str) -> None:
    context.host.write(out, text.encode()[: room - 1] + b"\0")
