"""Give the variables and functions of loaded modules their addresses."""

from collections.abc import Iterable
from typing import Protocol

from fragprobe.ptx.errors import CannotRun, MalformedPtx, NotImplementedPtx
from fragprobe.ptx.parse.module import Function, Module
from fragprobe.ptx.parse.operands import Literal
from fragprobe.ptx.parse.variables import SymbolAddress, Variable, initial_values, masked_bits
from fragprobe.ptx.types import DTYPES, Array
from fragprobe.ptx.values import literal_value

_FIRST_FUNCTION = 0x1000
_FUNCTION_SPACING = 16


class Memory(Protocol):
    """Where the variables go."""

    def allocate(self, size: int, name: str, alignment: int, space: str) -> int | None: ...

    def view(self, address: int, size: int) -> Array: ...

    def write(self, address: int, data: bytes) -> None: ...


class Linker:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._groups: dict[Module, object] = {}
        self._visible_functions: dict[tuple[object, str], Function] = {}
        self._visible_variables: dict[tuple[object, str], Variable] = {}
        """Both by group and name."""
        self._owners: dict[Variable, Module] = {}
        self._addresses: dict[Variable | Function | str, int] = {}
        self._functions: dict[int, Function | str] = {}
        """By address. A name stands for a function that no module defines, such as vprintf."""

    def add(self, module: Module, group: object = None) -> None:
        """It sees the other modules of its group."""
        self._groups[module] = group
        for name, function in module.functions.items():
            if function.is_visible:
                self._visible_functions.setdefault((group, name), function)
        for name, variable in module.variables.items():
            if variable.is_visible:
                self._visible_variables.setdefault((group, name), variable)
        self._owners.update(dict.fromkeys(module.variables.values(), module))

    def function(self, module: Module, name: str) -> Function | None:
        """The function that a module means by a name."""
        if name in module.declared and name not in module.functions:
            return self._visible_functions.get((self._groups.get(module), name))
        return module.functions.get(name)

    def variable(self, module: Module, name: str) -> Variable | None:
        """The variable that a module means by a name."""
        variable = module.variables.get(name)
        if variable and (variable.is_extern or variable.is_visible):
            return self._visible_variables.get((self._groups.get(module), name), variable)
        return variable

    def function_address(self, function: Function | str) -> int:
        if function not in self._addresses:
            address = _FIRST_FUNCTION + _FUNCTION_SPACING * len(self._functions)
            self._addresses[function], self._functions[address] = address, function
        return self._addresses[function]

    def function_at(self, address: int) -> Function | str | None:
        return self._functions.get(address)

    def variable_address(self, module: Module, variable: Variable) -> int:
        """Of a global or constant variable. It is allocated and initialised when it is first asked for."""
        if variable not in self._addresses:
            if variable.is_extern:
                raise NotImplementedPtx(
                    f"The variable {variable.name} is defined in no module that was loaded."
                )
            address = self._memory.allocate(variable.size, variable.name, variable.alignment, variable.space)
            if address is None:
                raise CannotRun(
                    f"The {variable.size:,} bytes of {variable.name} do not fit in device memory."
                )
            self._addresses[variable] = address
            self._initialise(self._owners.setdefault(variable, module), variable, address)
        return self._addresses[variable]

    def forget_variables(self, modules: Iterable[Module]) -> list[int]:
        """Returns the addresses of those that had one."""
        variables = (each for module in modules for each in module.variables.values())
        return [self._addresses.pop(each) for each in variables if each in self._addresses]

    def initialise_again(self) -> None:
        """Give every variable its first value, as after a reset of the device."""
        for variable, address in list(self._addresses.items()):
            if isinstance(variable, Variable):
                self._memory.view(address, variable.size)[:] = 0
                self._initialise(self._owners[variable], variable, address)

    def _initialise(self, module: Module, variable: Variable, address: int) -> None:
        try:
            literals = [self._resolve(module, value) for value in initial_values(variable)]
            if DTYPES[variable.type].itemsize == 1 and all(isinstance(each.value, int) for each in literals):
                data = bytes(int(each.value) % 256 for each in literals)  # the usual form, and a long one
            else:
                data = b"".join(literal_value(each, variable.type).tobytes() for each in literals)
        except ValueError as error:
            raise MalformedPtx(variable.line, f"{error}.") from None
        if len(data) > variable.size:
            raise MalformedPtx(variable.line, f"{variable.name} has more initial values than elements.")
        self._memory.write(address, data)

    def _resolve(self, module: Module, value: Literal | SymbolAddress) -> Literal:
        if isinstance(value, Literal):
            return value
        variable = self.variable(module, value.name)
        if variable and variable.space in ("global", "const"):
            address = self.variable_address(module, variable)
        elif value.name in module.functions or value.name in module.declared:
            address = self.function_address(self.function(module, value.name) or value.name)
        else:
            raise ValueError(f"{value.name} is no global variable or function")
        return Literal(masked_bits(address + value.offset, value.mask))
