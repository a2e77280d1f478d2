"""Modules and libraries that the program loads while it runs, and the driver's linker."""

import os
import struct
from dataclasses import dataclass, field

from fragprobe.kernel.assembled import assemble
from fragprobe.kernel.build.wrappers.assembler import with_ptx
from fragprobe.kernel.images import elf, fatbins
from fragprobe.kernel.runtime.calls import Int, Unsigned, answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.modules import REBUILD, BoundFunction, DeviceCode, Image
from fragprobe.kernel.runtime.status import Refusal, Status, require
from fragprobe.toolchain.nvcc import CompileError

_WRAPPER = struct.Struct("4xi2Q")
"""What nvcc puts round a fatbin: its version, the fatbin, and in version 2 those that it was linked from."""
_WRAPPER_MAGIC, _LINKED = b"\xb1\x43\x62\x46", 2
_INFO_LOG, _INFO_LOG_SIZE, _ERROR_LOG, _ERROR_LOG_SIZE = 3, 4, 5, 6  # of CUjit_option
_INPUTS = {0: "cubin", 1: "PTX", 2: "fatbin", 3: "object"}  # of CUjitInputType
_LAZY_LOADING = 2
_LARGEST_CUBIN = 1 << 31


@dataclass
class _Link:
    error_log: tuple[int, int]
    texts: list[bytes] = field(default_factory=list)


class _Loaded:
    def __init__(self) -> None:
        self.functions: dict[DeviceCode, dict[str, int]] = {}
        self.owners: dict[int, int] = {}
        """The context of each module. A library has none."""
        self.bound: dict[BoundFunction, int] = {}
        self.links: dict[int, _Link] = {}


def read_image(context: Context, address: int) -> Image:
    host = context.host
    start = host.read(address, 4)
    if start == _WRAPPER_MAGIC:
        version, fatbin, parts_at = _WRAPPER.unpack(host.read(address, _WRAPPER.size))
        parts: list[bytes] = []
        while version == _LINKED and (part := host.read_numbers(parts_at + 8 * len(parts), 1)[0]):
            parts.append(read_image(context, part).data)
        return Image(read_image(context, fatbin).data, parts)
    if start == fatbins.MAGIC:
        return Image(host.read(address, sum(fatbins.HEADER.unpack(host.read(address, fatbins.HEADER.size)))))
    if start == elf.MAGIC:
        size = elf.file_size(host.read(address, elf.HEADER_SIZE))
        require(size < _LARGEST_CUBIN, Status.INVALID_IMAGE, "its cubin is damaged")
        return Image(host.read(address, size))
    return Image(host.read_string(address).encode())


def read_file(context: Context, name: int) -> bytes:
    path = os.path.join(f"/proc/{context.pid}/cwd", context.host.read_string(name))
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise Refusal(Status.FILE_NOT_FOUND, f"{os.path.basename(path)}: {error.strerror}") from None


def _clear_logs(context: Context, count: int, options: int, values: int) -> tuple[int, int]:
    """Returns the address and the size of the one for errors. The other options only steer the optimiser."""
    read = context.host.read_numbers
    given = dict(zip(read(options, count, 4), read(values, count), strict=True))
    logs = [
        (given.get(log, 0), given.get(size, 0) % 2**32)
        for log, size in ((_INFO_LOG, _INFO_LOG_SIZE), (_ERROR_LOG, _ERROR_LOG_SIZE))
    ]
    for log in logs:
        _write_log(context, log, "")
    return logs[1]


def _write_log(context: Context, log: tuple[int, int], text: str) -> None:
    if all(log):
        context.host.write_text(*log, text)


def _load(context: Context, out: int, image: Image, error_log: tuple[int, int] = (0, 0)) -> None:
    require(out)
    code = context.modules.new_code(lambda: image)
    try:
        code.load()
    except Refusal as refusal:
        _write_log(context, error_log, str(refusal))
        raise
    context.notice_new_code()
    context.modules.by_handle[handle := context.new_handle()] = code
    if context.call_name.startswith("cuModule"):
        context.state(_Loaded).owners[handle] = context.contexts.current(context.thread)
    context.host.write_size(out, handle)


