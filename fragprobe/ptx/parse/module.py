"""A PTX file: its target, its variables and its functions."""

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from fragprobe.ptx.errors import MalformedPtx, NotImplementedPtx
from fragprobe.ptx.parse.body import Body, Scope, parse_body
from fragprobe.ptx.parse.operands import IDENTIFIER
from fragprobe.ptx.parse.variables import Variable, parse_variables

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING}?)|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_INLINE_ASM = re.compile(r"// begin inline asm.*?(?:// end inline asm|\Z)", re.DOTALL)
_LOCATION = re.compile(r"\.loc\s[^\n]*")
_LINE_DIRECTIVE = re.compile(r"\.(version|target|address_size|file)\s+([^\n]*)")
_SECTION = re.compile(r"\.section\s[^{}]*\{[^{}]*\}")
_FUNCTION = re.compile(
    r"((?:\.(?:visible|extern|weak)\s+)*)\.(entry|func)\s*(?:\.attribute\s*\([^)]*\)+\s*)?"
    rf"(?:\(([^()]*)\)\s*)?({IDENTIFIER})(?![\w$])\s*(?!\s)(?:\(([^()]*)\))?"
    rf"((?:\.pragma\s*{_STRING}(?:\s*,\s*{_STRING})*\s*;|[^{{;])*)([{{;])"
)
_BRACE = re.compile(r"[{}]")
_SPACE = re.compile(r"\s*")


@dataclass(eq=False)
class Function:
    name: str
    is_kernel: bool
    is_visible: bool
    parameters: list[Variable]
    results: list[Variable]
    directives: dict[str, tuple[int, ...]]
    """Such as {"maxntid": (128, 1, 1)}."""
    module: "Module"
    text: str
    line: int
    """Where the text of the body starts."""

    @cached_property
    def body(self) -> Body:
        own = Scope(variables={each.name: each for each in self.parameters + self.results})
        return parse_body(self.text, self.line, self.module.files, own)


@dataclass(eq=False)
class Module:
    target: str = ""
    """Such as sm_90a."""
    files: dict[int, str] = field(default_factory=dict)
    """The source files, by the numbers that .loc gives them."""
    variables: dict[str, Variable] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    """Those that have a body here."""
    declared: set[str] = field(default_factory=set)
    """The names of those that were announced without one."""

    @property
    def kernels(self) -> dict[str, Function]:
        return {name: function for name, function in self.functions.items() if function.is_kernel}


def parse_module(text: str) -> Module:
    if "LLVM NVPTX" in text[:100]:  # which adds to the source's line for each line of an asm's text
        text = _INLINE_ASM.sub(lambda found: _LOCATION.sub("", found[0]), text)
    text = _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text.lstrip("\ufeff"))
    module, position, line = Module(), 0, 1
    while (start := _skip_space(text, position)) < len(text):
        line += text.count("\n", position, start)
        try:
            position = _read_item(module, text, start, line)
        except ValueError as error:
            raise MalformedPtx(line, f"{error}.") from None
        line += text.count("\n", start, position)
    if not module.target:
        raise MalformedPtx(1, "there is no .target, so this is not a PTX module.")
    return module


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _read_item(module: Module, text: str, start: int, line: int) -> int:
    """Add what begins at `start` to the module, and return where it ends."""
    if directive := _LINE_DIRECTIVE.match(text, start):
        _read_directive(module, directive[1], directive[2].strip())
        return directive.end()
    if section := _SECTION.match(text, start):  # debugging information
        return section.end()
    if header := _FUNCTION.match(text, start):
        return _read_function(module, text, header, line)
    end = text.find(";", start)
    if end < 0:
        raise ValueError(f"cannot read {text[start : start + 60].splitlines()[0]!r}")
    statement = text[start:end]
    if alias := re.fullmatch(rf"\.alias\s+({IDENTIFIER})\s*,\s*({IDENTIFIER})\s*", statement):
        if alias[2] not in module.functions:
            raise ValueError(f"there is no function {alias[2]}")
        module.functions[alias[1]] = module.functions[alias[2]]
    elif statement and not statement.startswith(".pragma"):
        module.variables |= {each.name: each for each in parse_variables(statement, line)}
    return end + 1


def _read_directive(module: Module, name: str, value: str) -> None:
    if name == "target":
        target = re.match(r"(?:sm|compute)_(\d{2,3}[af]?)\b", value)
        if not target:
            raise ValueError(f"{value!r:.60} is no target")
        module.target = f"sm_{target[1]}"
    elif name == "address_size" and value != "64":
        raise NotImplementedPtx(f"fragprobe runs only 64-bit PTX, and this has .address_size {value:.20}.")
    elif name == "file":
        file = re.match(rf"(\d{{1,9}})\s+({_STRING})", value)
        if not file:
            raise ValueError(".file needs a number and a name in quotes")
        module.files[int(file[1])] = _unescape(file[2][1:-1])


def _unescape(name: str) -> str:
    """LLVM writes the bytes of a file name that are not ASCII as octal escapes."""

    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 8)]) if escape[1] else escape[2]

    raw = re.sub(rb"\\(?:([0-3][0-7]{2})|(.))", byte, name.encode(errors="surrogateescape"))
    return raw.decode(errors="replace")


@lru_cache(maxsize=4096)
def _read_function(module: Module, text: str, header: re.Match[str], line: int) -> int:
    linkage, kind, results, name, parameters, directives, opening = header.groups("")
    if opening == ";":
        module.declared.add(name)
        return header.end()
    if name in module.functions:
        raise ValueError(f"{name:.60} is defined twice")
    if re.sub(rf"\.\w+|{_STRING}|[\s\d,;]+", "", directives):
        raise ValueError(f"cannot read {directives.strip()!r:.60} before the body of {name:.60}")
    end = _closing_brace(text, header.end(), name)
    numbers = {
        word: tuple(int(number) for number in re.findall(r"\d{1,9}", values))
        for word, values in re.findall(r"\.(\w+)([\s\d,]*)", directives)
    }
    spaces = ("param",) if kind == "entry" else ("param", "reg")
    module.functions[name] = Function(
        name,
        is_kernel=kind == "entry",
        is_visible=bool(linkage),
        parameters=_read_parameters(parameters, line, spaces),
        results=_read_parameters(results, line, spaces),
        directives=numbers,
        module=module,
        text=text[header.end() : end],
        line=line + header[0].count("\n"),
    )
    return end + 1


def _read_parameters(text: str, line: int, spaces: tuple[str, ...]) -> list[Variable]:
    parameters = [parse_variables(each, line)[0] for each in text.split(",") if each.strip()]
    for parameter in parameters:
        if parameter.space not in (*spaces, "tex"):
            raise ValueError(f"the parameter {parameter.name:.60} cannot be .{parameter.space}")
    return parameters


def _closing_brace(text: str, start: int, name: str) -> int:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.start()
    raise ValueError(f"the body of {name} has no closing brace")
