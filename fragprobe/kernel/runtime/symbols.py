"""The calls with which a program announces its kernels and variables, and asks about them."""

import struct
from hashlib import sha256

from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.memory import share_with_host
from fragprobe.kernel.runtime.status import Status, require

_FATBIN_HEADER = struct.Struct("6xHQ")  # its own size, and that of what follows


@answers("__cudaRegisterFatBinary", needs_device=False)
def register_module(context: Context, handle: int, fatbin: int) -> None:
    size = sum(_FATBIN_HEADER.unpack(context.host.read(fatbin, _FATBIN_HEADER.size)))
    context.modules.register_module(handle, sha256(context.host.read(fatbin, size)).hexdigest())


@answers("__cudaRegisterFunction", "__cudaRegisterVar", needs_device=False)
def register_name(context: Context, handle: int, host_address: int, name: int) -> None:
    context.modules.register_name(host_address, handle, context.host.read_string(name))


@answers("__cudaRegisterManagedVar", needs_device=False)
def register_managed(context: Context, handle: int, pointer: int, name: int) -> None:
    """Host code reaches the variable through `pointer`, so its address on the host is the device's."""
    register_name(context, handle, pointer, name)
    address, size = context.modules.symbol(pointer)
    register_name(context, handle, address, name)
    require(context.host.allow(address, size), Status.OUT_OF_MEMORY)
    context.managed_variables.add(address)
    share_with_host(context, address)
    context.host.write_size(pointer, address)


@answers("cudaGetSymbolAddress")
def symbol_address(context: Context, out: int, symbol: int) -> None:
    context.host.write_size(out, context.modules.symbol(symbol)[0])


@answers("cudaGetSymbolSize")
def symbol_size(context: Context, out: int, symbol: int) -> None:
    context.host.write_size(out, context.modules.symbol(symbol)[1])


@answers("cudaGetKernel", "cudaGetFuncBySymbol")
def kernel_handle(context: Context, out: int, function: int) -> None:
    context.modules.kernel(function)
    context.host.write_size(out, function)