def _code(context: Context, handle: int) -> DeviceCode:
    require(handle in context.modules.by_handle, Status.INVALID_HANDLE, "its module is not loaded")
    return context.modules.by_handle[handle]


@answers("cuModuleLoad")
def load_file(context: Context, out: int, name: int) -> None:
    _load(context, out, Image(read_file(context, name)))


@answers("cuModuleLoadData", "cuModuleLoadFatBinary")
def load_data(context: Context, out: int, image: int) -> None:
    _load(context, out, read_image(context, image))


@answers("cuModuleLoadDataEx")
def load_with_options(
    context: Context, out: int, image: int, count: Unsigned, options: int, values: int
) -> None:
    _load(context, out, read_image(context, image), _clear_logs(context, count, options, values))


@answers("cuLibraryLoadData", "cudaLibraryLoadData", needs_device=False)
def load_library(context: Context, out: int, image: int, options: int, values: int, count: Unsigned) -> None:
    load_with_options(context, out, image, count, options, values)


@answers("cuLibraryLoadFromFile", "cudaLibraryLoadFromFile", needs_device=False)
def load_library_file(
    context: Context, out: int, name: int, options: int, values: int, count: Unsigned
) -> None:
    _load(context, out, Image(read_file(context, name)), _clear_logs(context, count, options, values))


@answers("cuModuleUnload", "cuLibraryUnload", "cudaLibraryUnload", needs_device=False)
def unload(context: Context, handle: int) -> None:
    context.modules.forget_names(_code(context, handle))
    code, functions = context.modules.by_handle.pop(handle), context.state(_Loaded).functions
    functions.pop(code, None)
    context.order.wait_for(None)
    for address in code.give_up_variables():
        context.order.forget(address)
        context.memory.free(address, may_be_variable=True)


@answers("cuLibraryGetModule")
def module_of_library(context: Context, out: int, handle: int) -> None:
    _code(context, handle)
    context.host.write_size(out, handle)


@answers("cuModuleGetLoadingMode", needs_device=False)
def loading_mode(context: Context, out: int) -> None:
    context.host.write_int(out, _LAZY_LOADING)


@answers("cuLibraryGetKernel", "cudaLibraryGetKernel", needs_device=False)
def get_kernel(context: Context, out: int, handle: int, name_at: int) -> None:
    context.host.write_size(out, _kernel(context, handle, context.host.read_string(name_at)))


@answers("cuModuleGetFunction", needs_device=False)
def get_function(context: Context, out: int, handle: int, name_at: int) -> None:
    context.host.write_size(out, _function(context, handle, context.host.read_string(name_at)))


@answers(
    "cuLibraryGetKernelCount", "cudaLibraryGetKernelCount", "cuModuleGetFunctionCount", needs_device=False
)
def count_kernels(context: Context, out: int, handle: int) -> None:
    context.host.write_int(out, len(_code(context, handle).kernel_names()))


@answers(
    "cuLibraryEnumerateKernels",
    "cudaLibraryEnumerateKernels",
    "cuModuleEnumerateFunctions",
    needs_device=False,
)
def list_kernels(context: Context, out: int, most: Unsigned, handle: int) -> None:
    require(out)
    get = _function if context.call_name.startswith("cuModule") else _kernel
    for index, name in enumerate(_code(context, handle).kernel_names()[:most]):
        context.host.write_size(out + 8 * index, get(context, handle, name))


def _function(context: Context, handle: int, name: str) -> int:
    owner = context.state(_Loaded).owners.get(handle) or context.contexts.current(context.thread)
    return _bind(context, _kernel(context, handle, name), owner)


@answers("cuKernelGetFunction", "cudaGetFuncBySymbol")
def function_of_kernel(context: Context, out: int, kernel: int) -> None:
    context.modules.kernel(kernel)
    context.host.write_size(out, _bind(context, kernel, context.contexts.current(context.thread)))


def _bind(context: Context, kernel: int, owner: int) -> int:
    function, bound = BoundFunction(context.modules.unbound(kernel), owner), context.state(_Loaded).bound
    if function not in bound:
        bound[function] = context.new_handle()
        context.modules.functions[bound[function]] = function
    return bound[function]


