"""A function's body: its instructions, the scopes that name things, and the source line of each."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fragprobe.ptx.errors import MalformedPtx, SourceLine, Stack
from fragprobe.ptx.parse.operands import (
    IDENTIFIER,
    Address,
    Name,
    Operand,
    Vector,
    parse_call,
    parse_operands,
)
from fragprobe.ptx.parse.variables import Variable, parse_variables
from fragprobe.ptx.types import DTYPES

PTX_FILE = "<ptx>"
"""Stands for the source file where the PTX has no line information. The lines are then the PTX's own."""

_NEXT = re.compile(
    r"\s*(?!\s)"
    rf"(?:(?P<brace>[{{}}])|\.loc\s(?P<loc>[^\n]*)|(?P<label>{IDENTIFIER})\s*:(?!:)|(?P<text>[^;]*);)"
)
_INSTRUCTION = re.compile(
    rf"(?:@\s*(?:(!)\s*)?({IDENTIFIER})\s+)?([a-z]\w*(?:\s*\.\w+(?:::\w+)*)*)(.*)", re.DOTALL
)
_PLACE = r"(\d{1,9})\s+(\d{1,9})\s+(\d{1,9})"
_LOCATION = re.compile(rf"\s*{_PLACE}(?:.*inlined_at\s+{_PLACE})?")
_REGISTERS = re.compile(r"\.reg\s*(?:\.(v[248])\s*)?\.(\w+)\s*(.*)", re.DOTALL)
_HINTS = (".pragma", ".callprototype", ".calltargets")
_COLOURS = {"r": "x", "g": "y", "b": "z", "a": "w"}
"""Other names for the elements of a vector register."""
_DEEPEST = 256
"""For braces, and for inlined calls."""


@dataclass(eq=False)
class Scope:
    """What one pair of braces declares."""

    parent: "Scope | None" = None
    registers: dict[str, str] = field(default_factory=dict)
    """The type of each."""
    numbered: dict[str, tuple[int, str]] = field(default_factory=dict)
    """`.reg .b32 %r<9>` is kept as {"%r": (9, "b32")}."""
    variables: dict[str, Variable] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    """The index of the instruction that follows each."""
    branch_tables: dict[str, list[str]] = field(default_factory=dict)

    def outwards(self) -> list["Scope"]:
        scopes = [self]
        while parent := scopes[-1].parent:
            scopes.append(parent)
        return scopes

    def register_type(self, name: str) -> str | None:
        if name in self.registers:
            return self.registers[name]
        first_digit = len(name.rstrip("0123456789"))
        for split in range(first_digit, min(len(name), first_digit + 10)):
            count, kind = self.numbered.get(name[:split], (0, ""))
            if int(name[split:][:12]) < count:
                return kind
        return None


class Statement(NamedTuple):
    """One instruction, as it is written."""

    opcode: str
    """With its modifiers, such as ld.global.u32."""
    operands: tuple[Operand, ...]
    guard: Name | None
    scope: Scope
    line: int
    """In the PTX."""
    stack: Stack
    """Code that the compiler made up has no line, and gets that of the code before it."""


class Body(NamedTuple):
    statements: list[Statement]
    variables: list[Variable]
    """Those of every scope."""


def parse_body(text: str, first_line: int, files: Mapping[int, str], outer: Scope) -> Body:
    """`text` is what lies between the braces. It ends with the `ret` that PTX implies."""
    return _BodyParser(files, outer).parse(text, first_line)


