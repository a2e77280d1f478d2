"""The types in which a call's kernels compute, and which of them an output is entitled to."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from fragprobe.kernel.trace import floats
from fragprobe.kernel.trace.rounding.dataflow import Dataflow, Instruction, Kernel
from fragprobe.kernel.trace.rounding.splits import find_split
from fragprobe.kernel.trace.tensors import TensorType
from fragprobe.layout.element_types import TYPE_BITS
from fragprobe.ptx.errors import Stack

_HALVES = ("f16", "bf16")
BYTES = ("e4m3", "e5m2")
_ROUNDING = (
    "add",
    "sub",
    "mul",
    "fma",
    "mad",
    "div",
    "rcp",
    "sqrt",
    "rsqrt",
    "ex2",
    "lg2",
    "tanh",
    "sin",
    "cos",
)
_DIRECTED = frozenset({"rz", "rm", "rp", "rs"})
_COMPARING = ("min", "max", "setp", "set")
_TCGEN05_FACTORS = {
    "kind::f16": _HALVES,
    "kind::tf32": ("tf32",),
    "kind::f8f6f4": (*BYTES, "e3m2", "e2m3", "e2m1"),
    "kind::mxf8f6f4": (*BYTES, "e3m2", "e2m3", "e2m1"),
    "kind::mxf4": ("e2m1",),
    "kind::mxf4nvf4": ("e2m1",),
}
"""Which of them it is, only a descriptor says."""
_LOOP = 48
"""A value that is rounded this often in a row is taken to be a running sum."""
_TERMS_IN_A_STEP = 8
"""The fewest that a tensor core adds before it rounds to f16."""
_PARTIAL_SUMS = 32
"""How many atomic additions one element is taken to get, unless there are more threads to each."""


class Narrowing(NamedTuple):
    """A type to which the kernels round values that they go on to compute with."""

    type: str
    stack: Stack
    roundings: float = 1
    """The most that one sum goes through."""
    terms_per_rounding: int = 1
    is_sum: bool = False
    """Whether the kernels accumulate in it."""
    has_arithmetic: bool = False
    """Whether they compute in it, and do not only convert to it and back."""


class Precision(NamedTuple):
    """The rounding that is allowed for on the way to one output."""

    base: str = "f32"
    """The type of everything that is not named below."""
    factors: str | None = None
    """The type of the multiplies' operands."""
    has_tensor_cores: bool = False
    rounds_exact_factors: bool = False
    """Whether even factors that fit that type are rounded, since the kernels scale them first."""
    narrowing: Narrowing | None = None
    has_short_accumulator: bool = False
    """Whether fp8 tensor cores keep only 14 bits of their sums, as those of Ada and Hopper do."""
    rounds_to_nearest: bool = False
    """Whether the PTX shows that every rounding to the narrowing's type does."""
    rounds_factors_to_nearest: bool = False
    """The same, for the factors' type."""
    split: Stack | None = None
    """Where a factor is split into two numbers of that type, which claims twice its bits."""
    has_wide_scores: bool = False
    """Whether the narrowing leaves out the argument of a softmax, unless a tensor there has its type."""

    @property
    def factor_unit(self) -> float:
        """The largest relative error of a factor. Both parts of a split one may be truncated."""
        unit = floats.unit(self.factors or self.base)
        return unit if self.split is None else (2 * unit) ** 2

    def __str__(self) -> str:
        parts = [f"{'' if self.split is None else 'split '}{self.factors} factors"] if self.factors else []
        if self.narrowing:
            parts.append(f"{self.narrowing.type} {'sums' if self.narrowing.is_sum else 'steps'}")
        return " and ".join(parts) if self.narrowing else " and ".join([*parts, f"{self.base} arithmetic"])


def plain_precision(output: TensorType) -> Precision:
    """That of a kernel with no narrow type."""
    return Precision("f64" if output.name == "f64" else "f32")


