"""What a lowering uses to turn one instruction into operations.

    @opcode("cnot")
    def is_zero(op: Builder) -> None:
        kind = op.take_type(("b32",))
        target, source = op.operands(2)
        op.write(target, kind, op.emit(Alu.AND, op.emit(Alu.EQUAL, op.read(source, kind), 0), 1))

Every operation gets the instruction's guard. All writes take effect at the end, after all reads.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.codes import (
    ALL,
    LOCAL_WINDOW,
    PARAMETER_WINDOW,
    SHARED_WINDOW,
    Code,
    Fixed,
    Opcode,
    Preset,
    Space,
)
from fragprobe.ir.instruction import SPACES, Instruction
from fragprobe.ir.operation import Operation, Register, Value
from fragprobe.ir.rules import Rule
from fragprobe.ir.special_registers import special_register
from fragprobe.ir.symbols import Symbols, words_in
from fragprobe.ptx.errors import NotImplementedPtx
from fragprobe.ptx.parse.body import Statement
from fragprobe.ptx.parse.operands import Address, Literal, Name, Operand
from fragprobe.ptx.parse.variables import Variable
from fragprobe.ptx.types import DTYPES
from fragprobe.ptx.values import literal_bits

Source = Value | int
"""A number stands for a constant word."""
ZERO: Value = (Fixed.ZERO,)
WINDOWS = {
    Space.SHARED: SHARED_WINDOW,
    Space.CLUSTER: SHARED_WINDOW,
    Space.LOCAL: LOCAL_WINDOW,
    Space.PARAMETER: PARAMETER_WINDOW,
}


class Location(NamedTuple):
    """An address, as an operation on memory takes it."""

    base: Value
    """Two words."""
    offset: int = 0


class Builder(Instruction):
    def __init__(self, symbols: Symbols, statement: Statement, modifiers: Sequence[str]) -> None:
        super().__init__(statement, modifiers)
        self.symbols, self.target = symbols, symbols.target
        self.operations: list[Operation] = []
        self._writes: dict[int, int] = {}
        """For each register of the PTX, the word that it gets."""
        self._guard, self._is_negated = 0, False
        if statement.guard:
            (self._guard,) = self.read(statement.guard._replace(sign=""), "pred")
            self._is_negated = bool(statement.guard.sign)

    def emit(self, code: Opcode, *sources: Source, words: int | None = None, **attributes: Any) -> Value:
        """Add an operation, and return its results. Only arithmetic has any, unless `words` says so."""
        flat: Value = ()
        for each in sources:
            flat += self.constant(each) if isinstance(each, int) else each
        results = self.symbols.new_words(code.words * isinstance(code, Alu) if words is None else words)
        self.operations.append(
            Operation(code, results, flat, self.statement, self._guard, self._is_negated, **attributes)
        )
        return results

    def emit_if(self, condition: Value, code: Opcode, *sources: Source, **attributes: Any) -> Value:
        """In the other lanes, its results hold anything."""
        if self._guard:  # the condition itself is set only where the guard holds
            choices = (0, condition) if self._is_negated else (condition, 0)
            condition = self.emit(Alu.SELECT, *choices, (self._guard,))
            self.operations[-1].guard = 0
        results = self.emit(code, *sources, **attributes)
        self.operations[-1].guard, self.operations[-1].is_negated = condition[0], False
        return results

    def check(self, condition: Source, rule: Rule, *values: Source, goes_on: bool = False) -> None:
        """Report where a predicate is false, with at most six words. The kernel stops unless it `goes_on`."""
        self.emit(Code.REQUIRE, condition, *values, number=rule, mode=goes_on)

    def constant(self, number: int, words: int = 1) -> Value:
        return tuple(self.symbols.preset(Preset.CONSTANT, number >> 32 * place) for place in range(words))

    def preset(self, kind: Preset, value: int = 0) -> Value:
        return (self.symbols.preset(kind, value),)

    def register(self, operand: Operand) -> Register | None:
        return self.symbols.register(self.statement, operand.text) if isinstance(operand, Name) else None

    def read(self, operand: Operand, kind: str) -> Value:
        """A register, a literal, a special register or a symbol's address, as the bits of a type."""
        if isinstance(operand, Literal):
            try:
                return self.constant(literal_bits(operand, kind), words_in(kind))
            except ValueError as error:
                raise self.malformed(f"has a wrong operand: {error}") from None
        if not isinstance(operand, Name) or operand.sign not in ("", "!" if kind == "pred" else ""):
            raise self.malformed("has an operand of the wrong kind")
        register = self.register(operand)
        if register is None:
            return self._symbol_as(operand, kind)
        self._require_room(register.type, kind)
        value = register.words[: words_in(kind)]
        if operand.sign:
            return self.emit(Alu.XOR, value, ALL)
        if operand.offset:
            if DTYPES[kind].kind not in "iu" or len(value) > 2:
                raise self.malformed("adds an offset to something that is no integer")
            return self.truncated(self.plus(value, operand.offset), kind)
        # A wider register gives its low bits.
        return (
            value if DTYPES[register.type].itemsize == DTYPES[kind].itemsize else self.truncated(value, kind)
        )

    def read_all(self, operand: Operand, kind: str, count: int | None = None) -> Value:
        """The words of the operands in braces, one after the other."""
        return tuple(word for item in self.items(operand, count) for word in self.read(item, kind))

    def write(self, operand: Operand, kind: str, value: Value) -> None:
        """The bits of a type. A wider register gets them with their sign or with zeros, as in ld."""
        if operand == Name("_"):
            return
        register = self.register(operand)
        if register is None or operand != Name(register.name):
            raise self.malformed("writes to something that is no declared register")
        self._require_room(register.type, kind)
        if DTYPES[kind].kind == "i" and DTYPES[register.type].itemsize > DTYPES[kind].itemsize:
            value = self.truncated(self.extended(value, kind), register.type)
            if len(register.words) > len(value):
                value += self.emit(Alu.SHIFT_RIGHT_SIGNED, value, 31)
        self._writes.update(
            zip(register.words, value + ZERO * (len(register.words) - len(value)), strict=True)
        )

    def write_all(self, operand: Operand, kind: str, value: Value) -> None:
        """To the operands in braces, which must take all the words."""
        size = words_in(kind)
        for place, item in enumerate(self.items(operand, len(value) // size)):
            self.write(item, kind, value[place * size : (place + 1) * size])

    def truncated(self, value: Value, kind: str) -> Value:
        """With zeros above the bits of a type."""
        size = DTYPES[kind].itemsize
        return value if size >= 4 or kind == "pred" else self.emit(Alu.AND, value, (1 << 8 * size) - 1)

    def extended(self, value: Value, kind: str) -> Value:
        """A narrow signed integer, with its sign in the rest of the word."""
        unused = 32 - 8 * DTYPES[kind].itemsize
        if unused <= 0 or DTYPES[kind].kind != "i":
            return value
        return self.emit(Alu.SHIFT_RIGHT_SIGNED, self.emit(Alu.SHIFT_LEFT, value, unused), unused)

    def plus(self, value: Value, number: int) -> Value:
        """For one word or two."""
        code = Alu.ADD if len(value) == 1 else Alu.ADD_64
        return self.emit(code, value, self.constant(number, len(value))) if number else value

    def address(self, operand: Operand, space: Space) -> Location:
        """An operand in brackets. Shared and local addresses wrap in 32 bits."""
        if not isinstance(operand, Address):
            raise self.malformed("needs an address in brackets")
        base = operand.base
        if isinstance(base, Literal):
            return Location(self.read(base, "s64"))
        offset = (base.offset + 2**63) % 2**64 - 2**63
        if register := self.register(base):
            if DTYPES[register.type].itemsize < 8 or space in (Space.SHARED, Space.CLUSTER, Space.LOCAL):
                return Location(self.read(base._replace(offset=0), "u32") + ZERO, offset)
            return Location(self.read(base._replace(offset=0), "s64"), offset)
        variable = self.symbols.variable(self.statement, base.text)
        if variable is None:
            return Location(self._symbol(base.text), offset)
        (low, high), more = self._variable_address(variable)
        own = SPACES[self.symbols.space_of(variable)]
        if space == Space.GENERIC and own in WINDOWS:
            (high,) = self.constant(WINDOWS[own])
        return Location((low, high), (offset + more + 2**63) % 2**64 - 2**63)

    def summed(self, location: Location) -> Value:
        """Its two words, with the offset added."""
        if location.base[1] == Fixed.ZERO:
            return self.plus(location.base[:1], location.offset) + ZERO
        return self.plus(location.base, location.offset)

    def label(self, operand: Operand) -> int:
        """The number of the instruction that a label marks."""
        if not isinstance(operand, Name):
            raise self.malformed("needs a label")
        for scope in self.statement.scope.outwards():
            if operand.text in scope.labels:
                return scope.labels[operand.text]
        raise self.malformed(f"jumps to {operand.text}, which is no label")

    def finish(self) -> list[Operation]:
        """A result goes straight to its register, unless the old value is still needed."""
        writes, uses = self._writes, Counter(self._writes.values())
        registers = {word: register for register, word in writes.items() if uses[word] == 1}
        needed = {word for word in uses if word in writes}  # by the moves below
        for operation in reversed(self.operations if writes else ()):
            results = list(operation.results)
            for place, word in enumerate(results):
                register = registers.get(word)
                is_free = register is not None and register not in needed and word not in needed
                is_guard = register == self._guard and (
                    len(writes) > 1 or operation is not self.operations[-1]
                )
                if register is not None and is_free and not is_guard and operation.guard == self._guard:
                    results[place] = register
                    del writes[register]
            operation.results = tuple(results)
            needed.update(operation.sources)
            needed.add(operation.guard)
        for register, word in writes.items():  # two registers may be swapping their values
            if word in writes and word != register:
                (writes[register],) = self.emit(Alu.MOVE, (word,))
        for register in sorted(writes, key=lambda each: each == self._guard):
            self.emit(Alu.MOVE, (writes[register],), words=0)
            self.operations[-1].results = (register,)
        return self.operations

    def _symbol_as(self, name: Name, kind: str) -> Value:
        value = self._symbol(name.text)
        if kind == "pred":
            return self.emit(Alu.NOT_EQUAL if not name.sign else Alu.EQUAL, value[:1], 0)
        return self.truncated(self.plus(value[: words_in(kind)], name.offset), kind) + ZERO * (
            words_in(kind) - 2
        )

    def _symbol(self, name: str) -> Value:
        """Two words. A variable's address is that within its own state space."""
        if variable := self.symbols.variable(self.statement, name):
            location = self._variable_address(variable)
            if variable.space == "local" and variable in self.symbols.local_offsets:  # for `bounds`
                return self.emit(Alu.ADD, location.base[:1], location.offset, detail=variable) + ZERO
            return self.summed(location)
        module, linker = self.symbols.function.module, self.target.linker
        if name in module.functions or name in module.declared:
            return self.constant(linker.function_address(linker.function(module, name) or name), 2)
        if special := special_register(self, name):
            return (special + ZERO)[:2]
        if name.startswith("%") and "." not in name and name[-1].isdigit() and not name.startswith("%pm"):
            raise self.malformed(f"uses the register {name:.60}, which is not declared")
        if name.startswith("%"):
            raise NotImplementedPtx(f"fragprobe does not implement the operand {name:.60}.")
        raise self.malformed(f"uses {name:.60}, which is not declared")

    def _variable_address(self, variable: Variable) -> Location:
        symbols, space = self.symbols, self.symbols.space_of(variable)
        if space in ("global", "const"):
            return Location(
                self.constant(self.target.linker.variable_address(symbols.function.module, variable), 2)
            )
        if space == "param":
            return Location(ZERO + ZERO, symbols.kernel.parameter_offsets[variable])
        if space == "shared":
            return Location(
                self.preset(Preset.SHARED, symbols.kernel.shared_addresses.get(variable, 0)) + ZERO
            )
        if variable in symbols.arguments:
            return Location((symbols.arguments[variable], *ZERO))
        if variable in symbols.local_offsets:
            return Location((Fixed.FRAME, *ZERO), symbols.local_offsets[variable])
        raise NotImplementedPtx(f"fragprobe does not implement .{space} variables such as {variable.name}.")

    def _require_room(self, declared: str, kind: str) -> None:
        must_match = "pred" in (declared, kind) or "b128" in (declared, kind)
        if declared != kind if must_match else DTYPES[declared].itemsize < DTYPES[kind].itemsize:
            raise self.malformed(f"needs a .{kind} register, and has a .{declared}")
