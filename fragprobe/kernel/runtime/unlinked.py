"""The program has reached a function or a variable that none of its files defines."""

from collections.abc import Sequence

from fragprobe.errors import BadInput
from fragprobe.findings.demangle import demangle, signature
from fragprobe.kernel.build.stubs import VARIABLES_SECTION
from fragprobe.kernel.runtime import initializers
from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.process import LastNote
from fragprobe.ptx.errors import Finding


@answers("unlinked", needs_device=False)
def called(context: Context, name: int, is_initializing: int) -> None:
    """Bindings register themselves before main. That is skipped if the rest of the program cannot tell."""
    function, stack = context.host.read_string(name), context.host.stack()
    if not is_initializing:
        raise _undefined(context, function, stack, "which the program calls")
    if obstacle := initializers.obstacle_to_skipping(context.code.program, stack):
        use = f"which a static initializer calls. That cannot be skipped, since {obstacle}"
        raise _undefined(context, function, stack, use)
    message = (
        f"A static initializer calls {demangle(function)}, which is not defined. It was skipped, with the "
        "later ones of its file. The rest of the program names none of their variables."
    )
    site = context.code.site("call", stack)
    context.result.add_warning(Finding("skipped-initializer", message, (site,)))


def refuse_touched_variable(context: Context, note: LastNote) -> None:
    """For a program that has crashed."""
    symbol = note.fault_address and context.code.program.symbol_at(note.fault_address)
    if symbol and symbol.section == VARIABLES_SECTION:
        raise _undefined(context, symbol.name, note.stack, "which the program uses")


def _undefined(context: Context, name: str, stack: Sequence[int], use: str) -> BadInput:
    paths = context.result.paths
    lines = paths.as_given(paths.without_libraries(context.code.site("call", stack).stack))
    place = f"{lines[0]}: " if lines else ""
    return BadInput(
        f"{place}undefined reference to `{signature(name)}', {use}.\n"
        "Add the source file that defines it, or name its library with --nvcc-option."
    )
