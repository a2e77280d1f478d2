"""Find out what this machine has, by trying it."""

from collections.abc import Callable
from typing import NamedTuple

from fragprobe.arch import Arch
from fragprobe.catalog.fragment import Subject
from fragprobe.catalog.names.select import Query, resolve
from fragprobe.errors import CannotMeasure, Unavailable
from fragprobe.probe import atlas, runner
from fragprobe.probe.gpu import INSTALL_PYCUDA
from fragprobe.probe.measurer import Measurer
from fragprobe.toolchain import cache


class Availability(NamedTuple):
    """Whether one tool or source works, and what was found or why it does not."""

    name: str
    ok: bool
    detail: str


def tools(measurer: Measurer) -> list[Availability]:
    toolchain = measurer.toolchain
    return [
        attempt("nvcc", lambda: f"{toolchain.version} at {toolchain.nvcc}, for {_archs(toolchain.numbers)}"),
        attempt("nvdisasm", lambda: f"{toolchain.nvdisasm_version} at {toolchain.nvdisasm}"),
        attempt("device", lambda: f"{measurer.gpu.device}, {measurer.gpu.arch}"),
        attempt("pycuda", lambda: _pycuda(measurer)),
        attempt("cache", _cache),
    ]


def sources(measurer: Measurer) -> list[Availability]:
    return [
        attempt("gpu", lambda: _measure(measurer, "gpu", measurer.gpu.arch)),
        attempt("emulator", lambda: _measure(measurer, "emulator", Arch(80))),
        Availability("atlas", True, f"recorded for {_archs(atlas.numbers())}"),
        Availability("formula", True, "covers every fragment, and measures nothing"),
    ]


def attempt(name: str, describe: Callable[[], str]) -> Availability:
    try:
        return Availability(name, True, describe())
    except CannotMeasure as error:
        return Availability(name, False, str(error))


def _measure(measurer: Measurer, name: str, arch: Arch) -> str:
    """Run a real probe, past the cache: that also tries the host compiler."""
    subject: Subject = resolve(Query("wmma.m16n16k16.c.f32"), arch)
    ((_, outcome),) = runner.run([subject], measurer.toolchain, measurer.executor(name, arch))
    if isinstance(outcome, CannotMeasure):
        raise outcome
    return f"just measured {subject}"


def _pycuda(measurer: Measurer) -> str:
    try:
        gpu = measurer.gpu
    except Unavailable:
        raise Unavailable(f"Of use only beside a GPU. {INSTALL_PYCUDA}") from None
    return "built for CUDA {}.{}".format(*gpu.driver.get_version())


def _cache() -> str:
    if not cache.put(cache.key("doctor"), ""):
        raise CannotMeasure(f"Cannot write in {cache.folder()}. Set FRAGPROBE_CACHE to another folder.")
    return str(cache.folder())


def _archs(numbers: list[int]) -> str:
    return " ".join(f"sm_{number}" for number in numbers)
