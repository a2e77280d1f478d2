"""A loaded kernel, and what must be known to launch it."""

import re
from collections.abc import Iterable
from functools import cached_property

from fragprobe.ptx.linker import Linker
from fragprobe.ptx.parse.module import Function
from fragprobe.ptx.parse.variables import Variable
from fragprobe.ptx.types import round_up

RESERVED_SHARED = 1024
"""The bytes of each block's shared memory that CUDA keeps for itself, from sm_80 on."""


class Kernel:
    def __init__(self, function: Function, linker: Linker, arch_number: int) -> None:
        self.function, self.name = function, function.name
        self._linker, self._arch_number = linker, arch_number
        self.parameter_offsets, self.parameter_size = lay_out(function.parameters)

    @cached_property
    def reachable(self) -> list[Function]:
        """The kernel, and every function that it might call."""
        found = [self.function]
        for function in found:
            callees = [self._linker.function(function.module, name) for name in _names(function)]
            if re.search(r"\.call(?:prototype|targets)", function.text):  # a pointer could lead anywhere
                callees += function.module.functions.values()
            found += dict.fromkeys(
                each for each in callees if each and not each.is_kernel and each not in found
            )
        return found

    @cached_property
    def uses_reserved_shared(self) -> bool:
        return any("reserved_smem_offset" in function.text for function in self.reachable)

    @property
    def shared_start(self) -> int:
        """The address of the first shared variable. On an H100 it follows the reserved bytes."""
        return RESERVED_SHARED if self._arch_number >= 90 or self.uses_reserved_shared else 0

    @cached_property
    def shared_addresses(self) -> dict[Variable, int]:
        """Of every shared variable. The dynamic ones all start where the static ones end."""
        addresses, _ = lay_out(self._static_shared, self.shared_start)
        return addresses | {each: self.dynamic_shared_start for each in self._shared if each.size == 0}

    @cached_property
    def static_shared_size(self) -> int:
        return lay_out(self._static_shared, self.shared_start)[1] - self.shared_start

    @cached_property
    def uses_dynamic_shared(self) -> bool:
        return any(each.size == 0 for each in self._shared)

    @cached_property
    def dynamic_shared_start(self) -> int:
        alignment = max((max(16, each.alignment) for each in self._shared if each.size == 0), default=1)
        return round_up(self.shared_start + self.static_shared_size, alignment)

    @cached_property
    def local_size(self) -> int:
        """The bytes of a thread's local arrays, if every function were called at once."""
        variables = (variable for function in self.reachable for variable in function.body.variables)
        return sum(variable.size for variable in variables if variable.space == "local")

    @property
    def _static_shared(self) -> list[Variable]:
        return [each for each in self._shared if each.size]

    @cached_property
    def _shared(self) -> list[Variable]:
        variables: list[Variable | None] = []
        for function in self.reachable:
            variables += [self._linker.variable(function.module, name) for name in _names(function)]
            variables += function.body.variables
        used = dict.fromkeys(each for each in variables if each and each.space == "shared")
        return sorted(used, key=lambda variable: variable.line)


def lay_out(variables: Iterable[Variable], start: int = 0) -> tuple[dict[Variable, int], int]:
    """The offset of each variable, one after the other, and where the last ends."""
    offsets, end = {}, start
    for variable in variables:
        offsets[variable] = round_up(end, variable.alignment)
        end = offsets[variable] + variable.size
    return offsets, end


def _names(function: Function) -> list[str]:
    """Every word of the body that might name a variable or a function."""
    return list(dict.fromkeys(re.findall(r"(?<![\w$%.])[A-Za-z_$][\w$]*", function.text)))
