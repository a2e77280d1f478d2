"""%tid, %laneid, %clock and their like."""

import re
from typing import Any, Protocol

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.codes import ALL, Code, Opcode, Preset, Setting
from fragprobe.ir.operation import Value
from fragprobe.ir.symbols import Symbols
from fragprobe.ptx.kernel import RESERVED_SHARED

_SIZES = {"%ntid": Setting.BLOCK_SIZE, "%nctaid": Setting.GRID_SIZE, "%cluster_nctaid": Setting.CLUSTER_SIZE}
_PRESETS = {
    "%laneid": (Preset.LANE, 0),
    "%warpid": (Preset.WARP, 0),
    "%nwarpid": (Preset.CONSTANT, 64),
    "%nsmid": (Preset.LAUNCH, Setting.MULTIPROCESSORS),
    "%gridid": (Preset.LAUNCH, Setting.LAUNCH_NUMBER),
    "%cluster_ctarank": (Preset.RANK, 0),
    "%cluster_nctarank": (Preset.LAUNCH, Setting.BLOCKS_IN_CLUSTER),
    "%is_explicit_cluster": (Preset.LAUNCH, Setting.HAS_CLUSTERS),
    "%dynamic_smem_size": (Preset.LAUNCH, Setting.DYNAMIC_SHARED),
    **{f"%reserved_smem_offset_{part}": (Preset.CONSTANT, 0) for part in ("begin", "0", "1")},
    **{f"%reserved_smem_offset_{part}": (Preset.CONSTANT, RESERVED_SHARED) for part in ("end", "cap")},
    **{
        f"{name}.{axis}": (kind, first + number)
        for name, kind, first in (
            ("%tid", Preset.THREAD, 0),
            ("%ctaid", Preset.BLOCK, 0),
            *((name, Preset.LAUNCH, first) for name, first in _SIZES.items()),
        )
        for number, axis in enumerate("xyz")
    },
}
# What is shifted up to the lane's own bit, and whether the result is inverted.
_LANE_MASKS = {"eq": (1, 0), "ge": (ALL, 0), "gt": (ALL - 1, 0), "lt": (ALL, ALL), "le": (ALL - 1, ALL)}
_CLOCKS = {
    "%clock": 0,
    "%clock64": 0,
    "%globaltimer": 0,
    "%globaltimer_lo": 0,
    "%clock_hi": 1,
    "%globaltimer_hi": 1,
}
_BY_CLUSTER = {
    "%cluster_ctaid": (Alu.REMAINDER, "%ctaid"),
    "%clusterid": (Alu.DIVIDE, "%ctaid"),
    "%nclusterid": (Alu.DIVIDE, "%nctaid"),
}


class _Builder(Protocol):
    symbols: Symbols

    def emit(
        self, code: Opcode, *sources: Value | int, words: int | None = None, **attributes: Any
    ) -> Value: ...

    def preset(self, kind: Preset, value: int = 0) -> Value: ...


def special_register(op: _Builder, name: str) -> Value | None:
    """One word or two. None if there is no such register."""

    def known(name: str) -> Value:
        return op.preset(*_PRESETS[name])

    base, _, axis = name.partition(".")
    if name in _PRESETS:
        return known(name)
    if base in _BY_CLUSTER and axis in ("x", "y", "z"):
        code, whole = _BY_CLUSTER[base]
        return op.emit(code, known(f"{whole}.{axis}"), known(f"%cluster_nctaid.{axis}"))
    if mask := name.startswith("%lanemask_") and _LANE_MASKS.get(name.removeprefix("%lanemask_")):
        return op.emit(Alu.XOR, op.emit(Alu.SHIFT_LEFT, mask[0], known("%laneid")), mask[1])
    if name in _CLOCKS:
        return op.emit(Code.CLOCK, 1, words=2)[_CLOCKS[name] :]
    if name == "%smid":
        return op.emit(Alu.REMAINDER, op.preset(Preset.BLOCK_NUMBER), known("%nsmid"))
    if name == "%total_smem_size":
        size = op.emit(Alu.ADD, known("%dynamic_smem_size"), op.symbols.kernel.static_shared_size + 127)
        return op.emit(Alu.AND, size, -128)
    if (environment := re.fullmatch(r"%envreg(\d\d?)", name)) and int(environment[1]) < 32:
        return op.preset(Preset.LAUNCH, Setting.ENVIRONMENT + int(environment[1]))
    return None
