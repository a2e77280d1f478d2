"""Every numeric change that can be made to a line of a kernel. Indices and loops are left alone."""

import re
from collections.abc import Iterator

KINDS = (
    "gross constant",
    "slight constant",
    "slight scale",
    "dropped term",
    "dropped factor",
    "mask",
    "clamp",
    "maximum",
    "rescale",
    "narrow sum",
    "narrow value",
    "rounding",
)

Change = tuple[str, str]
"""A kind, and the line's new text."""

_ROUND = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_SQUARE = r"\[(?:[^][]|\[[^][]*\])*\]"
_OPERAND = rf"(?:\de-|[\w.]|{_ROUND}|{_SQUARE})+"
_FLOAT = re.compile(r"(?<![\w.])(?:\d+\.\d+|\d+e-\d+)")
_ASSIGNMENT = re.compile(
    rf"\s*(?:for {_ROUND} )?(?:(?:const )?(?:float|double|T) )?"
    rf"(?P<target>{_OPERAND}) (?P<operator>[-+*]?=) (?P<value>[^;{{]+);"
)
_ATOMIC = re.compile(rf"\s*atomicAdd\((?:{_ROUND}|[^(,])+, (?P<value>.+)\);")
_CONVERSION = re.compile(rf"(?:__float2\w+_rn|Out|T|e4m3)(?P<value>{_ROUND})")
_NO_FLOAT = re.compile(r"__h(?!alf2float)|half2_rn|is_inside|_pair|_as_uint|_to_fp8|place\b|bins|INFINITY")
"""Marks a line that computes in another type, or only moves data."""
_MULTIPLY = re.compile(r"\s*mma(?:_sync)?\((?P<sum>[^,]+),.*;")

# Each is a kind, a pattern, and what may replace it.
_REWRITES = (
    ("gross constant", r"(?<=rsqrtf\()DIM", ["2 * DIM"]),
    ("gross constant", r"(?<=, )(127|-128)(?=\))", [r"\1 / 2"]),
    ("slight constant", r"(?<=, )(127|-128)(?=\))", [r"\1 * 97 / 100"]),
    ("slight constant", r"(?<=/ )n\b", ["(n - 1)"]),
    ("dropped term", r" \+ zero\b", [""]),
    ("dropped term", rf"\b(?:warp|quad|block)_sum({_ROUND})", [r"\1"]),
    ("dropped term", r"mma\(sum, .*remainder_of.*", [";"]),
    ("dropped term", r"\bfabsf\b", [""]),
    ("mask", r"(?<=if \()(?:key >= keys|CAUSAL && .*|threadIdx.x > blockIdx.x)(?=\)$)", ["false"]),
    ("mask", r"key >= keys", ["key > keys"]),
    ("mask", r"> (first_query|blockIdx.x\))", [r"> 1 + \1"]),
    ("mask", r"^(\s*(?:scores\S+|value) = )-INFINITY", [r"\g<1>0.0f", r"\g<1>-100.0f"]),
    (
        "clamp",
        r"\b(?:f?m(?:ax|in)f?|__hm(?:ax|in)2)\(([^,]+), (?:-?[\d.]+f?|__float2half2_rn\(.*?\))\)",
        [r"(\1)"],
    ),
    ("clamp", r"__NV_SATFINITE", ["__NV_NOSAT"]),
    ("clamp", r"\btanhf\b", [""]),
    ("clamp", r"(?<=if \()x\[i\] > [\d.]+f", ["false"]),
    ("maximum", r"\b((?:peak|highest)(?:\[j\])? = )(?:\w+_max|fmaxf)\(.*;", [r"\g<1>0.0f;"]),
    ("maximum", rf"\b(?:warp|quad)_max({_ROUND})", [r"\1"]),
    ("maximum", r"\b((?:peak|best) = )-INFINITY", [r"\g<1>0.0f"]),
    ("rounding", r"(__float2(?:half|bfloat16|int))_rn", [r"\1_rz", r"\1_rd"]),
    ("rounding", r"\brintf\b", ["truncf", "floorf"]),
    ("rounding", r"cvt\.rna\.tf32\.f32", ["mov.b32"]),  # the tensor cores then truncate
)


def changes(line: str, narrow_types: tuple[str, ...]) -> Iterator[Change]:
    """`narrow_types` are those to which a value may be rounded on its way."""
    if not line.startswith(" "):  # the head of a function
        return
    for kind, pattern, replacements in _REWRITES:
        for found in re.finditer(pattern, line):
            yield from ((kind, _replace(line, found.span(), found.expand(each))) for each in replacements)
    yield from _constants(line)
    if multiply := _MULTIPLY.fullmatch(line):
        slots = multiply["sum"] + (".x" if "mma_sync" in line else "")
        for each in narrow_types:
            yield "narrow sum", f"{{ {line.strip()} for (auto &x : {slots}) x = float({each}(float(x))); }}"
    elif not _NO_FLOAT.search(line) and (found_value := _ASSIGNMENT.match(line) or _ATOMIC.match(line)):
        yield from _values(line, found_value, narrow_types)


def _constants(line: str) -> Iterator[Change]:
    for found in _FLOAT.finditer(line):
        if number := float(found[0]):
            is_epsilon = number < 1e-4
            yield (
                "gross constant",
                _replace(line, found.span(), _literal(number * (100 if is_epsilon else 2))),
            )
            if not is_epsilon:
                yield "slight constant", _replace(line, found.span(), _literal(number * 0.97))


def _values(line: str, statement: re.Match[str], narrow_types: tuple[str, ...]) -> Iterator[Change]:
    """The changes to what a statement computes, before any conversion of the result."""
    span = (_CONVERSION.fullmatch(line, *statement.span("value")) or statement).span("value")
    value, operator = line[slice(*span)], statement.groupdict().get("operator", "=")
    if re.fullmatch(r"[\d.]+f?", value):
        return
    yield "slight scale", _replace(line, span, f"(1.03f * float({value}))")
    yield from _dropped_operands(line, span)
    if operator != "=":
        kind = _kind_of_drop(operator[0], value)
        yield kind, _replace(line, (statement.start("target"), statement.end()), ";")
    for each in narrow_types:
        if operator == "+=":
            total = f"= float({each}({statement['target']} + {value}));"
            yield "narrow sum", _replace(line, (statement.start("operator"), statement.end()), total)
        else:
            yield "narrow value", _replace(line, span, f"(float({each}({value})))")


def _dropped_operands(line: str, span: tuple[int, int]) -> Iterator[Change]:
    subscripts = [range(*each.span()) for each in re.finditer(_SQUARE, line)]
    for operator in re.compile(r" ([-+*/]) ").finditer(line, *span):
        pattern = rf"{_OPERAND}(?: [*/] {_OPERAND})*" if operator[1] in "+-" else _OPERAND
        operand = re.compile(pattern).match(line, operator.end())
        if operand and not any(operator.start() in each for each in subscripts):
            yield (
                _kind_of_drop(operator[1], operand[0]),
                _replace(line, (operator.start(), operand.end()), ""),
            )


def _kind_of_drop(operator: str, operand: str) -> str:
    if operator in "+-":
        return "maximum" if re.match(r"peak|highest", operand) else "dropped term"
    return "rescale" if re.search(r"shrink|peak - highest", operand) else "dropped factor"


def _literal(number: float) -> str:
    return repr(float(f"{number:.8g}"))


def _replace(line: str, span: tuple[int, int], new: str) -> str:
    return line[: span[0]] + new + line[span[1] :]
