"""The arithmetic of the IR. Each lane computes on its own, and nothing but the results changes."""

from fragprobe.ir.codes import Effect, Opcode, Spread

_PURE = Effect.NONE


class Alu(Opcode):
    """Those before `FIRST_WIDE` take at most three words, and give one."""

    MOVE = 64, _PURE, Spread.MOVES_ONE
    ADD = 65, _PURE, Spread.UPWARDS
    SUBTRACT = 66, _PURE, Spread.UPWARDS
    MULTIPLY_ADD = 67, _PURE, Spread.PRODUCT
    """The third source may be left out, as may any that is zero and comes last."""
    DIVIDE = 68
    REMAINDER = 69
    """Both unsigned. Dividing by zero gives all ones."""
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
    LESS = 79
    LESS_OR_EQUAL = 80
    LESS_SIGNED = 81
    LESS_OR_EQUAL_SIGNED = 82
    MIN = 83
    MAX = 84

    ADD_64 = 160, _PURE, Spread.UPWARDS, 2


FIRST_WIDE = 160
