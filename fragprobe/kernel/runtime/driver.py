"""Start the driver, manage its contexts, and look up its functions."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

from fragprobe.kernel.runtime.calls import Int, Unsigned, answers
from fragprobe.kernel.runtime.context import Context, OnTheHost
from fragprobe.kernel.runtime.contexts import PRIMARY
from fragprobe.kernel.runtime.device import reset
from fragprobe.kernel.runtime.memory import Allocations, release
from fragprobe.kernel.runtime.modules import REBUILD
from fragprobe.kernel.runtime.properties import check_device
from fragprobe.kernel.runtime.status import Refusal, Status, require
from fragprobe.kernel.runtime.streams import owner_of

_API_VERSION = 3020
_CONTEXT_FLAGS = 0xFF
_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2  # of CUdriverProcAddress_flags
_FOUND, _NO_SUCH_FUNCTION, _TOO_NEW = range(3)


@answers("cuInit", needs_device=False)
def initialise(context: Context, flags: Unsigned) -> None:
    require(flags == 0)
    context.contexts.require_no_fork()
    context.contexts.is_initialised = True


@answers("forked", needs_device=False)
def note_fork(context: Context) -> None:
    context.contexts.is_forked = True


@answers("cuGetExportTable", needs_device=False)
def export_table(context: Context) -> None:
    """Only NVIDIA's own code asks for these private tables."""
    caller = context.code.caller(context.host.stack())
    if re.search(r"/lib(?:nvrtc|nvJitLink)[^/]*$", caller):  # a compiler, which then does without the cache
        raise Refusal(Status.NOT_SUPPORTED, is_recorded=True)
    if other := re.search(r"/libcudart\.so\.(\d+)[^/]*$", caller):
        raise context.cannot_run(
            f"The program has loaded {caller}, the runtime of CUDA {other[1]}, and fragprobe stands in for "
            f"that of CUDA {context.toolkit.version}. Set CUDA_HOME to the toolkit that built the program."
        )
    is_nvidias = bool(re.search(r"/lib(?:cu|nv|nccl|npp)[^/]*$", caller))
    advice = "It is a library that fragprobe does not implement." if is_nvidias else REBUILD
    raise context.cannot_run(
        f"{context.result.paths.name(caller)} has its own copy of the CUDA runtime, to which fragprobe "
        f"cannot attach. {advice}"
    )


@answers("cuDevicePrimaryCtxRetain", needs_device=False)
def retain_primary(context: Context, out: int, device: Int) -> None:
    check_device(device)
    context.host.write_size(out, PRIMARY)
    context.contexts.retain_primary()


@answers("cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxRelease_v2", needs_device=False)
def release_primary(context: Context, device: Int) -> None:
    check_device(device)
    require(context.contexts.primary_users, Status.INVALID_CONTEXT)
    context.contexts.primary_users -= 1
    if not context.contexts.primary_users:
        reset_primary(context, device)


@answers("cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxReset_v2", needs_device=False)
def reset_primary(context: Context, device: Int) -> None:
    check_device(device)
    _destroy(context, PRIMARY)


@answers("cuDevicePrimaryCtxGetState", needs_device=False)
def primary_state(context: Context, device: Int, flags_out: int, is_active_out: int) -> None:
    check_device(device)
    context.host.write_int(flags_out, context.contexts.flags.get(PRIMARY, 0))
    context.host.write_int(is_active_out, PRIMARY in context.contexts.flags)


@answers("cuDevicePrimaryCtxSetFlags", "cuDevicePrimaryCtxSetFlags_v2", needs_device=False)
def set_primary_flags(context: Context, device: Int, flags: Unsigned) -> None:
    """They say how a thread waits, which changes nothing here."""
    check_device(device)
    require(flags <= _CONTEXT_FLAGS)
    if PRIMARY in context.contexts.flags:
        context.contexts.flags[PRIMARY] = flags


@answers("cuCtxCreate_v2", needs_device=False)
def create(context: Context, out: int, flags: Unsigned, device: Int) -> None:
    check_device(device)
    require(flags <= _CONTEXT_FLAGS)
    context.host.write_size(out, handle := context.new_handle())
    context.contexts.flags[handle] = flags
    context.contexts.stack(context.thread).append(handle)


@answers("cuCtxCreate_v4", needs_device=False)
def create_with_parameters(context: Context, out: int, parameters: int, flags: Unsigned, device: Int) -> None:
    if parameters and any(context.host.read_numbers(parameters, 3)[::2]):
        raise context.cannot_run("fragprobe does not implement a context that has only a part of the device.")
    create(context, out, flags, device)


@answers("cuCtxDestroy", "cuCtxDestroy_v2", needs_device=False)
def destroy(context: Context, handle: int) -> None:
    require(handle)
    require(handle in context.contexts.flags and handle != PRIMARY, Status.INVALID_CONTEXT)
    _destroy(context, handle)
    if context.contexts.current(context.thread) == handle:
        context.contexts.stack(context.thread).pop()


class _Attachments(Counter[int], OnTheHost):
    """For each context, its users besides the one that created it."""


