"""What the hooks in a Python process ask of us, and where each of its tests ends."""

import json
import os

from fragprobe.kernel.result import printable
from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.captures import end_all_captures
from fragprobe.kernel.runtime.context import Context, OnTheHost
from fragprobe.kernel.runtime.status import Status
from fragprobe.kernel.runtime.unnoticed import report_failures
from fragprobe.machine.shadows import Allocation
from fragprobe.ptx.errors import CannotRun
from fragprobe.ptx.types import Array


class PresentTest(OnTheHost):
    def __init__(self) -> None:
        self.has_enough_launches = False
        self.hints: dict[str, str] = {}
        """What is no fault, but may explain why the test has failed by itself. One for each subject."""


@answers("numberPythonFile", needs_device=False)
def number_file(context: Context, path: int) -> int:
    return context.code.number_python_file(os.fsdecode(context.host.read_c_string(path)))


@answers("cannotRun", needs_device=False)
def cannot_run(context: Context, message: int) -> None:
    raise context.cannot_run(context.host.read_string(message))


class _BeforeTrial(dict[Allocation, Array]):
    """The defined bits of a kernel's arguments."""


@answers("rememberUnwritten", needs_device=False)
def remember_unwritten(context: Context, address: int) -> None:
    """Before an autotuner's trial, whose writes would hide what the config that it chooses leaves out."""
    allocation = context.memory.find(address)
    if allocation and (bits := context.memory.shadows.defined_bits(*allocation[:2])) is not None:
        context.state(_BeforeTrial)[allocation] = bits.copy()


@answers("restoreUnwritten", needs_device=False)
def restore_unwritten(context: Context) -> None:
    remembered = context.state(_BeforeTrial)
    for allocation, bits in remembered.items():
        if context.memory.find(allocation.start) == allocation:
            context.memory.shadows.set_defined_bits(allocation.start, bits)
    remembered.clear()


@answers("runsTests", needs_device=False)
def note_test_runner(context: Context) -> None:
    context.runs_tests = True


def stop_test(context: Context, error: CannotRun | None) -> Status:
    """With no error, at --max-launches. Returns the status that its calls get from now on."""
    if error:
        context.result.error = context.result.error or error
    else:
        context.state(PresentTest).has_enough_launches = True
    context.fault = context.sticky_error = context.last_errors[context.thread] = Status.NOT_SUPPORTED
    return Status.NOT_SUPPORTED


@answers("endTest", needs_device=False)
def end_test(context: Context, name: int, is_setup: int) -> int:
    """Or its setup or its teardown. Returns the verdict as JSON, or null if there is nothing to say."""
    result, present = context.result, context.state(PresentTest)
    context.print_device_output()
    report_failures(context, has_ended=not (result.error or present.has_enough_launches))
    failed = result.set_test_apart(printable(context.host.read_string(name)))
    verdict = {
        "failure": failed and context.runner.describe_failures(failed),
        "has_enough_launches": present.has_enough_launches,
        "hints": list(present.hints.values()),
    }
    present.has_enough_launches, present.hints = False, {}
    if context.fault:  # which has refused the call that would have ended them
        end_all_captures(context)
    if failed or not is_setup:  # a test may race with its fixtures, but not with another test
        context.order.wait_for(None)
    context.start_next_test()
    return context.host.keep_text(json.dumps(verdict)) if any(verdict.values()) else 0


@answers("noteSkippedTests", needs_device=False)
def note_skipped(context: Context, reason: int, count: int) -> None:
    context.result.skipped_tests[printable(context.host.read_string(reason))] += count
