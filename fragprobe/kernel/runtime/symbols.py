"""The calls with which a program announces its kernels and variables, and asks about them."""

import struct
from contextlib import suppress
from enum import IntEnum
from functools import partial

from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.loading import read_image
from fragprobe.kernel.runtime.memory import share_with_host
from fragprobe.kernel.runtime.status import Refusal, Status, require

_REGISTRATION = struct.Struct("4Q")


class _Kind(IntEnum):
    """As in cuda/runtime/modules.h."""

    MODULE = 0
    END_OF_MODULE = 1
    NAME = 2
    MANAGED_VARIABLE = 3


@answers("register", needs_device=False)
def register(context: Context, start: int, count: int) -> None:
    """Of all that the process has loaded since its last call.

    Images and names are read only if they are used.
    """
    modules, host, managed = context.modules, context.host, []
    context.notice_new_code()
    for kind, module, address, name in _REGISTRATION.iter_unpack(
        host.read(start, count * _REGISTRATION.size)
    ):
        if kind == _Kind.MODULE:
            modules.by_handle[module] = modules.new_code(partial(read_image, context, module))
        elif kind == _Kind.END_OF_MODULE:  # its names stay, for the destructors that run later
            if module in modules.by_handle:  # a forked process has not heard of its parent's
                modules.by_handle[module].is_unloaded = True
        else:
            modules.register_name(address, modules.by_handle[module], partial(host.read_string, name))
            if kind == _Kind.MANAGED_VARIABLE:
                managed.append((modules.by_handle[module], address, name))
    for code, pointer, name in managed:
        if not code.is_unloaded:
            with suppress(
                Refusal
            ):  # the pointer stays null, as it does on a card that cannot load the module
                address = _share_variable(context, pointer)
                modules.register_name(address, code, partial(host.read_string, name))


def _share_variable(context: Context, pointer: int) -> int:
    """Host code reaches the variable through `pointer`, so its address on the host is the device's."""
    address, size = context.modules.symbol(pointer)
    require(context.host.allow(address, size), Status.OUT_OF_MEMORY)
    context.managed_variables.add(address)
    share_with_host(context, address)
    context.host.write_size(pointer, address)
    return address


@answers("__cudaInitModule")
def initialise_module(context: Context) -> None:
    """The registrations have come just before."""


@answers("cudaGetSymbolAddress")
def symbol_address(context: Context, out: int, symbol: int) -> None:
    context.host.write_size(out, context.modules.symbol(symbol)[0])


@answers("cudaGetSymbolSize")
def symbol_size(context: Context, out: int, symbol: int) -> None:
    context.host.write_size(out, context.modules.symbol(symbol)[1])


@answers("cudaGetKernel")
def kernel_handle(context: Context, out: int, function: int) -> None:
    context.modules.kernel(function)
    context.host.write_size(out, function)
