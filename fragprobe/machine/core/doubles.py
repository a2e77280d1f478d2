"""Arithmetic on f64, and the conversions that give two words."""

from fragprobe.ir.arithmetic import Alu, Function, Mode
from fragprobe.ir.codes import WARP
from fragprobe.machine.c import Words, i32, u32, u64
from fragprobe.machine.core.conversions import to_whole
from fragprobe.machine.core.floats import is_related
from fragprobe.machine.core.longs import joined, set_wide, word_of
from fragprobe.machine.core.native import (
    bits_of_double,
    cos,
    double_of,
    each_lane,
    exp2,
    float_of,
    fma,
    inlined,
    log2,
    sin,
    sqrt,
    tanh,
)
from fragprobe.machine.records.program import Op

_SIGN = 1 << 63
_QUIET = 1 << 51
_INVALID = 0xFFF8 << 48
_PAST_SIGNED = 2.0**63


def compute_doubles(op: Op, registers: Words, out: Words, upper: Words) -> None:
    code, mode = op.code, op.mode
    a, b, c = registers + WARP * op.a, registers + WARP * op.b, registers + WARP * op.c
    d, e, f = word_of(op, registers, 3), word_of(op, registers, 4), word_of(op, registers, 5)
    if code == Alu.DOUBLE_ADD:
        for i in each_lane():
            x, y = _number(a, b, i), _number(c, d, i)
            _set(out, upper, i, x + y, y, x, 0)
    elif code == Alu.DOUBLE_SUBTRACT:
        for i in each_lane():
            x, y = _number(a, b, i), _number(c, d, i)
            _set(out, upper, i, x - y, y, x, 0)
    elif code == Alu.DOUBLE_MULTIPLY:
        for i in each_lane():
            x, y = _number(a, b, i), _number(c, d, i)
            _set(out, upper, i, x * y, y, x, 0)
    elif code == Alu.DOUBLE_FMA:
        for i in each_lane():
            x, y, z = _number(a, b, i), _number(c, d, i), _number(e, f, i)
            _set(out, upper, i, fma(x, y, z), y, z, x)
    elif code == Alu.DOUBLE_DIVIDE:
        for i in each_lane():
            x, y = _number(a, b, i), _number(c, d, i)
            _set(out, upper, i, x / y, x, y, 0)
    elif code == Alu.DOUBLE_ROOT:
        for i in each_lane():
            _set(out, upper, i, sqrt(_number(a, b, i)), _number(a, b, i), 0, 0)
    elif code == Alu.DOUBLE_FUNCTION:
        for i in each_lane():
            _set(out, upper, i, _function(op.number, _number(a, b, i)), _number(a, b, i), 0, 0)
    elif code == Alu.DOUBLE_EXTREME:
        for i in each_lane():
            x, y = _number(a, b, i), _number(c, d, i)
            _set(out, upper, i, _extreme(x, y, mode), y, x, 0)
    elif code == Alu.DOUBLE_TO_WHOLE:
        for i in each_lane():
            _set(out, upper, i, to_whole(_number(a, b, i), mode), _number(a, b, i), 0, 0)
    elif code == Alu.DOUBLE_COMPARE:
        for i in each_lane():
            x, y = _number(a, b, i), _number(c, d, i)
            out[i] = is_related(mode, x < y, x == y, x > y)
    elif code == Alu.DOUBLE_TO_INTEGER:
        for i in each_lane():
            set_wide(out, upper, i, _saturated(to_whole(_number(a, b, i), mode), mode & Mode.SIGNED != 0))
    elif code == Alu.FLOAT_TO_DOUBLE:
        for i in each_lane():
            set_wide(out, upper, i, bits_of_double(float_of(a[i])))
    else:
        for i in each_lane():
            set_wide(out, upper, i, bits_of_double(float(i32(a[i])) if mode & Mode.SIGNED else float(a[i])))


@inlined
def _number(low: Words, high: Words, lane: int) -> float:
    return double_of(joined(low, high, lane))


@inlined
def _set(
    out: Words, upper: Words, lane: int, value: float, first: float, second: float, third: float
) -> None:
    set_wide(out, upper, lane, with_nan_of(value, first, second, third))


@inlined
def with_nan_of(value: float, first: float, second: float, third: float) -> u64:
    """A NaN is the first of the three that is one, made quiet. Otherwise it is a negative quiet NaN."""
    nan = third if third != third else double_of(_INVALID)
    nan = second if second != second else nan
    nan = first if first != first else nan
    return bits_of_double(nan) | _QUIET if value != value else bits_of_double(value)


def _function(function: int, x: float) -> float:
    if function == Function.EXP2:
        return exp2(x)
    if function == Function.LOG2:
        return log2(x)
    if function == Function.SINE:
        return sin(x)
    return cos(x) if function == Function.COSINE else tanh(x)


@inlined
def _extreme(x: float, y: float, mode: u32) -> float:
    if x != x or y != y:
        return x + y if mode & Mode.KEEPS_NAN else y if x != x else x
    is_less = x < y or (x == y and bits_of_double(x) & _SIGN != 0)
    return x if is_less != (mode & Mode.GREATER != 0) else y


@inlined
def _saturated(x: float, is_signed: bool) -> u64:
    if x != x or (is_signed and x < -_PAST_SIGNED):
        return _SIGN
    if is_signed:
        return u64(int(x)) if x < _PAST_SIGNED else ~u64(_SIGN)
    return u64(max(x, 0.0)) if x < 2 * _PAST_SIGNED else ~u64(0)
