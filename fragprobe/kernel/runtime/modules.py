"""The program's kernels and device variables, by the addresses or handles through which it names them."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import NamedTuple

from fragprobe.findings.demangle import short_name
from fragprobe.kernel.assembled import assemble, is_serialised
from fragprobe.kernel.images import elf, fatbins
from fragprobe.kernel.images.resources import Resources, read_resources
from fragprobe.kernel.runtime import chips
from fragprobe.kernel.runtime.status import Refusal, Status
from fragprobe.machine.device import Device
from fragprobe.machine.launch import Dim3
from fragprobe.ptx.errors import CannotRun
from fragprobe.ptx.parse.module import Function, Module
from fragprobe.ptx.types import WARP
from fragprobe.toolchain.nvcc import CompileError, Toolchain

REBUILD = "Build it again under fragprobe exec, or give fragprobe run its source file."


class Image(NamedTuple):
    """A fatbin, a cubin or PTX."""

    data: bytes
    parts: Sequence[bytes] = ()
    """The relocatable ones that it was linked from."""


class DeviceCode:
    """What the device would run of one image. It is read when it is first needed, as a driver does."""

    def __init__(self, read: Callable[[], Image], device: Device, toolchain: Toolchain) -> None:
        self._read, self._device, self._toolchain = read, device, toolchain
        self.is_unloaded = False

    def load(self) -> None:
        """Raises `Refusal` where a driver would refuse it."""
        _ = self.resources

    @cached_property
    def resources(self) -> dict[str, Resources]:
        arch, cubin = self._device.arch, self._code.cubin
        try:
            cubin = cubin or assemble(self._texts, arch, self._toolchain, self._is_linked).cubin
        except CompileError as error:
            raise Refusal(Status.INVALID_PTX, error.output.strip().splitlines()[0]) from None
        try:
            return read_resources(cubin, arch.number)
        except (struct.error, LookupError):
            raise Refusal(Status.INVALID_IMAGE, "its cubin is damaged") from None

    def kernel(self, name: str) -> "RegisteredKernel | None":
        if name not in self.resources:
            return None
        for module in self._modules:
            if name in module.functions:
                function = module.functions[name]
                return RegisteredKernel(function, self.resources[name], self) if function.is_kernel else None
        raise self._no_ptx(name)

    def kernel_names(self) -> list[str]:
        return [name for name in self.resources if self.kernel(name)]

    def variable(self, name: str) -> tuple[int, int] | None:
        """Its device address and its size."""
        linker = self._device.linker
        for module in self._modules:
            variable = linker.variable(module, name)
            if variable and not variable.is_extern and variable.space in ("global", "const"):
                return linker.variable_address(module, variable), variable.size
        if not self._modules:
            raise self._no_ptx(name)
        return None

    def give_up_variables(self) -> list[int]:
        """The addresses of those that have been allocated."""
        return self._device.linker.forget_variables(self._modules) if "_modules" in vars(self) else []

    def serialises_wgmma(self, kernel: str) -> bool:
        return is_serialised(kernel, self._texts, self._device.arch, self._toolchain, self._is_linked)

    @cached_property
    def _image(self) -> Image:
        return self._read()

    @cached_property
    def _code(self) -> fatbins.Code:
        if not self._image.parts:
            return self._choose(self._image.data)
        ptx = [text for part in self._image.parts for text in self._choose(part).ptx]
        try:
            return fatbins.Code(ptx, self._choose(self._image.data).cubin)
        except Refusal:  # then the driver links the parts' PTX
            return fatbins.Code(ptx, None)

    @property
    def _is_linked(self) -> bool:
        return bool(self._image.parts) or len(self._code.ptx) > 1

    @cached_property
    def _texts(self) -> list[str]:
        return [text.decode(errors="replace") for text in self._code.ptx]

    @cached_property
    def _modules(self) -> list[Module]:
        return [self._device.load(text, group=self) for text in self._texts]

    def _choose(self, image: bytes) -> fatbins.Code:
        number = self._device.arch.number
        try:
            return fatbins.choose(image, number)
        except fatbins.OtherArchitecture as targets:
            reason = f"it was built only for {targets}, and the device is sm_{number}"
            is_text = not image.startswith((fatbins.MAGIC, elf.MAGIC))
            raise Refusal(Status.INVALID_PTX if is_text else Status.NO_KERNEL_IMAGE, reason) from None
        except fatbins.DamagedImage:
            raise Refusal(Status.INVALID_IMAGE, "it is no fatbin, cubin or PTX") from None

    def _no_ptx(self, name: str) -> CannotRun:
        return CannotRun(f"There is no PTX for {short_name(name)}, which is what fragprobe runs. {REBUILD}")


@dataclass
class RegisteredKernel:
    function: Function
    resources: Resources
    code: DeviceCode
    attributes: dict[str, int] = field(default_factory=dict)
    """What the program has set, by the names of cudaFuncAttributes."""
    cache_config: int = 0
    accepted_shapes: dict[tuple[Dim3, int, Dim3], Dim3 | None] = field(default_factory=dict)
    """The cluster for each block, dynamic shared memory and asked cluster that these attributes allow."""

    @property
    def max_dynamic_shared(self) -> int:
        return self.attributes.get("maxDynamicSharedSizeBytes", chips.DEFAULT_SHARED - self.resources.shared)

    @property
    def launch_bound(self) -> int:
        return prod(self.function.directives.get("maxntid", (chips.MAX_THREADS,)))

    @property
    def max_threads(self) -> int:
        return min(
            chips.MAX_THREADS, self.launch_bound, chips.warps_that_fit(self.resources.registers) * WARP
        )

    @property
    def required_cluster(self) -> Dim3 | None:
        x, y, z = (self.attributes.get(f"requiredCluster{axis}", 0) for axis in ("Width", "Height", "Depth"))
        return self.directive("reqnctapercluster") or ((x, y, z) if x or y or z else None)

    def directive(self, name: str) -> Dim3 | None:
        if name not in self.function.directives:
            return None
        x, y, z, *_ = (*self.function.directives[name], 1, 1)
        return x, y, z


class _Name(NamedTuple):
    code: DeviceCode
    read: Callable[[], str]


class BoundFunction(NamedTuple):
    """A CUfunction, which is a kernel in one context."""

    kernel: int
    owner: int


class Modules:
    def __init__(self, device: Device, toolchain: Toolchain) -> None:
        self._device, self._toolchain = device, toolchain
        self.by_handle: dict[int, DeviceCode] = {}
        self._names: dict[int, _Name] = {}
        self._kernels: dict[int, RegisteredKernel] = {}
        self.functions: dict[int, BoundFunction] = {}
        """By their handles."""

    def new_code(self, read: Callable[[], Image]) -> DeviceCode:
        return DeviceCode(read, self._device, self._toolchain)

    def register_name(self, address: int, code: DeviceCode, read: Callable[[], str]) -> None:
        """Several files may register one instance of a template.

        A new library may lie where an old one did.
        """
        if address not in self._names or self._names[address].code.is_unloaded:
            self._names[address] = _Name(code, read)
            self._kernels.pop(address, None)

    def forget_names(self, code: DeviceCode) -> None:
        for address in [address for address, name in self._names.items() if name.code is code]:
            del self._names[address]
            self._kernels.pop(address, None)

    def unbound(self, address: int) -> int:
        return self.functions[address].kernel if address in self.functions else address

    def name(self, address: int) -> str:
        """Empty if nothing is registered there."""
        address = self.unbound(address)
        return self._names[address].read() if address in self._names else ""

    def kernel(self, address: int) -> RegisteredKernel:
        address = self.unbound(address)
        if address not in self._kernels:
            name = self._names.get(address)
            if not (kernel := name and name.code.kernel(name.read())):
                failure = Status.INVALID_HANDLE if address else Status.INVALID_DEVICE_FUNCTION
                raise Refusal(failure, "the function is no kernel")
            self._kernels[address] = kernel
        return self._kernels[address]

    def symbol(self, address: int) -> tuple[int, int]:
        """The device address and the size of a variable."""
        name = self._names.get(address)
        if not (variable := name and name.code.variable(name.read())):
            raise Refusal(Status.INVALID_SYMBOL)
        return variable

    def reset(self) -> None:
        self._kernels.clear()
        self._device.linker.initialise_again()
