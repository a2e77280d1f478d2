"""cuRAND's generators. Every kind gives numpy's Philox numbers, so only their distribution is NVIDIA's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from fragprobe.kernel.runtime.calls import Double, Float, Int, answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.libraries.operands import F32, F64, vector
from fragprobe.kernel.runtime.libraries.tasks import perform
from fragprobe.kernel.runtime.operands import Type
from fragprobe.kernel.runtime.status import Rand, Refusal, require
from fragprobe.ptx.types import Array

_PSEUDO, _QUASI = (100, 101, 121, 141, 142, 161), range(200, 205)  # curandRngType
_CANNOT_SKIP = (141, 142)  # the Mersenne twisters
_ORDERINGS = range(100, 105)
_WORDS_IN_BLOCK = 4
_VERSION = 10400
_U32 = np.dtype(np.uint32)


@dataclass
class _Generator:
    kind: int
    is_on_host: bool
    stream: int = 0
    seed: int = 0
    offset: int = 0
    position: int = 0

    def take(self, count: int) -> Array:
        """Words of 64 bits. Two calls give what one call for both would."""
        block, skipped = divmod(self.offset + self.position, _WORDS_IN_BLOCK)
        self.position += count
        words = np.random.Philox(key=self.kind << 64 | self.seed, counter=block).random_raw(skipped + count)
        return np.asarray(words)[skipped:]


class _Generators(dict[int, _Generator]):
    pass


def _generator(context: Context, handle: int) -> _Generator:
    require(handle in context.state(_Generators), Rand.NOT_INITIALIZED, "its generator does not exist")
    return context.state(_Generators)[handle]


@answers("curandCreateGenerator", "curandCreateGeneratorHost", needs_device=False)
def create(context: Context, out: int, kind: Int) -> None:
    if kind in _QUASI:
        raise context.cannot_run("fragprobe does not implement cuRAND's quasirandom generators.")
    require(kind in _PSEUDO, Rand.TYPE_ERROR)
    context.host.write_size(out, handle := context.new_handle())
    is_on_host = context.call_name.endswith("Host")
    context.state(_Generators)[handle] = _Generator(_PSEUDO[1] if kind == _PSEUDO[0] else kind, is_on_host)


@answers("curandDestroyGenerator", needs_device=False)
def destroy(context: Context, handle: int) -> None:
    _generator(context, handle)
    del context.state(_Generators)[handle]


@answers("curandGetVersion", needs_device=False)
def version(context: Context, out: int) -> None:
    context.host.write_int(out, _VERSION)


@answers("curandSetStream", needs_device=False)
def set_stream(context: Context, handle: int, stream: int) -> None:
    _generator(context, handle).stream = stream


@answers("curandSetPseudoRandomGeneratorSeed", needs_device=False)
def set_seed(context: Context, handle: int, seed: int) -> None:
    generator = _generator(context, handle)
    generator.seed, generator.position = seed, 0


@answers("curandSetGeneratorOffset", needs_device=False)
def set_offset(context: Context, handle: int, offset: int) -> None:
    generator = _generator(context, handle)
    require(generator.kind not in _CANNOT_SKIP, Rand.TYPE_ERROR)
    generator.offset, generator.position = offset, 0


@answers("curandSetGeneratorOrdering", needs_device=False)
def set_ordering(context: Context, handle: int, ordering: Int) -> None:
    generator = _generator(context, handle)
    require(ordering in _ORDERINGS, Rand.OUT_OF_RANGE)
    generator.position = 0


@answers("curandGenerateSeeds", needs_device=False)
def prepare(context: Context, handle: int) -> None:
    _generator(context, handle)


def _generate(
    context: Context, handle: int, out: int, count: int, type: Type, shape: Callable[[Array], Array]
) -> None:
    def formula() -> list[Array]:
        return [shape(generator.take(count)).astype(type)]

    generator = _generator(context, handle)
    if not count:
        return
    if generator.is_on_host:
        context.result.libraries.add("cuRAND")
        context.host.write(out, formula()[0].tobytes())
    else:
        output = vector("its output", out, type, count)
        perform(context, generator.stream, lambda task: task.compute([], [output], formula, None))


def _uniform(words: Array) -> Array:
    """Above 0, and up to 1."""
    return np.asarray(((words >> 11) + 1) * 2.0**-53)


@answers("curandGenerate")
def generate_bits(context: Context, handle: int, out: int, count: int) -> None:
    _generate(context, handle, out, count, _U32, lambda words: words >> 32)


@answers("curandGenerateLongLong")
def generate_long_bits(context: Context, handle: int) -> None:
    _generator(context, handle)
    raise Refusal(Rand.TYPE_ERROR, "only a quasirandom generator has 64 bits")


@answers("curandGenerateUniform", "curandGenerateUniformDouble")
def generate_uniform(context: Context, handle: int, out: int, count: int) -> None:
    _generate(context, handle, out, count, F64 if context.call_name.endswith("Double") else F32, _uniform)


def _normal(mean: float, deviation: float, is_logarithm: bool, words: Array) -> Array:
    """By the method of Box and Muller, which makes them in pairs."""
    radius, angle = np.sqrt(-2 * np.log(_uniform(words[::2]))), 2 * np.pi * _uniform(words[1::2])
    values: Array = mean + deviation * np.stack([radius * np.sin(angle), radius * np.cos(angle)], 1).ravel()
    return np.exp(values) if is_logarithm else values


@answers("curandGenerateNormal", "curandGenerateLogNormal")
def generate_normal(
    context: Context, handle: int, out: int, count: int, mean: Float, deviation: Float
) -> None:
    _generator(context, handle)
    require(count % 2 == 0, Rand.LENGTH_NOT_MULTIPLE, "normal numbers come in pairs")
    type = F64 if context.call_name.endswith("Double") else F32
    _generate(
        context, handle, out, count, type, partial(_normal, mean, deviation, "Log" in context.call_name)
    )


@answers("curandGenerateNormalDouble", "curandGenerateLogNormalDouble")
def generate_normal_doubles(
    context: Context, handle: int, out: int, count: int, mean: Double, deviation: Double
) -> None:
    generate_normal(context, handle, out, count, mean, deviation)


@answers("curandGeneratePoisson")
def generate_poisson(context: Context, handle: int, out: int, count: int, mean: Double) -> None:
    _generator(context, handle)
    require(0 < mean < 2**31, Rand.OUT_OF_RANGE)
    _generate(
        context,
        handle,
        out,
        count,
        _U32,
        lambda words: np.random.default_rng(int(words[0])).poisson(mean, count),
    )
