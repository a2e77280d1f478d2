"""One launch of the user's PTX on numpy arrays, under all the checks."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import NamedTuple

from fragprobe.arch import Arch, parse_arch
from fragprobe.errors import BadInput, CannotMeasure, nearest
from fragprobe.evidence.sources import Sources
from fragprobe.ir.matrices import KnownMatrices
from fragprobe.ir.verify import verify
from fragprobe.kernel.arguments import passed
from fragprobe.kernel.arrays import MEMORY_LIMIT
from fragprobe.kernel.assembled import is_serialised, occupancy_of
from fragprobe.kernel.entry_registers import entry_registers
from fragprobe.kernel.launch_shape import checked_launch
from fragprobe.kernel.layouts import UsedLayouts
from fragprobe.kernel.result import Result
from fragprobe.kernel.runner import Runner
from fragprobe.kernel.runtime.chips import CHIP_LIMITS
from fragprobe.kernel.settings import MOST_MULTIPROCESSORS, Settings
from fragprobe.machine.memory import GlobalMemory, NoAddresses
from fragprobe.ptx.errors import CannotRun
from fragprobe.ptx.kernel import Kernel
from fragprobe.ptx.parse.module import Function, Module, parse_module

_FIRST_WITH_TENSOR_CORES = 70
_KEPT_KERNELS = 4


class _Key(NamedTuple):
    ptx: str
    kernel: str | None
    arch: str | None
    bit_exact: bool


_loaded: dict[_Key, tuple[Runner, Kernel]] = {}
"""The latest kernels. Reading and lowering one takes longer than a small launch."""
os.register_at_fork(after_in_child=_loaded.clear)  # a child would share their device memory


def run_launch(
    ptx: object,
    args: Sequence[object],
    name: str | None,
    arch: str | None,
    settings: Settings,
    *,
    grid: object,
    block: object,
    shared: object,
    cluster: object,
) -> Result:
    """Raises `BadInput`. If the interpreter cannot go on with a kernel, that is the result's `error`."""
    if not isinstance(settings.timeout, Real) or not settings.timeout > 0:
        raise BadInput(f"timeout must be a positive number of seconds, not {settings.timeout!r:.60}.")
    for option in ("max_ways", "jobs", "multiprocessors"):
        value: object = getattr(settings, option)
        if value is not None and not (isinstance(value, Integral) and int(value) >= 1):
            raise BadInput(f"{option} must be a whole number from 1 up, not {value!r:.60}.")
    if (settings.multiprocessors or 1) > MOST_MULTIPROCESSORS:
        raise BadInput(f"multiprocessors must be at most {MOST_MULTIPROCESSORS:,}.")
    settings = settings._replace(timeout=float(settings.timeout))  # in float32, the deadline would be rounded
    _require_subnormals()
    key = _Key(_as_text(ptx), name and str(name), arch and str(arch), settings.bit_exact)
    runner, kernel = _loaded.pop(key, None) or _load(key, settings)  # another thread then loads its own
    result = Result(runner.result.arch)
    runner.start_again(result, settings)
    chip = CHIP_LIMITS[result.arch.number].resized(settings.multiprocessors)
    runner.device.multiprocessors = chip.multiprocessors
    launch = checked_launch(kernel, chip, grid, block, shared, cluster)
    launch = replace(
        launch,
        entry_registers=entry_registers(kernel, chip),
        occupancy=partial(occupancy_of, launch, chip, key.ptx, result.arch),
        serialises_wgmma=partial(is_serialised, kernel.name, [key.ptx], result.arch),
    )
    with passed(kernel, args, runner.device.memory) as parameters:
        try:
            launch.parameters = parameters
            runner.run(launch)
        except CannotRun as error:
            result.error = error
        runner.judge_stored_garbage()
    runner.note_reach()
    result.warn_of_unused_acceptances()
    sys.stdout.write(runner.printed.decode(errors="replace"))
    _loaded[key] = runner, kernel
    for oldest in list(_loaded)[:-_KEPT_KERNELS]:
        _loaded.pop(oldest, None)
    return result


