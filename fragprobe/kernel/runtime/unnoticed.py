"""Report the failures that a program never noticed, either by a call's result or by its last error."""

import re

from fragprobe.findings.demangle import short_name
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.errors import driver_error_name, error_name
from fragprobe.kernel.runtime.failures import Addresses, FailedCall, Failure
from fragprobe.kernel.runtime.host_code import RuntimeCall
from fragprobe.kernel.runtime.liveness import is_result_dropped
from fragprobe.kernel.runtime.status import Blas, Status
from fragprobe.ptx.errors import Finding

_NEVER_READ = "The program never read that error."
_REPLACED = "Another error replaced it before the program read the last error."


def report_failures(context: Context, has_ended: bool) -> None:
    """A program or a test that was stopped has had no chance to notice."""
    reporter = _Reporter(context, has_ended)
    for call, failure in context.failures.calls.items():
        if call.kernel is None:
            reporter.report_call(call, failure)
        else:
            reporter.report_launch(call, failure)


class _Reporter:
    def __init__(self, context: Context, has_ended: bool) -> None:
        self._context, self._result, self._code = context, context.result, context.code
        self._has_ended, self._has_failed = has_ended, not context.result.ok
        self._calls: dict[Addresses, RuntimeCall] = {}

    def report_call(self, call: FailedCall, failure: Failure) -> None:
        """Libraries try calls that may fail, and drop the result on purpose."""
        if (oversight := self._oversight(call, failure)) and not self._is_by_library(call.stack):
            subject = self._call(call.stack).function
            message = self._message(f"{subject} failed", call, failure, oversight)
            site = self._code.site("call", call.stack)
            self._result.add_warning(Finding("failed-call", message, (site,), failure.count))

    def report_launch(self, call: FailedCall, failure: Failure) -> None:
        """A program that failed may have shown only an error's code, so it gets the reasons of all."""
        reports_all = self._context.runner.reports_every_refusal
        oversight = "" if reports_all else self._oversight(call, failure)
        if not (oversight or reports_all or self._has_failed):
            return
        subject = f"The launch of {short_name(call.kernel)}" if call.kernel else "A launch"
        message = self._message(f"{subject} was refused", call, failure, oversight)
        site = self._code.site("launch", call.stack, call.kernel or "")
        finding = Finding("refused-launch", message, (site,), failure.count)
        if oversight == _NEVER_READ:
            self._result.add_finding(finding, is_cause=failure.precedes_findings)
        else:
            self._result.add_warning(finding)

    def _message(self, event: str, call: FailedCall, failure: Failure, oversight: str) -> str:
        reason = f": {failure.reason}" if failure.reason else ""
        return f"{event} with {self._error_name(call)}{reason}. {oversight}".strip()

    def _error_name(self, call: FailedCall) -> str:
        if not isinstance(call.status, Status):
            return f"{'CUBLAS' if isinstance(call.status, Blas) else 'CURAND'}_STATUS_{call.status.name}"
        is_of_the_driver = re.match("cu[A-Z]", self._call(call.stack).function)
        return (driver_error_name if is_of_the_driver else error_name)(self._context, call.status)

    def _oversight(self, call: FailedCall, failure: Failure) -> str:
        """How the program missed the error. Empty if it may have seen it, or was stopped before it could."""
        if not self._has_ended:
            return ""
        reads = [read for read in failure.later_reads if not self._only_clears(read.stack)]
        if any(read.status == call.status for read in reads):
            return ""
        if not (call.has_chevrons or self._is_dropped(call.stack)):
            return ""
        return _REPLACED if reads else _NEVER_READ

    def _only_clears(self, stack: Addresses) -> bool:
        """Thrust calls cudaGetLastError just to reset it, which hides the error from the user."""
        return self._is_by_library(stack) and self._is_dropped(stack)

    def _is_dropped(self, stack: Addresses) -> bool:
        return is_result_dropped(self._code, self._call(stack).returns)

    def _is_by_library(self, stack: Addresses) -> bool:
        file = self._call(stack).file
        return file is None or self._result.paths.is_library(file)

    def _call(self, stack: Addresses) -> RuntimeCall:
        if stack not in self._calls:
            self._calls[stack] = self._code.runtime_call(stack)
        return self._calls[stack]
