"""Explain how a program ended, and report what it overlooked."""

import signal

from fragprobe.kernel.result import Ending
from fragprobe.kernel.runtime.chips import PORTABLE_CLUSTER
from fragprobe.kernel.runtime.context import EXTENDED_LAUNCHES, Context
from fragprobe.kernel.runtime.modules import REBUILD
from fragprobe.kernel.runtime.process import LastNote
from fragprobe.kernel.runtime.unlinked import refuse_touched_variable
from fragprobe.kernel.runtime.unnoticed import report_failures
from fragprobe.machine.memory import BASE
from fragprobe.ptx.errors import CannotRun, Finding

_PROBLEMS = {
    1: "fragprobe does not implement CUDA calls from a forked process.",
    2: "The program has no room in its addresses for device memory, as under ulimit -v or ThreadSanitizer.",
    3: "The program has closed a file that was not its own: the one through which it reaches fragprobe.",
    4: f"The program was linked with -static, so fragprobe cannot attach to it. {REBUILD}",
}
"""By the numbers of cuda/runtime/process.cpp."""


def explain(context: Context, status: int, note: LastNote) -> Ending:
    if note.problem:
        raise CannotRun(_PROBLEMS[note.problem])
    if context.result.kernel and not status:  # another process's kill leaves no note either
        raise CannotRun("The program ended or was killed during a launch, which was therefore not checked.")
    if status >= 0:
        return Ending(
            status, f"The program exited with status {status}.{_small_device(context) * bool(status)}"
        )
    refuse_touched_variable(context, note)
    explanation = f"The program was killed by signal {-status} ({signal.strsignal(-status)})."
    address, memory = note.fault_address, context.memory
    if allocation := memory.find(address):
        explanation += (
            f" Host code touched device memory, {address - allocation.start:,} bytes into {allocation}."
            " Copy it with cudaMemcpy, or allocate it with cudaMallocManaged."
        )
    elif 0 <= address - BASE < len(memory.buffer):
        explanation += f" Host code touched {address:#x}, {memory.describe_stray(address)}."
    else:
        explanation += _small_device(context)
    return Ending(status, explanation, (context.code.site("host", note.stack),))


def _small_device(context: Context) -> str:
    """CUTLASS then gives up or asks for an empty grid, so we never learn the size of its clusters."""
    count, result = context.chip.multiprocessors, context.result
    may_have_clusters = context.chip.max_cluster and context.code.cuda_names & EXTENDED_LAUNCHES
    if not may_have_clusters or count >= PORTABLE_CLUSTER or result.findings:
        return ""
    return (
        f" If its clusters have more blocks than {count}, raise --multiprocessors: host code that sizes its "
        "grid by the device may need room for one."
    )


def add_oversights(context: Context) -> None:
    result = context.result
    context.runner.judge_stored_garbage()
    report_failures(context, has_ended=result.ending is not None)
    if context.ran_out_of_memory:
        message = (
            f"An allocation failed, since fragprobe's device has {context.memory.limit >> 30} GiB in all."
        )
        result.add_warning(Finding("out-of-memory", message, ()))
    if context.runner.printed:
        message = (
            "A kernel's printf output was lost, as it can be on a GPU: the program ended without waiting "
            "for the kernel. Call cudaDeviceSynchronize."
        )
        result.add_warning(Finding("lost-output", message, ()))
