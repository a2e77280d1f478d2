"""The program's kernels and device variables, by the host addresses through which it names them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from fragprobe.kernel.build.program import DeviceCode
from fragprobe.kernel.build.resources import Resources
from fragprobe.kernel.runtime import chips
from fragprobe.kernel.runtime.status import Refusal, Status
from fragprobe.machine.device import Device
from fragprobe.machine.launch import Dim3
from fragprobe.ptx.errors import CannotRun
from fragprobe.ptx.parse.module import Function, Module
from fragprobe.ptx.types import WARP


@dataclass
class RegisteredKernel:
    function: Function
    resources: Resources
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


class _Loaded(NamedTuple):
    module: Module
    code: DeviceCode


class Modules:
    def __init__(self, device_code: Sequence[DeviceCode], device: Device) -> None:
        self._device = device
        self._loaded = [_Loaded(device.load(code.ptx), code) for code in device_code]
        self._by_handle: dict[int, list[_Loaded]] = {}
        self._names: dict[int, tuple[int, str]] = {}
        """The handle of the module, and the name in it."""
        self._kernels: dict[int, RegisteredKernel] = {}

    def register_module(self, handle: int, fatbin_digest: str) -> None:
        """All relocatable code comes under one handle, with the fatbin that the device linker made."""
        own = [each for each in self._loaded if each.code.fatbin_digest == fatbin_digest]
        self._by_handle[handle] = own or [each for each in self._loaded if each.code.is_relocatable]

    def register_name(self, host_address: int, handle: int, name: str) -> None:
        self._names.setdefault(host_address, (handle, name))

    def kernel(self, host_address: int) -> RegisteredKernel:
        if host_address not in self._kernels:
            failure = Status.INVALID_HANDLE if host_address else Status.INVALID_DEVICE_FUNCTION
            name, candidates = self._look_up(host_address, failure)
            for module, code in candidates:
                if name in module.functions:
                    resources = code.resources[name]
                    self._kernels[host_address] = RegisteredKernel(module.functions[name], resources)
                    break
            else:
                raise _not_compiled_here(name)
        return self._kernels[host_address]

    def symbol(self, host_address: int) -> tuple[int, int]:
        """The device address and the size of a variable."""
        name, candidates = self._look_up(host_address, Status.INVALID_SYMBOL)
        if any(name in module.functions for module, _ in candidates):
            raise Refusal(Status.INVALID_SYMBOL)
        for module, _ in candidates:
            if (variable := self._device.linker.variable(module, name)) and not variable.is_extern:
                return self._device.linker.variable_address(module, variable), variable.size
        raise _not_compiled_here(name)

    def reset(self) -> None:
        self._kernels.clear()
        self._device.linker.initialise_again()

    def _look_up(self, host_address: int, failure: Status) -> tuple[str, list[_Loaded]]:
        if host_address not in self._names:
            raise Refusal(failure, "the function is no kernel")
        handle, name = self._names[host_address]
        return name, self._by_handle[handle]


def _not_compiled_here(name: str) -> CannotRun:
    return CannotRun(
        f"There is no PTX for {name}. Give fragprobe its source file, and not an object or library."
    )
