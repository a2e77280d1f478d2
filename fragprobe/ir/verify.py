"""Read all of a module at once, for PTX that ptxas has not checked. A launch reads only what it reaches."""

from contextlib import suppress

from fragprobe.ir.lowering import lower_function
from fragprobe.ir.opcodes import lowerings
from fragprobe.ir.symbols import Target
from fragprobe.ptx.errors import CannotRun, MalformedPtx
from fragprobe.ptx.kernel import Kernel
from fragprobe.ptx.parse.module import Module

_ALSO_IN_THE_ISA = "fabric istypep multimem pmevent sured tld4"
"""First words that are no typing errors, though they have no lowering."""


def verify(target: Target, module: Module, launched: Kernel) -> None:
    """Raises `MalformedPtx`. What fragprobe merely lacks is refused only once a thread reaches it."""
    known = {name.partition(".")[0] for name in lowerings()} | set(_ALSO_IN_THE_ISA.split())
    for variable in module.variables.values():
        if variable.initializer and variable.space in ("global", "const"):
            try:
                with suppress(CannotRun):
                    target.linker.variable_address(module, variable)
            except RecursionError:
                raise MalformedPtx(
                    variable.line, f"{variable.name:.60} points at variables that are declared later."
                ) from None
    for function in module.functions.values():
        for statement in function.body.statements:
            if statement.opcode.partition(".")[0] not in known:
                raise MalformedPtx(
                    statement.line, f"{statement.opcode:.60} is no instruction that fragprobe knows."
                )
        if function not in launched.reachable:  # those are lowered anyway
            lower_function(target, Kernel(function, target.linker, target.arch.number), function)