class Arithmetic:
    def __init__(
        self,
        launches: Sequence[Kernel],
        threads: int,
        inputs: Sequence[TensorType],
        has_short_accumulator: bool,
    ) -> None:
        """`threads` counts those of all launches."""
        self._launches, self._threads, self._inputs = launches, threads, inputs
        self._has_short_accumulator = has_short_accumulator

    def entitled(self, output: TensorType, elements: int, has_products: bool) -> Precision:
        """Steps and sums may be in a narrow type only if the output's is no wider."""
        allowed = [
            each
            for each in _HALVES
            if output.is_integer or floats.precision(each) >= floats.precision(output.name)
        ]
        narrowings = filter(None, (self._narrowing(each, output, elements) for each in allowed))
        narrowing = min(narrowings, key=lambda each: floats.precision(each.type), default=None)
        to_nearest = narrowing is not None and self._rounds_to_nearest(narrowing.type)
        precision = plain_precision(output)._replace(narrowing=narrowing, rounds_to_nearest=to_nearest)
        if self._multiplies:
            takes_bytes = any(set(_factor_types(each)) & set(BYTES) for each in self._multiplies)
            factors = self._tensor_core_factors
            split = find_split(self._flow) if factors in ("tf32", *_HALVES) else None
            return precision._replace(
                factors=factors,
                rounds_factors_to_nearest=factors is not None and self._rounds_to_nearest(factors),
                split=split.statement.stack if split else None,
                has_wide_scores=narrowing is not None and not narrowing.is_sum and narrowing.type != factors,
                has_tensor_cores=True,
                rounds_exact_factors=self._scales_factors,
                has_short_accumulator=self._has_short_accumulator and takes_bytes,
            )
        for name in reversed(_HALVES) if has_products else ():
            multiplies = any(each.name in ("mul", "fma") for each in self._rounding_to(name))
            own = self._narrowing(name, output, elements)
            if multiplies and own and not own.is_sum:
                return precision._replace(factors=name, rounds_exact_factors=True)
        return precision

    def too_narrow(self, output: TensorType, elements: int, entitled: Precision) -> list[Precision]:
        """What the kernels do beyond that, with the likeliest cause first."""
        own = floats.precision(entitled.base if output.is_integer else output.name)
        names = [each for each in ("f32", *_HALVES) if floats.precision(each) < own and not output.is_integer]
        narrowings = filter(None, (self._narrowing(each, output, elements) for each in names))
        found = [entitled._replace(narrowing=each, has_wide_scores=False) for each in narrowings]
        if entitled.has_wide_scores:
            found.append(entitled._replace(has_wide_scores=False))
        if entitled.split is not None:  # its own conversions to f16 or bf16 would pass for narrow steps
            found.insert(0 if entitled.factors in _HALVES else len(found), entitled._replace(split=None))
        return found

    @cached_property
    def _flow(self) -> Dataflow:
        return Dataflow(self._launches)

    def _rounding_to(self, name: str) -> list[Instruction]:
        return [each for each in self._flow.instructions if _rounds(each) and each.floats[0] == name]

    def _rounds_to_nearest(self, name: str) -> bool:
        rounding = self._rounding_to(name)
        return bool(rounding) and all(_DIRECTED.isdisjoint(each.words) for each in rounding)

    def _narrowing(self, name: str, output: TensorType, elements: int) -> Narrowing | None:
        rounding = self._rounding_to(name)
        if not rounding:
            return self._unseen_narrowing(name) if name == output.name else None
        has_arithmetic = any(each.name in _ROUNDING for each in rounding)
        later = self._flow.after(rounding, through_memory=False)
        atomics = [each for each in rounding if each.name in ("atom", "red", "cp")]
        atomics += [each for each in later if "cas" in each.words or "reduce" in each.words]
        count, last = self._flow.longest_chain(rounding, _LOOP)
        if count >= _LOOP or (last.is_multiply and count > 1):
            terms = _TERMS_IN_A_STEP if last.is_multiply else 1
            return Narrowing(name, last.statement.stack, float("inf"), terms, True, has_arithmetic)
        if atomics or self._reduces_in_bulk(rounding):
            count = max(count, _PARTIAL_SUMS, self._threads // elements)
            return Narrowing(name, (atomics or rounding)[0].statement.stack, count, 1, True, has_arithmetic)
        additions = [each for each in rounding if each.name in ("add", "fma")]
        if self._flow.returns_through_memory(additions):
            return Narrowing(name, additions[0].statement.stack, float("inf"), 1, True, True)
        if last.is_multiply:
            return Narrowing(name, last.statement.stack, 1, 1, True, has_arithmetic)
        if not any(map(_computes, self._flow.after(rounding, through_memory=True))):
            return None
        first = next(each for each in rounding if any(map(_computes, self._flow.after([each], True))))
        return Narrowing(
            name, first.statement.stack, max(count, len(self._launches)), 1, False, has_arithmetic
        )

    def _unseen_narrowing(self, name: str) -> Narrowing | None:
        """No instruction names the output's type, so a descriptor or integer code must do the rounding."""
        multiplies = [each for each in self._multiplies if each.name == "tcgen05"]
        if multiplies:
            return Narrowing(name, multiplies[0].statement.stack, float("inf"), _TERMS_IN_A_STEP, True)
        return Narrowing(name, ()) if any(map(_computes, self._flow.instructions)) else None

    def _reduces_in_bulk(self, rounding: Sequence[Instruction]) -> bool:
        """Only a tensor map has the type of such a reduction."""
        return any(each.words[:2] == ["cp", "reduce"] for each in self._flow.after(rounding, True))

    @cached_property
    def _multiplies(self) -> list[Instruction]:
        return [each for each in self._flow.instructions if each.is_multiply]

    @cached_property
    def _tensor_core_factors(self) -> str | None:
        """The narrowest type to which factors are rounded. None if they arrive in their type."""
        named = {name for each in self._multiplies for name in _factor_types(each)}
        words = {word for each in self._multiplies for word in each.words}
        possible = named.union(*(_TCGEN05_FACTORS.get(word, ()) for word in words))
        converted = [
            each for each in possible if each == "tf32" or self._flow.feeds_factor(self._rounding_to(each))
        ]
        if converted or not named:
            return _narrowest(converted)
        # Host code may do the conversion, and integer code can make a bf16.
        name = _narrowest(named)
        on_host = name and all(8 * each.dtype.itemsize > max(TYPE_BITS[name], 8) for each in self._inputs)
        computed = [each for each in self._flow.instructions if _rounds(each) and not each.is_multiply]
        return name if on_host or (name == "bf16" and self._flow.feeds_factor(computed)) else None

    @cached_property
    def _scales_factors(self) -> bool:
        """Whether something that was loaded is multiplied by a float, and then becomes a factor."""
        instructions = self._flow.instructions
        products = [each for each in instructions if each.is_multiply or each.words[:2] == ["tcgen05", "ld"]]
        later = self._flow.after(products, through_memory=False)
        loaded = self._flow.after([each for each in instructions if each.loads], through_memory=False)
        scalings = [each for each in loaded - later if each.name in ("mul", "fma", "div") and each.floats]
        return self._flow.feeds_factor(scalings)


def _rounds(instruction: Instruction) -> bool:
    """Whether it rounds its result to the first of its float types."""
    types = instruction.floats
    if not types:
        return False
    if instruction.name == "cvt":
        gives_float = not any(word.endswith("i") and len(word) == 3 for word in instruction.words)  # as .rni
        return gives_float and len(types) == 2 and floats.precision(types[0]) < floats.precision(types[1])
    is_addition = instruction.name in ("atom", "red", "cp") and "add" in instruction.words
    return is_addition or instruction.is_multiply or instruction.name in _ROUNDING


def _computes(instruction: Instruction) -> bool:
    """Whether it does more with a float than move or widen it."""
    if instruction.name == "cvt":
        return _rounds(instruction) or len(instruction.floats) == 1
    return bool(instruction.floats) and (_rounds(instruction) or instruction.name in _COMPARING)


def _factor_types(multiply: Instruction) -> list[str]:
    """They follow that of D. Where WMMA names only D and C, they are f16."""
    types = multiply.floats
    if multiply.name == "wmma" and len(types) == 2:
        return ["f16"]
    return [each for each in types[1:3] if each != "f64"]


def _narrowest(names: Iterable[str]) -> str | None:
    return min(sorted(names), key=floats.precision, default=None)