@answers("cuCtxAttach")
def attach(context: Context, out: int, flags: Unsigned) -> None:
    require(flags == 0)
    get_current(context, out)
    context.state(_Attachments)[context.contexts.current(context.thread)] += 1


@answers("cuCtxDetach", needs_device=False)
def detach(context: Context, handle: int) -> None:
    """The last user destroys it."""
    require(handle == context.contexts.require_current(context.thread), Status.INVALID_CONTEXT)
    if context.state(_Attachments)[handle]:
        context.state(_Attachments)[handle] -= 1
    else:
        destroy(context, handle)


def _destroy(context: Context, handle: int) -> None:
    if context.contexts.flags.pop(handle, None) is None:
        return
    if not context.contexts.flags:
        reset(context)
        return
    context.print_device_output()
    context.order.wait_for(None)
    for address, owner in list(context.state(Allocations).owners.items()):
        if owner == handle:
            release(context, address)


@answers("cuCtxPushCurrent", "cuCtxPushCurrent_v2", needs_device=False)
def push(context: Context, handle: int) -> None:
    require(handle)
    context.contexts.stack(context.thread).append(handle)


@answers("cuCtxPopCurrent", "cuCtxPopCurrent_v2", needs_device=False)
def pop(context: Context, out: int) -> None:
    stack = context.contexts.stack(context.thread)
    require(stack, Status.INVALID_CONTEXT, "its thread has no current context")
    context.host.write_sizes((out,), (stack.pop(),))


@answers("cuCtxSetCurrent", needs_device=False)
def set_current(context: Context, handle: int) -> None:
    context.contexts.stack(context.thread)[-1:] = [handle] if handle else []


@answers("cuCtxGetCurrent", needs_device=False)
def get_current(context: Context, out: int) -> None:
    context.host.write_size(out, context.contexts.current(context.thread))


@answers("cuStreamGetCtx")
def context_of_stream(context: Context, stream: int, out: int) -> None:
    context.host.write_size(out, owner_of(context, stream))


@answers("cuCtxGetDevice", "cuCtxGetDevice_v2")
def get_device(context: Context, out: int) -> None:
    context.host.write_int(out, 0)


@answers("cuCtxGetFlags")
def get_flags(context: Context, out: int) -> None:
    context.host.write_int(out, context.contexts.flags[context.contexts.current(context.thread)])


@answers("cuCtxGetApiVersion", needs_device=False)
def api_version(context: Context, handle: int, out: int) -> None:
    _require_context(context, handle)
    context.host.write_int(out, _API_VERSION)


@answers("cuCtxGetId", needs_device=False)
def context_id(context: Context, handle: int, out: int) -> None:
    context.host.write_size(out, _require_context(context, handle))


def _require_context(context: Context, handle: int) -> int:
    require(not handle or handle in context.contexts.flags, Status.INVALID_CONTEXT)
    return handle or context.contexts.require_current(context.thread)


@answers("cuGetProcAddress_v2", needs_device=False)
def look_up(context: Context, name_at: int, out: int, version: Int, flags: int, result_out: int) -> None:
    """A function that we lack is found too. It is refused only if it is called."""
    require(flags <= _PER_THREAD_STREAM and version <= context.version)
    name = context.host.read_string(name_at)
    versions = _versions(Path(context.toolkit.headers)).get(name, [])
    count = sum(each <= version for each in versions)
    symbol = f"{name}_v{count}" if count > 1 else name
    suffixes = ("_ptsz", "_ptds", "") if flags == _PER_THREAD_STREAM else ("",)
    addresses = (context.host.find_function(symbol + suffix) for suffix in suffixes if count)
    address = next(filter(None, addresses), 0)
    context.host.write_size(out, address)
    if result_out:
        context.host.write_int(result_out, _FOUND if address else _TOO_NEW if versions else _NO_SUCH_FUNCTION)


@answers("cuGetProcAddress", needs_device=False)
def look_up_without_result(context: Context, name_at: int, out: int, version: Int, flags: int) -> None:
    look_up(context, name_at, out, version, flags, 0)


@answers("cudaGetDriverEntryPointByVersion", needs_device=False)
def entry_point_by_version(
    context: Context, name_at: int, out: int, version: Int, flags: int, result_out: int
) -> None:
    default = _PER_THREAD_STREAM if context.is_per_thread else _LEGACY_STREAM
    look_up(context, name_at, out, version, flags or default, result_out)


@answers("cudaGetDriverEntryPoint", needs_device=False)
def entry_point(context: Context, name_at: int, out: int, flags: int, result_out: int) -> None:
    entry_point_by_version(context, name_at, out, context.version, flags, result_out)


@cache
def _versions(headers: Path) -> dict[str, list[int]]:
    """For each function, the versions of CUDA that gave it new parameters, and so its next symbol."""
    text = "".join(path.read_text(errors="replace") for path in headers.glob("cuda*Typedefs.h"))
    versions: dict[str, list[int]] = {}
    for name, version in sorted(set(re.findall(r"\*\s*PFN_(cu\w+?)_v(\d+)\)", text))):
        versions.setdefault(name, []).append(int(version))
    return versions