class _BodyParser:
    def __init__(self, files: Mapping[int, str], outer: Scope) -> None:
        self._files = files
        self._body = Body([], [])
        self._scope = Scope(outer)
        self._label = ""
        self._has_vectors = False
        self._stack: Stack = ()
        self._places: dict[tuple[str, ...], Stack] = {}
        """As it was at each .loc."""

    def parse(self, text: str, line: int) -> Body:
        position = 0
        while piece := _NEXT.match(text, position):
            kind = piece.lastgroup or ""
            line += text.count("\n", position, piece.start(kind))
            position = piece.end()
            try:
                self._take(kind, piece[kind], line)
            except ValueError as error:
                raise MalformedPtx(line, f"{error}.") from None
            line += text.count("\n", piece.start(kind), position)
        if rest := text[position:].lstrip():
            line += text.count("\n", position, len(text) - len(rest))
            raise MalformedPtx(line, f"{rest.rstrip()!r:.60} has no semicolon.")
        self._body.statements.append(self._statement("ret", line + text.count("\n", position)))
        return self._body

    def _take(self, kind: str, text: str, line: int) -> None:
        if kind == "loc":
            self._locate(text)
        elif kind == "label":
            if text in self._scope.labels:
                raise ValueError(f"the label {text} is defined twice")
            self._label = text
            self._scope.labels[text] = len(self._body.statements)
        elif text == "{":
            self._scope = Scope(self._scope)
            if len(self._scope.outwards()) > _DEEPEST:
                raise ValueError(f"the braces are more than {_DEEPEST} deep")
        elif text == "}":
            if self._scope.parent is None:
                raise ValueError("this brace closes nothing")
            self._scope = self._scope.parent
        elif text.startswith("."):
            self._declare(text, line)
        elif text:
            self._body.statements.append(self._statement(text, line))

    def _locate(self, text: str) -> None:
        """`inlined_at` names an earlier .loc, which may itself have been inlined."""
        location = _LOCATION.match(text)
        if not location:
            raise ValueError(".loc needs a file, a line and a column")
        place, caller = location.groups()[:3], location.groups()[3:]
        stack = self._source_line(place)
        if caller[0]:
            stack = (stack + (self._places.get(caller) or self._source_line(caller)))[:_DEEPEST]
        self._places[place] = stack
        if stack:
            self._stack = stack

    def _source_line(self, place: tuple[str, ...]) -> Stack:
        file, line = int(place[0]), int(place[1])
        return (SourceLine(self._files.get(file, f"<file {file}>"), line),) if line else ()

    def _declare(self, text: str, line: int) -> None:
        if registers := _REGISTERS.match(text):
            self._declare_registers(*registers.groups(""))
        elif text.startswith(".branchtargets"):
            self._scope.branch_tables[self._label] = re.findall(
                IDENTIFIER, text.removeprefix(".branchtargets")
            )
        elif not text.startswith(_HINTS):
            for variable in parse_variables(text, line):
                self._scope.variables[variable.name] = variable
                self._body.variables.append(variable)

    def _declare_registers(self, vector: str, kind: str, names: str) -> None:
        if kind not in DTYPES:
            raise ValueError(f"there is no register type .{kind}")
        if vector:
            kind, self._has_vectors = f"{vector}.{kind}", True
        for name in names.split(","):
            parts = re.fullmatch(rf"({IDENTIFIER})(?:\s*<\s*(\d{{1,9}})\s*>)?", name.strip())
            if not parts:
                raise ValueError(f"cannot read the register {name.strip()!r:.60}")
            if parts[2]:
                self._scope.numbered[parts[1]] = (int(parts[2]), kind)
            else:
                self._scope.registers[parts[1]] = kind

    def _statement(self, text: str, line: int) -> Statement:
        parts = _INSTRUCTION.match(text)
        if not parts:
            raise ValueError(f"{text!r:.60} is no instruction")
        negation, predicate, opcode, rest = parts.groups("")
        opcode = "".join(opcode.split())
        operands = parse_call(rest) if opcode.partition(".")[0] == "call" else parse_operands(rest)
        if self._has_vectors:
            operands = tuple(map(self._without_vector_registers, operands))
        guard = Name(predicate, sign=negation) if predicate else None
        stack = self._stack or (SourceLine(PTX_FILE, line),)
        return Statement(opcode, operands, guard, self._scope, line, stack)

    def _without_vector_registers(self, operand: Operand) -> Operand:
        """Each element becomes a register of its own, so a whole `v` becomes `{v.x, v.y}`."""
        if isinstance(operand, Vector):
            return Vector(tuple(map(self._without_vector_registers, operand.items)))
        if isinstance(operand, Address):
            base = self._without_vector_registers(operand.base)
            return operand._replace(base=base) if isinstance(base, Name) else operand
        if not isinstance(operand, Name):
            return operand
        name, _, element = operand.text.partition(".")
        owner = next((scope for scope in self._scope.outwards() if scope.register_type(name)), self._scope)
        vector, _, kind = (owner.register_type(name) or "").rpartition(".")
        if vector not in ("v2", "v4"):
            return operand
        names = [f"{name}.{letter}" for letter in "xyzw"[: int(vector[1])]]
        owner.registers.update(dict.fromkeys(names, kind))
        if not element:
            return Vector(tuple(map(Name, names)))
        return operand._replace(text=f"{name}.{_COLOURS.get(element, element)}")