def _kernel(context: Context, handle: int, name: str) -> int:
    code = _code(context, handle)
    functions = context.state(_Loaded).functions.setdefault(code, {})
    if name not in functions:
        require(code.kernel(name), Status.NOT_FOUND, f"its module has no kernel {name}")
        functions[name] = context.new_handle()
        context.modules.register_name(functions[name], code, lambda: name)
    return functions[name]


@answers("cuModuleGetGlobal_v2", "cuLibraryGetGlobal", "cudaLibraryGetGlobal")
def get_global(context: Context, address_out: int, size_out: int, handle: int, name_at: int) -> None:
    code, name = _code(context, handle), context.host.read_string(name_at)
    if not (variable := code.variable(name)):
        raise Refusal(Status.NOT_FOUND, f"its module has no variable {name}")
    context.host.write_sizes((address_out, size_out), variable)


@answers("addPtx", needs_device=False)
def add_ptx(context: Context, cubin: int, size: int, ptx: int, size_out: int, out: int) -> None:
    """To what NVRTC has compiled, or a library has had in its cache."""
    give_with_ptx(context, context.host.read(cubin, size), [context.host.read_c_string(ptx)], size_out, out)


def give_with_ptx(context: Context, cubin: bytes, texts: list[bytes], size_out: int, out: int) -> None:
    whole = with_ptx(cubin, texts) if texts else cubin
    context.host.write_size(size_out, len(whole))
    if out:
        context.host.write(out, whole)


@answers("cuLinkCreate_v2")
def create_link(context: Context, count: Unsigned, options: int, values: int, out: int) -> None:
    link = _Link(_clear_logs(context, count, options, values))
    context.state(_Loaded).links[handle := context.new_handle()] = link
    context.host.write_size(out, handle)


def _link(context: Context, handle: int) -> _Link:
    links = context.state(_Loaded).links
    require(handle in links, Status.INVALID_HANDLE)
    return links[handle]


def _add_input(context: Context, handle: int, kind: int, data: bytes) -> None:
    link = _link(context, handle)
    if kind not in _INPUTS:
        if b"cuda_device_runtime" in data:  # libcudadevrt, which `assemble` links anyway
            return
        raise context.cannot_run("fragprobe links only PTX, cubins, fatbins and objects, and not libraries.")
    try:
        texts = fatbins.choose(fatbins.of_object(data), context.chip.number).ptx
    except fatbins.OtherArchitecture as targets:
        raise Refusal(Status.NO_KERNEL_IMAGE, f"it was built only for {targets}") from None
    except fatbins.DamagedImage:
        raise Refusal(Status.INVALID_PTX if _INPUTS[kind] == "PTX" else Status.INVALID_IMAGE) from None
    if not texts:
        raise context.cannot_run(f"There is no PTX in the {_INPUTS[kind]} that the program links. {REBUILD}")
    link.texts += texts


@answers("cuLinkAddData_v2")
def add_data(context: Context, handle: int, kind: Int, data: int, size: int) -> None:
    _add_input(context, handle, kind, context.host.read(data, size))


@answers("cuLinkAddFile_v2")
def add_file(context: Context, handle: int, kind: Int, name: int) -> None:
    _add_input(context, handle, kind, read_file(context, name))


@answers("cuLinkComplete")
def complete_link(context: Context, handle: int, cubin_out: int, size_out: int) -> None:
    link = _link(context, handle)
    texts = [text.decode(errors="replace") for text in link.texts]
    try:
        cubin = assemble(texts, context.result.arch, context.toolkit.toolchain, is_linked=True).cubin
    except CompileError as error:
        _write_log(context, link.error_log, error.output)
        raise Refusal(Status.INVALID_PTX, error.output.strip().splitlines()[0]) from None
    whole = with_ptx(cubin, link.texts)
    context.host.write_sizes((cubin_out, size_out), (context.host.keep(whole), len(whole)))


@answers("cuLinkDestroy")
def destroy_link(context: Context, handle: int) -> None:
    _link(context, handle)
    del context.state(_Loaded).links[handle]
