"""One run of the built program, on fresh copies of the tensors."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fragprobe.kernel.build.program import Program
from fragprobe.kernel.runner import Runner
from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.serve import serve
from fragprobe.kernel.trace.tensors import TensorOption
from fragprobe.machine.memory import GlobalMemory
from fragprobe.machine.rows import Rows
from fragprobe.ptx.errors import CannotRun
from fragprobe.ptx.types import Array, Mask

_UNWRITTEN = 0xFF
"""Each byte of an output that has no contents. In every float type, that makes a NaN."""


class FinishedRun(NamedTuple):
    runner: Runner
    addresses: dict[str, int]
    values: dict[str, Array]
    """Of each tensor, when the program had ended."""

    def never_written(self, tensor: TensorOption) -> Mask:
        """The elements of which no kernel and no copy has written every byte."""
        flags = self.runner.device.memory.shadows.never_written(self.addresses[tensor.name], tensor.size)
        if not flags.any():
            return np.zeros(tensor.shape, np.bool_)
        return np.asarray(flags.reshape(*tensor.shape, -1).any(axis=-1))


def execute(
    program: Program,
    tensors: Sequence[TensorOption],
    contents: Mapping[str, Array],
    make_runner: Callable[[GlobalMemory], Runner],
    is_quiet: bool = False,
    outputs: Collection[str] = (),
) -> FinishedRun:
    """A tensor that is missing from `contents` starts unwritten. Every run puts it at the same address."""

    def prepare(memory: GlobalMemory) -> Runner:
        runner = make_runner(memory)
        runner.tensor_addresses = [_upload(runner, each, contents.get(each.name)) for each in tensors]
        placed = zip(tensors, runner.tensor_addresses, strict=True)
        runner.outputs = [Rows(address, each.size) for each, address in placed if each.name in outputs]
        runner.reports_every_refusal = True
        return runner

    runner = serve(program, ["quiet"] if is_quiet else [], prepare)
    addresses = {
        tensor.name: address for tensor, address in zip(tensors, runner.tensor_addresses, strict=True)
    }
    values = {
        tensor.name: _bytes_of(runner, tensor, addresses[tensor.name])
        .view(tensor.type.dtype)
        .reshape(tensor.shape)
        for tensor in tensors
    }
    return FinishedRun(runner, addresses, values)


@answers("traceTensor", needs_device=False)
def give_address(context: Context, out: int, number: int) -> None:
    context.contexts.is_initialised = True  # as the cudaMalloc that this stands for would have it
    context.contexts.use_primary_if_none(context.thread)
    context.host.write_size(out, context.runner.tensor_addresses[number])


def _upload(runner: Runner, tensor: TensorOption, values: Array | None) -> int:
    memory = runner.device.memory
    address = memory.allocate(tensor.size, f"the tensor {tensor.name}")
    if address is None:
        raise CannotRun(f"There is no room for {tensor} in device memory.")
    if values is None:
        _bytes_of(runner, tensor, address)[:] = _UNWRITTEN
        memory.shadows.forget_contents(address)
    else:
        memory.write(address, np.ascontiguousarray(values).tobytes())
    return address


def _bytes_of(runner: Runner, tensor: TensorOption, address: int) -> Array:
    return runner.device.memory.view(address, tensor.size)
