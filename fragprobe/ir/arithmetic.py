"""The arithmetic of the IR. Each lane computes on its own, and nothing but the results changes."""

from enum import IntEnum, IntFlag

from fragprobe.ir.codes import Effect, Opcode, Spread

_PURE = Effect.NONE


class Alu(Opcode):
    """Those before `FIRST_WIDE` take at most three words, and give one.

    Each family has a range of numbers, by which the core tells them apart. `mode` holds a `Mode`.
    """

    MOVE = 64, _PURE, Spread.MOVES_ONE
    ADD = 65, _PURE, Spread.UPWARDS
    SUBTRACT = 66, _PURE, Spread.UPWARDS
    MULTIPLY_ADD = 67, _PURE, Spread.PRODUCT
    """The third source may be left out, as may any that is zero and comes last."""
    DIVIDE = 68
    REMAINDER = 69
    """Both take `Mode.SIGNED`, and round towards zero. Dividing by zero gives all ones."""
    AND = 70, _PURE, Spread.AND
    OR = 71, _PURE, Spread.OR
    XOR = 72, _PURE, Spread.XOR
    SHIFT_LEFT = 73, _PURE, Spread.MOVES_ONE
    SHIFT_RIGHT = 74, _PURE, Spread.MOVES_ONE
    SHIFT_RIGHT_SIGNED = 75, _PURE, Spread.MOVES_ONE
    """An amount from 32 on moves every bit out."""
    SELECT = 76, _PURE, Spread.SELECT
    """The first source where the third is true, and else the second."""
    EQUAL = 77, _PURE, Spread.EQUALITY
    NOT_EQUAL = 78, _PURE, Spread.EQUALITY
    LESS = 79, _PURE, Spread.ORDER
    LESS_OR_EQUAL = 80, _PURE, Spread.ORDER
    LESS_SIGNED = 81, _PURE, Spread.ORDER
    LESS_OR_EQUAL_SIGNED = 82, _PURE, Spread.ORDER
    MIN = 83, _PURE, Spread.EXTREME
    MAX = 84, _PURE, Spread.EXTREME
    MIN_SIGNED = 85, _PURE, Spread.EXTREME
    MAX_SIGNED = 86, _PURE, Spread.EXTREME
    MULTIPLY_HIGH = 87
    MULTIPLY_HIGH_SIGNED = 88
    FUNNEL = 89, _PURE, Spread.MOVES_TWO
    """Shifts a pair of words right by at most 32, and gives the lower one."""
    PERMUTE = 90, _PURE, Spread.MOVES_TWO
    """Each digit of the third source picks a byte of the other two. Its top bit asks for that byte's sign."""
    TRUTH_TABLE = 91, _PURE, Spread.TRUTH_TABLE
    """In each place, bit 4a + 2b + c of `mode`."""
    COUNT_ONES = 92
    LEADING_ZEROS = 93, _PURE, Spread.LEADING

    FLOAT_ADD = 94
    FLOAT_SUBTRACT = 95
    FLOAT_MULTIPLY = 96
    FLOAT_FMA = 97
    """These four round to the nearest. An f32 or a half that comes out as a NaN has all bits but the sign."""
    FLOAT_FMA_IN_MODE = 98
    FLOAT_DIVIDE = 99
    FLOAT_ROOT = 100
    """These three take a rounding and `Mode.FLUSH`."""
    FLOAT_EXP2 = 101
    FLOAT_TANH = 102
    """Both take `Mode.FLUSH`."""
    FLOAT_COMPARE = 103
    """Whether the sources are in one of the `Relation`s in `mode`."""
    FLOAT_EXTREME = 104
    """The lesser one, or the greater with `Mode.GREATER`. -0 is less than +0."""
    HALVES_EXTREME = 105, _PURE, Spread.HALVES
    HALVES_FMA = 106, _PURE, Spread.HALVES
    """Both for each half of the word, which is an f16 unless the mode has `Mode.BF16`."""

    FLOATS_TO_HALVES = 110, _PURE, Spread.PACKS
    """To the nearest. The first source gives the lower half."""
    F16_TO_FLOAT = 111
    INTEGER_TO_FLOAT = 112
    """To the nearest."""
    FLOAT_TO_INTEGER = 113
    """It takes a rounding, saturates, and gives 0 for a NaN. Both take `Mode.SIGNED`."""
    FLOAT_TO_WHOLE = 114
    DOUBLE_TO_FLOAT = 115
    """To the nearest. A NaN keeps its leading bits."""
    DOUBLE_TO_FORMAT = 116
    """With `type` bits of exponent and `width` of fraction. `number` is the first code that is not finite."""

    ADD_64 = 160, _PURE, Spread.UPWARDS, 2
    SUBTRACT_64 = 161, _PURE, Spread.UPWARDS, 2
    MULTIPLY_ADD_64 = 162, _PURE, Spread.PRODUCT, 2
    MULTIPLY_ADD_WIDE = 163, _PURE, Spread.PRODUCT, 2
    MULTIPLY_ADD_WIDE_SIGNED = 164, _PURE, Spread.PRODUCT, 2
    """Their factors have one word each."""
    DIVIDE_64 = 165, _PURE, Spread.WHOLE, 2
    SHIFT_LEFT_64 = 166, _PURE, Spread.MOVES_TWO, 2
    SHIFT_RIGHT_64 = 167, _PURE, Spread.MOVES_TWO, 2
    SHIFT_RIGHT_SIGNED_64 = 168, _PURE, Spread.MOVES_TWO, 2
    """The amount has one word."""
    EXTEND_SIGN = 169, _PURE, Spread.MOVES_TWO, 2
    LESS_64 = 170, _PURE, Spread.ORDER
    LESS_OR_EQUAL_64 = 171, _PURE, Spread.ORDER
    """Both take `Mode.SIGNED`."""

    DOUBLE_ADD = 180, _PURE, Spread.WHOLE, 2
    DOUBLE_SUBTRACT = 181, _PURE, Spread.WHOLE, 2
    DOUBLE_MULTIPLY = 182, _PURE, Spread.WHOLE, 2
    DOUBLE_FMA = 183, _PURE, Spread.WHOLE, 2
    DOUBLE_DIVIDE = 184, _PURE, Spread.WHOLE, 2
    DOUBLE_ROOT = 185, _PURE, Spread.WHOLE, 2
    """These six take a rounding. An f64 that is computed as a NaN comes from a source, if one is a NaN."""
    DOUBLE_FUNCTION = 186, _PURE, Spread.WHOLE, 2
    """The `Function` in `number`."""
    DOUBLE_EXTREME = 187, _PURE, Spread.WHOLE, 2
    DOUBLE_TO_WHOLE = 188, _PURE, Spread.WHOLE, 2
    DOUBLE_COMPARE = 189
    DOUBLE_TO_INTEGER = 190, _PURE, Spread.WHOLE, 2
    """As for floats, but to 64 bits."""
    FLOAT_TO_DOUBLE = 191, _PURE, Spread.WHOLE, 2
    INTEGER_TO_DOUBLE = 192, _PURE, Spread.WHOLE, 2
    """From one word."""


FIRST_CONVERSION, FIRST_WIDE, FIRST_DOUBLE = 110, 160, 180


class Mode(IntFlag):
    NEAREST = 0
    TOWARDS_ZERO = 1
    DOWN = 2
    UP = 4
    ROUNDING = TOWARDS_ZERO | DOWN | UP
    FLUSH = 8
    """Subnormal sources count as zeros. So does a result that would round to one, given more exponents."""
    FINITE = 16
    """What is too large becomes the greatest number."""
    KEEPS_NAN = 32
    """In a choice, a NaN wins over a number. In a conversion, it keeps its sign and its leading bits."""
    GREATER = 64
    SIGNED = 128
    BF16 = 256


class Relation(IntFlag):
    LESS = 1
    EQUAL = 2
    GREATER = 4
    UNORDERED = 8


class Function(IntEnum):
    EXP2 = 0
    LOG2 = 1
    SINE = 2
    COSINE = 3
    TANH = 4
