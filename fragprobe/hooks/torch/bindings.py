"""The names that `torch.cuda` needs in `torch._C`, for torch's CPU build.

Streams, events and memory are those that torch has for any accelerator, over cuda/torch/device.cpp.
"""

from __future__ import annotations

import ctypes
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

from ..runtime import device, refuse, replaces, stand_in

_CUDA = 1  # of c10::DeviceType
_ATTRIBUTES = {  # of CUdevice_attribute
    "max_threads_per_block": 1,
    "shared_memory_per_block": 8,
    "warp_size": 10,
    "clock_rate": 13,
    "multi_processor_count": 16,
    "is_integrated": 18,
    "pci_bus_id": 33,
    "pci_device_id": 34,
    "memory_clock_rate": 36,
    "memory_bus_width": 37,
    "L2_cache_size": 38,
    "max_threads_per_multi_processor": 39,
    "pci_domain_id": 50,
    "shared_memory_per_multiprocessor": 81,
    "regs_per_multiprocessor": 82,
    "is_multi_gpu_board": 84,
    "shared_memory_per_block_optin": 97,
}
_WITHOUT_EFFECT = (
    *(
        "_cuda_emptyCache",
        "_host_emptyCache",
        "_cuda_ipc_collect",
        "_cuda_clearCublasWorkspaces",
    ),
    *("_cuda_setMemoryFraction", "_cuda_set_cudnn_benchmark_limit"),
)

# The CPU has none of cuDNN's kernels, nor CUDA's fused ones for attention. So these hold whatever a program
# asks.
_FIXED_SETTINGS = {
    "_set_cudnn_enabled": False,
    "_set_sdp_use_flash": False,
    "_set_sdp_use_mem_efficient": False,
    "_set_sdp_use_cudnn": False,
    "_set_sdp_use_math": True,
}


def add(core: Any) -> None:
    declared = Path(core.__file__).with_name("_C").joinpath("__init__.pyi").read_text(encoding="utf-8")
    names: dict[str, Any] = {name: _lacking(name) for name in re.findall(r"(?m)^def (_cuda_\w+)", declared)}
    names |= {name: (lambda *arguments: None) for name in _WITHOUT_EFFECT}
    names |= _devices(core) | _streams(core)
    ranges = ("rangePushA", "rangePop", "rangeStartA", "rangeEnd", "markA")
    names["_nvtx"] = SimpleNamespace(**dict.fromkeys(ranges, lambda *arguments: 0))
    vars(core).update(names, _has_cuda=True)


def replace_in_any_build(core: Any) -> None:
    for name, value in _FIXED_SETTINGS.items():
        getattr(core, name)(value)
        replaces(core, name)(lambda original, wish: None)
    core._cuda_sleep = lambda cycles: None
    core._graph_pool_handle = _lacking("CUDA graphs")
    core._CUDAGraph = type("_CUDAGraph", (), {"__new__": _lacking("CUDA graphs")})
    core._cuda_memoryStats = lambda index: core._accelerator_getDeviceStats(index)
    core._cuda_resetPeakMemoryStats = lambda index: core._accelerator_resetPeakStats(index)
    core._cuda_resetAccumulatedMemoryStats = lambda index: core._accelerator_resetAccumulatedStats(index)


def _lacking(name: str) -> Callable[..., NoReturn]:
    return lambda *arguments, **options: refuse(f"fragprobe does not implement torch's {name}.")


class _Properties(SimpleNamespace):
    def __init__(self, index: int) -> None:
        card, value = device(), ctypes.c_int()
        self.name, (self.major, self.minor), self.total_memory = card.name, card.capability, card.memory
        self.gcnArchName, self.uuid = card.name, "00000000-0000-0000-0000-000000000000"
        for name, number in _ATTRIBUTES.items():
            stand_in.cudaDeviceGetAttribute(ctypes.byref(value), number, index)
            setattr(self, name, value.value)


