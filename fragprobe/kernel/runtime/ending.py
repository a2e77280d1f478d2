"""Explain how a program ended, and warn of what it overlooked."""

import signal

from fragprobe.kernel.demangle import demangle
from fragprobe.kernel.result import Ending
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.errors import error_name
from fragprobe.kernel.runtime.host_lines import host_site
from fragprobe.kernel.runtime.process import LastNote
from fragprobe.ptx.errors import CannotRun, Finding
from fragprobe.ptx.memory.allocator import BASE


def explain(context: Context, status: int, note: LastNote) -> Ending:
    if note.called_after_fork:
        raise CannotRun("fragprobe does not implement CUDA calls from a forked process.")
    if status >= 0:
        return Ending(status, f"The program exited with status {status}.")
    explanation = f"The program was killed by signal {-status} ({signal.strsignal(-status)})."
    address, memory = note.fault_address, context.memory
    if allocation := memory.find(address):
        explanation += (
            f" Host code touched device memory, {address - allocation.start:,} bytes into {allocation}."
            " Copy it with cudaMemcpy, or allocate it with cudaMallocManaged."
        )
    elif 0 <= address - BASE < len(memory.buffer):
        explanation += f" Host code touched {address:#x}, {memory.describe_stray(address)}."
    return Ending(status, explanation, (host_site(context.program, "host", note.stack),))


def add_warnings(context: Context) -> None:
    result, unseen = context.result, context.refused.unseen
    # A program that failed may have shown only the error's code, so it gets the reasons of all.
    reports_all = context.runner.reports_every_refusal or not result.ok
    for launch, count in (context.refused.all if reports_all else unseen).items():
        subject = f"The launch of {demangle(launch.kernel)}" if launch.kernel else "A launch"
        message = f"{subject} was refused with {error_name(context, launch.status)}: {launch.reason}."
        if launch in unseen:
            message += " The program never looked at that error."
        site = host_site(context.program, "launch", launch.stack, launch.kernel)
        result.add_warning(Finding("refused-launch", message, (site,), count))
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
