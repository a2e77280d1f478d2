"""Which rule of `core/sums.py` each architecture follows, and how that is known."""

from typing import NamedTuple

from fragprobe.arch import BLACKWELL, SM_10X, Arch
from fragprobe.ir.matrices import Product
from fragprobe.machine.records.matrix import Method
from fragprobe.ptx.errors import CannotRun

CHECKED = "checked on an H100"
PUBLISHED = "published, and not checked on a GPU of this architecture"


class RoundingRule(NamedTuple):
    method: Method
    terms: int = 0
    """Of an aligned sum: the products in a group."""
    kept_bits: int = 0
    """Of each term, below the largest exponent."""
    result_bits: int = 23
    """Of the fraction of an f32 result."""
    is_widened: bool = False
    """What ptxas builds for fp8 `mma` where no instruction has it: two f16 multiplies, and then an add."""


_HOPPER = 90
_BLACKWELL = tuple(number for number in BLACKWELL if number != 107)  # nothing is published for that one
_FP8 = {"e4m3", "e5m2"}

# For f16 and bf16. A group of tf32 is half as large.
_F16_RULES = {
    **dict.fromkeys((70, 72), RoundingRule(Method.ALIGNED, terms=4, kept_bits=23)),
    **dict.fromkeys((75, 80, 86, 87, 88, 89), RoundingRule(Method.ALIGNED, terms=8, kept_bits=24)),
    **dict.fromkeys((_HOPPER, *_BLACKWELL), RoundingRule(Method.ALIGNED, terms=16, kept_bits=25)),
}
_FP8_RULES = {
    89: RoundingRule(Method.ALIGNED, terms=16, kept_bits=13, result_bits=13),
    _HOPPER: RoundingRule(Method.ALIGNED, terms=32, kept_bits=13, result_bits=13),
    **dict.fromkeys(_BLACKWELL, RoundingRule(Method.ALIGNED, terms=32, kept_bits=25)),
}


def find_rule(arch: Arch, product: Product, bit_exact: bool, evidence: dict[str, str]) -> RoundingRule:
    """With `bit_exact`, it adds to the evidence, and raises `CannotRun` if no rule is known."""
    if product.d.dtype == "s32":
        return RoundingRule(Method.INTEGERS)
    if not bit_exact:
        return RoundingRule(Method.DOUBLES if product.d.dtype == "f64" else Method.FLOATS)
    kind = "sparse " if product.metadata else ""
    kind += "block-scaled " if product.a_scales else ""
    inputs = " and ".join(dict.fromkeys((product.a.dtype, product.b.dtype)))
    kind += f"{product.how.family} of {inputs} into {product.d.dtype}"
    is_known = not product.a_scales and (arch.number == _HOPPER or not product.metadata)
    rule = _rule(arch.number, product) if is_known else None
    if rule is None:
        raise CannotRun(
            f"It is not known how {arch} rounds this {kind}, so the result cannot be bit-exact. "
            "Run it without that option."
        )
    evidence[kind] = CHECKED if arch.number == _HOPPER else PUBLISHED
    return rule


def _rule(number: int, product: Product) -> RoundingRule | None:
    family, dtype, k = product.how.family, product.a.dtype, product.a.places.shape[2]
    if dtype == "f64":
        return RoundingRule(Method.DOUBLES)
    halves = _F16_RULES.get(number)
    if halves is None:
        return None
    if dtype == "tf32":  # WMMA's is always built from m16n8k4
        return halves._replace(terms=4 if family == "wmma" else halves.terms // 2)
    if dtype in ("f16", "bf16"):  # from sm_80 on, ptxas builds Volta's m8n8k4 from ordinary arithmetic
        return RoundingRule(Method.SINGLES) if k == 4 and number >= 80 else halves
    if not {dtype, product.b.dtype} <= _FP8:
        return None
    if family == "mma" and number in (_HOPPER, *SM_10X):
        return halves._replace(terms=k // 2, is_widened=True)
    return _FP8_RULES[number]
