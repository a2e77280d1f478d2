"""What cuda/runtime/guards.cpp asks when host code touches a protected page."""

from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.context import Context


@answers("hostTouched", needs_device=False)
def touched(context: Context, out: int, address: int, is_write: int, instruction: int) -> None:
    def stack() -> tuple[int, ...]:
        """From the access outwards, as if it were a call."""
        addresses = context.host.stack()
        first = addresses.index(instruction) + 1 if instruction in addresses else len(addresses)
        return instruction + 1, *addresses[first:]

    context.host.write_int(out, context.order.host_touched(context.thread, address, bool(is_write), stack))


@answers("hostStepped", needs_device=False)
def stepped(context: Context) -> None:
    context.order.host_stepped(context.thread)
