"""What cuda/runtime/guards.cpp asks when host code touches a protected page."""

import re

from fragprobe.kernel.build.executable import Executable
from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.order.checker import HostAccess

_SIZES = {"WORD": 2, "DWORD": 4, "QWORD": 8, "XMMWORD": 16, "YMMWORD": 32, "ZMMWORD": 64}
_PARTIAL = re.compile(r"mask|gather|scatter|\{k")
"""Instructions that need not touch all the bytes of their operand."""


@answers("hostTouched", needs_device=False)
def touched(
    context: Context, out: int, address: int, is_write: int, has_lock_prefix: int, instruction: int
) -> None:
    def stack() -> tuple[int, ...]:
        """From the access outwards, as if it were a call."""
        addresses = context.host.stack()
        first = addresses.index(instruction) + 1 if instruction in addresses else len(addresses)
        return instruction + 1, *addresses[first:]

    executable = context.code.own_code_at(instruction)
    access = HostAccess(
        context.thread,
        address,
        bool(is_write),
        bool(has_lock_prefix) and not executable,  # as on a mutex, in the C library
        lambda: _size(executable, instruction) if executable else 1,
        stack,
    )
    context.host.write_int(out, context.order.host_touched(access))


def _size(executable: Executable, instruction: int) -> int:
    """The bytes that it surely touches. The C library, whose routines read ahead, is not looked at."""
    text, _ = executable.instruction_at(instruction) or ("", 0)
    operand = re.search(r"(\w+) PTR", text)
    return _SIZES.get(operand[1], 1) if operand and not _PARTIAL.search(text) else 1


@answers("hostStepped", needs_device=False)
def stepped(context: Context) -> None:
    context.order.host_stepped(context.thread)
