"""Give torch a device "cuda" whose own operations run on the CPU. The C++ for that is in cuda/torch.

library      build and load it
bindings     the names that torch's CPU build lacks in `torch._C`
operations   a few that the CPU lacks
inductor     `torch.compile`
extensions   C++ extensions, with `inline_sources` for the lines of `load_inline`
"""

from __future__ import annotations

import os
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import Any

from ..runtime import device, refuse, replaces
from . import bindings, library, operations

TESTED_ON = "2.13 (CPU build) and 2.14 (CUDA build)"


def load_library(spec: ModuleSpec) -> None:
    """Before `torch._C`, which looks only once for the code of each device."""
    library.load(os.path.dirname(spec.origin or "")).fragprobe_take_over_operations()


def add_bindings(core: Any) -> None:
    if not core._has_cuda:
        vars(import_module("torch.version"))["cuda"] = device().toolkit
        bindings.add(core)
    bindings.replace_in_any_build(core)


def finish(torch: Any) -> None:
    replaces(torch.cuda, "_device_count_nvml")(lambda original: -1)  # which would count real cards

    @replaces(torch._C._dynamo.guards, "_empty_strided_cuda")
    def allocate(original: Any, sizes: Any, strides: Any, dtype: Any) -> Any:
        """Compiled code takes this short cut to torch's own allocator."""
        return torch.empty_strided(sizes, strides, dtype=dtype, device="cuda")

    @replaces(torch.UntypedStorage, "__new__")
    def new_storage(original: Any, kind: type, *arguments: Any, **options: Any) -> Any:
        """So does this, and the CPU build refuses."""
        if torch.device(options.get("device") or "cpu").type != "cuda":
            return original(kind, *arguments, **options)
        make = torch.empty if all(isinstance(each, int) for each in arguments) else torch.tensor
        return make(*arguments or [0], dtype=torch.uint8, **options).untyped_storage()

    @replaces(torch.UntypedStorage, "resize_")
    def resize_storage(original: Any, storage: Any, size: int) -> Any:
        """The CPU build refuses this too."""
        if storage.device.type != "cuda":
            return original(storage, size)
        torch.ops.fragprobe.resize_storage(
            torch.empty(0, dtype=torch.uint8, device="cuda").set_(storage), size
        )
        return storage

    @replaces(torch.UntypedStorage, "_share_cuda_")
    def share(original: Any, storage: Any) -> None:
        refuse("fragprobe does not implement sharing torch's CUDA tensors between processes.")

    operations.add(torch)
