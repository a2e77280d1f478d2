"""The table of the calls that we answer.

A call that cuda/runtime does not define brings its arguments as raw words. The parameters of its function
here say how to read them: `int` is a pointer, a handle or a size_t, and the other types are below. Parameters
with a default get nothing.
"""

import inspect
import re
import struct
from collections.abc import Callable, Generator
from enum import Enum, auto
from functools import cache
from importlib import import_module
from typing import Annotated, NamedTuple, TypeVar, get_args

from fragprobe.kernel.build import libraries
from fragprobe.kernel.runtime.channel import Call, HostCall
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.status import Blas, Rand, Refusal, Status, of_the_driver
from fragprobe.ptx.errors import CannotRun

Int = Annotated[int, "i4x"]
"""Or an enum."""
Unsigned = Annotated[int, "I4x"]
Long = Annotated[int, "q"]
Count = Annotated[int, "count"]
"""An `Int`, or a `Long` if the call's name ends in _64."""
Float = Annotated[float, "f4x"]
Double = Annotated[float, "d"]
"""These two must come last."""

Steps = Generator[HostCall, int, None]
"""An answer that has the program call functions of its own, and gets their results."""
Answerer = Callable[..., int | Steps | None]
"""Takes the context, the call's arguments, and its struct fields by name. It raises `Refusal` to fail."""
Decorated = TypeVar("Decorated", bound=Answerer)

_WORDS = 24
_BEFORE_INITIALISATION = ("cuInit", "cuDriverGetVersion", "cuGetError", "cuGetProcAddress", "cuLogs")


class _Owner(Enum):
    RUNTIME = auto()
    DRIVER = auto()
    CUBLAS = auto()
    CURAND = auto()
    FRAGPROBE = auto()


class _Entry(NamedTuple):
    function: Answerer
    needs_device: bool
    owner: _Owner
    layout: struct.Struct
    is_per_thread: bool
    """Whether the null stream is the thread's own default stream."""


_TABLE: dict[str, tuple[Answerer, bool]] = {}
_LIBRARY_MODULES = {_Owner.CUBLAS: ("gemm", "matmul"), _Owner.CURAND: ("rand",)}
"""They join the table only when they are called, since ml_dtypes can take a second to import."""


def answers(*names: str, needs_device: bool = True) -> Callable[[Decorated], Decorated]:
    """A call that `needs_device` fails once a kernel has, and needs a context if it is the driver's.

    A name is the symbol's, with its version, since each version may have other parameters.
    """

    def register(function: Decorated) -> Decorated:
        _TABLE.update(dict.fromkeys(names, (function, needs_device)))
        return function

    return register


def dispatch(context: Context, call: Call) -> int | HostCall:
    """The call's result, or a function that the program must call before it asks us to "resume"."""
    context.thread, steps = call.thread, None
    if call.name == "resume":
        context.call_name, steps = context.suspended[call.thread].pop()
    else:
        context.call_name = call.name
    if not (entry := _entry(context.call_name)):
        raise lacking(context, call.name)
    context.is_per_thread = entry.is_per_thread
    try:
        if steps:
            return _step(context, steps, call.arguments[0])
        _prepare(context, entry)
        arguments = entry.layout.unpack_from(context.host.attachment) if call.is_raw else call.arguments
        result = entry.function(context, *arguments, **call.fields)
        return result or 0 if result is None or isinstance(result, int) else _step(context, result, None)
    except Refusal as refusal:
        return _fail(context, entry.owner, refusal)


def lacking(context: Context, name: str) -> CannotRun:
    function = libraries.plain_name(name)
    library = libraries.library_of(function)
    owner = (
        f", or any other host function of {library}" if library not in (None, *libraries.IMPLEMENTED) else ""
    )
    return context.cannot_run(f"fragprobe does not implement {function}{owner}.")


def _prepare(context: Context, entry: _Entry) -> None:
    contexts = context.contexts
    if (
        contexts.is_forked and entry.needs_device and "Kernel" not in context.call_name
    ):  # a launch reports its own
        contexts.require_no_fork()
    if entry.owner is _Owner.DRIVER:
        if not contexts.is_initialised and not context.call_name.startswith(_BEFORE_INITIALISATION):
            raise Refusal(Status.NOT_INITIALISED, "the program has not called cuInit")
        if entry.needs_device:
            contexts.require_current(context.thread)
    elif entry.owner is not _Owner.FRAGPROBE:
        contexts.is_initialised = True
        if entry.needs_device:
            contexts.use_primary_if_none(context.thread)
    if entry.needs_device and context.sticky_error:
        raise Refusal(context.sticky_error)


def _step(context: Context, steps: Steps, result: object) -> int | HostCall:
    try:
        wanted = steps.send(result)  # type: ignore[arg-type]  # None starts it
    except StopIteration:
        return 0
    context.suspended.setdefault(context.thread, []).append((context.call_name, steps))
    return wanted


def _fail(context: Context, owner: _Owner, refusal: Refusal) -> int:
    is_of_a_kernel = refusal.status in (context.fault, context.sticky_error)  # which has its finding
    sets_last_error = owner in (_Owner.RUNTIME, _Owner.FRAGPROBE)
    if isinstance(refusal.status, Status):
        if sets_last_error:
            context.last_errors[context.thread] = refusal.status
        elif owner is _Owner.DRIVER:
            refusal.status = of_the_driver(refusal.status)
        else:
            refusal.status = Blas.EXECUTION_FAILED if owner is _Owner.CUBLAS else Rand.LAUNCH_FAILURE
    if not refusal.is_recorded and not is_of_a_kernel:
        context.record_failure(refusal, sets_last_error=sets_last_error)
    return refusal.status


@cache
def _entry(name: str) -> _Entry | None:
    symbol, owner = re.sub(r"_pt(?:sz|ds)$", "", name), _owner(name)
    for module in _LIBRARY_MODULES.get(owner, ()):
        import_module(f"{__package__}.libraries.{module}")
    if symbol not in _TABLE:
        return None
    function, needs_device = _TABLE[symbol]
    return _Entry(function, needs_device, owner, _layout(function, name.endswith("_64")), symbol != name)


def _owner(name: str) -> _Owner:
    if re.match("cu[A-Z]", name):
        return _Owner.DRIVER
    prefixes = {
        "cuda": _Owner.RUNTIME,
        "__cuda": _Owner.RUNTIME,
        "torch": _Owner.RUNTIME,
        "cublas": _Owner.CUBLAS,
        "curand": _Owner.CURAND,
    }
    return next((owner for prefix, owner in prefixes.items() if name.startswith(prefix)), _Owner.FRAGPROBE)


def _layout(function: Answerer, has_long_counts: bool) -> struct.Struct:
    """The words come first, and then the floats."""
    words, floats = list[str](), list[str]()
    for parameter in list(inspect.signature(function).parameters.values())[1:]:
        if parameter.kind == parameter.POSITIONAL_OR_KEYWORD and parameter.default is parameter.empty:
            code = next((each for each in get_args(parameter.annotation) if isinstance(each, str)), "Q")
            code = code.replace("count", "q" if has_long_counts else "i4x")
            (floats if code[0] in "fd" else words).append(code)
    return struct.Struct("".join([*words, f"{8 * (_WORDS - len(words))}x", *floats]))
