"""The table of the calls that we answer."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from fragprobe.kernel.build.libraries import plain_name
from fragprobe.kernel.runtime.channel import Call
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.status import Refusal, Status

Answerer = Callable[..., Status | None]
"""Takes the context, the call's arguments, and its struct fields by name. It raises `Refusal` to fail."""
Decorated = TypeVar("Decorated", bound=Answerer)


class _Entry(NamedTuple):
    function: Answerer
    needs_device: bool


_TABLE: dict[str, _Entry] = {}


def answers(*names: str, needs_device: bool = True) -> Callable[[Decorated], Decorated]:
    """A call that `needs_device` fails once a kernel has."""

    def register(function: Decorated) -> Decorated:
        _TABLE.update(dict.fromkeys(names, _Entry(function, needs_device)))
        return function

    return register


def dispatch(context: Context, call: Call) -> Status:
    entry = _TABLE.get(call.name) or _TABLE[plain_name(call.name)]
    context.thread = call.thread
    try:
        if entry.needs_device and context.sticky_error:
            raise Refusal(context.sticky_error)
        return entry.function(context, *call.arguments, **call.fields) or Status.SUCCESS
    except Refusal as refusal:
        is_of_the_driver = call.name.startswith("cu") and not call.name.startswith("cuda")
        if not is_of_the_driver:
            context.last_errors[call.thread] = refusal.status
        is_of_a_kernel = refusal.status in (context.fault, context.sticky_error)  # which has its finding
        if not refusal.is_recorded and not is_of_a_kernel:
            context.record_failure(refusal, sets_last_error=not is_of_the_driver)
        return refusal.status
