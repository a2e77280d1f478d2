"""Damage a launch so that it mostly stays well-formed, and so reaches the core."""

import re

import numpy as np
from ptx.mutations import mutated

_STATEMENT = re.compile(r"(?<=[\s;{}])(?<![,\w] )(@!?[%\w]+\s+)?([a-z][\w.:]*[a-z0-9B])(\s[^;:\"]*);")
_DECLARATION = re.compile(r"\.reg\s+\.[bsuf](16|32|64)\s([^;]*);")
_NUMBER = re.compile(r"(?<![\w.%<])(0x[0-9a-fA-F]+|\d+)\b")
_NAME = re.compile(r"[%$a-zA-Z][\w$]*")
_ALIKE = [
    "shared shared::cta shared::cluster global local const param",
    "b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 f16 bf16 f16x2 f32 f64",
    "v2 v4 v8",
    "x1 x2 x4 x8 x64 x128",
    "1d 2d 3d 4d 5d",
    "row col",
    "sync arrive",
    "add min max inc dec and or xor exch",
    "cta_group::1 cta_group::2",
    "32x32b 16x64b 16x128b 16x256b",
]
_RELATIVES = {word: line.split() for line in _ALIKE for word in line.split()}
_VARYING = ("%laneid", "%tid.x", "%ctaid.x", "%warpid")


def damaged_text(text, rng):
    if rng.random() < 0.1:
        return mutated(text, rng)
    for _ in range(rng.choice((1, 1, 2, 3))):
        # An opcode is chosen first, so that the one multiply of a kernel is hit as often as its many moves.
        kinds = {}
        for found in _STATEMENT.finditer(text):
            kinds.setdefault(tuple(found[2].split(".")[:2]), []).append(found)
        weights = [len(".".join(kind)) ** 2 for kind in kinds]
        statement = rng.choice(rng.choices(list(kinds.values()), weights)[0])
        change = rng.choice(_CHANGES)(statement, text, rng)
        text = text[: statement.start()] + change + text[statement.end() :]
    return text


def damaged_launch(sample, rng):
    """With other arguments, or in another shape."""
    args = list(sample.args)
    if rng.random() < 0.7:
        place = rng.randrange(len(args))
        args[place] = _damaged_argument(args[place], rng)
        return sample._replace(args=args)
    cluster = rng.choice((sample.cluster, 1, 2, 4, 8))
    return rng.choice(
        [
            sample._replace(block=rng.choice((1, 31, 33, 64, 127, 160, 256, 1024))),
            sample._replace(grid=(cluster or 1) * rng.choice((1, 2, 40)), cluster=cluster),
            sample._replace(shared=rng.choice((0, 1, 100, 65536))),
        ]
    )


def _damaged_argument(value, rng):
    if not isinstance(value, np.ndarray) or rng.random() < 0.1:
        return _odd_number(0, 64 if isinstance(value, np.ndarray) else 32, rng)
    data = value.ravel().view(np.uint8).copy()
    if rng.random() < 0.25:
        return data[rng.choice((0, 0, 1, 8, 16)) : rng.choice((len(data) - 1, rng.randrange(len(data) + 1)))]
    for _ in range(rng.choice((1, 2, 4, 1 + len(data) // 64))):
        data[rng.randrange(len(data))] ^= rng.choice((1 << rng.randrange(8), rng.randrange(256)))
    return data


def _odd_number(old, bits, rng):
    bit = 1 << rng.randrange(rng.choice((6, 16, bits)))
    return (
        rng.choice((old ^ bit, old ^ bit, old + bit, old - bit, bit - 1, 0, -1, rng.getrandbits(bits)))
        % 2**bits
    )


def _replace_one(pattern, statement, rng, replacement):
    """Among the operands."""
    found = list(pattern.finditer(statement[0], statement.start(3) - statement.start()))
    if not found:
        return statement[0]
    chosen = rng.choice(found)
    return statement[0][: chosen.start()] + replacement(chosen[0]) + statement[0][chosen.end() :]


def _widths(text):
    """By a register's name without its number."""
    declarations = _DECLARATION.findall(text)
    return {_stem(name): int(bits) for bits, names in declarations for name in _NAME.findall(names)}


def _stem(name):
    return name.rstrip("0123456789")


def _other_number(statement, text, rng):
    def change(digits):
        old = int(digits, 16 if "x" in digits else 10)
        return hex(_odd_number(old, 64 if old >> 32 else 32, rng))

    return _replace_one(_NUMBER, statement, rng, change)


def _other_name(statement, text, rng):
    widths, names = _widths(text), _NAME.findall(" ".join(each[2] for each in _STATEMENT.findall(text)))

    def change(old):
        alike = [each for each in names if _stem(each) == _stem(old)]
        as_wide = [each for each in names if widths.get(_stem(each)) == widths.get(_stem(old), 0)]
        return rng.choice(as_wide or alike or [old])

    return _replace_one(_NAME, statement, rng, change)


def _other_modifier(statement, text, rng):
    words = statement[2].split(".")
    place = rng.randrange(len(words))
    words[place] = rng.choice([*_RELATIVES.get(words[place], ()), "" if place else words[0]])
    return f"{statement[1] or ''}{'.'.join(filter(None, words))}{statement[3]};"


def _spoiled_operand(statement, text, rng):
    """A register gets other bits, in all lanes alike or not, or bits that were never written."""
    widths = _widths(text)
    registers = [each for each in _NAME.findall(statement[3]) if _stem(each) in widths]
    if not registers:
        return statement[0]
    register = rng.choice(registers[-4:] + registers[:1] + [rng.choice(registers)])
    bits = widths[_stem(register)]
    number, own = hex(_odd_number(0, bits, rng)), f".b{bits} {register}"
    varying = f"mov.u32 _id, {rng.choice(_VARYING)}; cvt.u{bits}.u32 _odd, _id;"
    change = rng.choice(
        [
            f"xor{own}, {register}, {1 << rng.randrange(bits):#x};",
            f"xor{own}, {register}, {number};",
            f"mov{own}, {number};",
            f"mov{own}, _odd;",
            f"{varying} mul.lo.u{bits} _odd, _odd, {number}; xor{own}, {register}, _odd;",
        ]
    )
    return f"{{ .reg .b32 _id; .reg .b{bits} _odd; {change} }} {statement[0]}"


def _guarded(statement, text, rng):
    """Only some threads execute it, or go on to it."""
    test = f"mov.u32 _id, {rng.choice(_VARYING)}; setp.lt.u32 _some, _id, {rng.choice((1, 2, 16, 32, 33))};"
    action = rng.choice(("exit;", f"{statement[2]}{statement[3]};"))
    guarded = f"{test * (rng.random() < 0.9)} @{rng.choice(('', '!'))}_some {action}"
    return f"{{ .reg .b32 _id; .reg .pred _some; {guarded} }} {statement[0] * (action == 'exit;')}"


def _other_count(statement, text, rng):
    loop = f"mov.u32 _turn, 0; _again: {statement[0]} add.u32 _turn, _turn, 1; "
    loop += f"setp.lt.u32 _more, _turn, {rng.choice((9, 70, 300, 5000))}; @_more bra _again;"
    return rng.choice(("", "", statement[0] * 2, f"{{ .reg .b32 _turn; .reg .pred _more; {loop} }}"))


def _other_place(statement, text, rng):
    return f"{rng.choice(list(_STATEMENT.finditer(text)))[0]} {statement[0]}"


_CHANGES = (
    *(_other_number, _other_name, _other_modifier, _guarded, _other_count, _other_place),
    *(_spoiled_operand,) * 3,
)