def _load(key: _Key, settings: Settings) -> tuple[Runner, Kernel]:
    module = parse_module(key.ptx)
    arch = _choose_arch(module, key.arch)
    runner = Runner(Result(arch), _new_memory(), settings, Sources())
    device = runner.device
    device.linker.add(module)
    kernel = device.kernel(_choose_kernel(module, key.kernel))
    unmeasured = UsedLayouts(arch, Sources(), ["formula"])  # for the kernels that will not run
    verify(device.target._replace(layout_of=unmeasured.layout_of, matrices=KnownMatrices()), module, kernel)
    device.program(kernel)  # so that its variables get their addresses before any array does
    return runner, kernel


def _new_memory() -> GlobalMemory:
    with suppress(NoAddresses):
        return GlobalMemory(MEMORY_LIMIT)
    _loaded.clear()  # each has reserved as many
    return GlobalMemory(MEMORY_LIMIT)


def _require_subnormals() -> None:
    """We compute in the caller's process, whose libraries may have changed the CPU's arithmetic."""
    smallest_normal = sys.float_info.min
    if smallest_normal / 2 * 2 != smallest_normal:
        raise CannotMeasure(
            "This process has set the CPU to flush subnormal numbers to zero, so results would differ from "
            "a GPU's. torch.set_flush_denormal(True) does that, as can a library built with -ffast-math. "
            "Turn it off, or call launch from a process without it."
        )


def _as_text(ptx: object) -> str:
    if isinstance(ptx, os.PathLike) or (isinstance(ptx, str) and re.fullmatch(r"[^\n;{]+\.ptx", ptx)):
        raise BadInput("ptx is the name of a file. Pass its text, as Path(name).read_text() gives it.")
    if isinstance(ptx, bytes | bytearray):  # as NVRTC gives it
        if ptx.startswith(b"\x7fELF"):
            raise BadInput("ptx is a cubin. Pass the PTX text instead.")
        ptx = ptx.decode(errors="replace")
    if not isinstance(ptx, str):
        raise BadInput(f"ptx must be the text of a PTX module, not a {type(ptx).__name__}.")
    return ptx.rstrip("\0")


def _choose_arch(module: Module, named: str | None) -> Arch:
    """A driver runs PTX on its target and on later GPUs, unless the target has a suffix."""
    target = Arch(int(module.target[3:].rstrip("af")), module.target[3:].lstrip("0123456789"))
    if named is None:
        arch = target if target.number >= _FIRST_WITH_TENSOR_CORES else Arch(_FIRST_WITH_TENSOR_CORES)
    else:
        arch = parse_arch(str(named))
    same_family = arch.number // 10 == target.number // 10
    fits = {"": True, "f": same_family, "a": arch.number == target.number}[target.suffix]
    if arch.number < target.number or not fits:
        raise BadInput(f"arch is {arch}, which cannot run PTX for the .target {target}.")
    if arch.number not in CHIP_LIMITS:
        raise CannotRun(f"fragprobe does not know the limits of {arch}.")
    return arch._replace(suffix=target.suffix or arch.suffix)


def _choose_kernel(module: Module, name: str | None) -> Function:
    kernels = module.kernels
    if not kernels:
        raise BadInput("The PTX has no kernel: there is no .entry with a body.")
    if name is None and len(kernels) == 1:
        return next(iter(kernels.values()))
    if name is None:
        raise BadInput(
            f"The PTX has {len(kernels)} kernels. Choose one with kernel=: {', '.join(kernels):.600}"
        )
    if str(name) in kernels:
        return kernels[name]
    # C++ mangles a name as its length and then its letters.
    mangled = [each for each in kernels if each.startswith("_Z") and f"{len(str(name))}{name}" in each]
    if len(mangled) == 1:
        return kernels[mangled[0]]
    if mangled:
        raise BadInput(f"kernel is {name!r}, which could be any of these: {', '.join(mangled):.600}")
    raise BadInput(f"kernel is {name!r:.60}, which the PTX lacks. It has {nearest(str(name), kernels):.600}.")