def _devices(core: Any) -> dict[str, Any]:
    def initialise() -> None:
        torch, properties = sys.modules["torch"], _Properties(0)
        stand_in.cudaSetDevice(0)
        vars(torch.cuda).update(
            default_generators=(torch.ops.fragprobe.default_generator(),),
            _get_device_properties=lambda index: properties,
        )

    def exchange(index: int) -> int:
        return -1 if index < 0 else int(core._accelerator_exchangeDevice(index))

    major, minor = map(int, device().toolkit.split("."))
    runtime = SimpleNamespace(
        cudaMemGetInfo=lambda index: core._accelerator_getMemoryInfo(index),
        cudaProfilerStart=lambda: 0,
        cudaProfilerStop=lambda: 0,
        cudaError=SimpleNamespace(success=0),
    )
    # Each must be a function of its own, since dynamo keeps a rule for each.
    return {
        "_cudart": runtime,
        "_CudaDeviceProperties": _Properties,
        "_cuda_init": initialise,
        "_cuda_isInBadFork": lambda: bool(stand_in.fragprobe_has_forked()),
        "_cuda_getCompiledVersion": lambda: 1000 * major + 10 * minor,
        "_cuda_getArchFlags": lambda: "sm_{}{}".format(*device().capability),
        "_cuda_getDeviceCount": lambda: 1,
        "_cuda_getDevice": lambda: 0,
        "_cuda_setDevice": lambda index: exchange(index),
        "_cuda_exchangeDevice": lambda index: exchange(index),
        "_cuda_maybeExchangeDevice": lambda index: exchange(index),
        "_cuda_hasPrimaryContext": lambda index: bool(stand_in.fragprobe_is_attached()),
        "_cuda_canDeviceAccessPeer": lambda index, other: False,
        "_cuda_synchronize": lambda: core._accelerator_synchronizeDevice(0),
        "_cuda_getAllocatorBackend": lambda: "native",
        "_cuda_getMemoryFraction": lambda index: 1.0,
        "_cuda_isHistoryEnabled": lambda: False,
        "_cuda_get_sync_debug_mode": lambda: 0,
        "_cuda_get_cudnn_benchmark_limit": lambda: 0,
    }


def _streams(core: Any) -> dict[str, Any]:
    """A stream's id is its handle."""

    class Stream(core.Stream):  # type: ignore[misc]
        def __new__(cls, priority: int = 0, stream_ptr: int | None = None, **given: int) -> Any:
            handle = given.get("stream_id", stream_ptr)
            if handle is None:
                return super().__new__(cls, "cuda", priority=priority)
            return super().__new__(cls, stream_id=handle, device_index=0, device_type=_CUDA)

        @property
        def cuda_stream(self) -> int:
            return int(self.stream_id)

        @property
        def priority(self) -> int:
            value = ctypes.c_int()
            stand_in.cudaStreamGetPriority(ctypes.c_void_p(self.stream_id), ctypes.byref(value))
            return value.value

        @staticmethod
        def priority_range() -> tuple[int, int]:
            return 0, -3

    class Event(core.Event):  # type: ignore[misc]
        def __new__(cls, enable_timing: bool = False, interprocess: bool = False, **hints: bool) -> Any:
            if interprocess:
                refuse("fragprobe does not implement events that processes share.")
            return super().__new__(cls, "cuda", enable_timing=enable_timing)

        @property
        def cuda_event(self) -> int:
            return int(self.event_id)

        def elapsed_time(self, end: Any) -> float:
            """That of the base class takes no subclass."""
            milliseconds, handles = ctypes.c_float(), map(ctypes.c_void_p, (self.event_id, end.event_id))
            if stand_in.cudaEventElapsedTime(ctypes.byref(milliseconds), *handles):
                stand_in.cudaGetLastError()
                raise ValueError("Both events must have enable_timing=True, and must have been recorded.")
            return milliseconds.value

    def set_stream(stream_id: int, device_index: int, device_type: int) -> None:
        core._accelerator_setStream(Stream(stream_id=stream_id))

    return {
        "_CudaStreamBase": Stream,
        "_CudaEventBase": Event,
        "_cuda_getCurrentRawStream": lambda index: core._accelerator_getStream(0).stream_id,
        "_cuda_getCurrentStream": lambda index: (core._accelerator_getStream(0).stream_id, 0, _CUDA),
        "_cuda_getDefaultStream": lambda index: (0, 0, _CUDA),
        "_cuda_getStreamFromExternal": lambda handle, index: (handle, 0, _CUDA),
        "_cuda_setStream": set_stream,
        "_cuda_isCurrentStreamCapturing": lambda: False,
    }
