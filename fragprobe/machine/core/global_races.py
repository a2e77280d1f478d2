"""Hand accesses to global memory to the history, unless the kernel cannot race in their allocation."""

from fragprobe.ir.codes import Code, Engine, Order, Root, Scope, Space, Use
from fragprobe.machine.c import NULL, Bytes, Longs, Words, u32
from fragprobe.machine.core.clocks import agent_of
from fragprobe.machine.core.flags import read_flags, write_flags
from fragprobe.machine.core.lines import add_lanes_to_history
from fragprobe.machine.core.memory import find_region
from fragprobe.machine.core.native import inlined, is_rare, read_whole, write_whole
from fragprobe.machine.core.trail import begin_scattered_load_step, keep_loaded_bytes
from fragprobe.machine.core.views import clock_of, tick_at_access
from fragprobe.machine.records.order import LINE_SHIFT, Kind, Plane
from fragprobe.machine.records.program import Region
from fragprobe.machine.records.state import Window, Worker

_USE_BITS = 4


@inlined
def check_global(w: Worker, offsets: Words, lanes: u32, size: int, data: Bytes) -> None:
    """A load, a store or an atomic in the worker's window, before it takes effect."""
    op = w.op
    if op.order != Order.WEAK:
        _check_strong(w, offsets, lanes, size)
    elif has_history(w, w.window, Use.READ if op.code == Code.LOAD else Use.WRITE):
        _add(w, 0 if op.code == Code.LOAD else Kind.WRITES, offsets, lanes, size, data)


def _add(w: Worker, kind: int, offsets: Words, lanes: u32, size: int, data: Bytes) -> None:
    tick_at_access(w)
    if w.op.code == Code.LOAD:
        begin_scattered_load_step(w, lanes, offsets)
        keep_loaded_bytes(w, lanes, int(w.window.upper) << 32, offsets, size)
    begin_global(w, w.window, kind, agent_of(w, w.warp, w.op.engine))
    add_lanes_to_history(w, offsets, lanes, size, data)


def _check_strong(w: Worker, offsets: Words, lanes: u32, size: int) -> None:
    op = w.op
    if w.window.region == NULL or not w.launch.is_checked:
        return
    kind: int = Kind.STRONG | Kind.WRITES * (op.code != Code.LOAD) | Kind.OBSERVES * (op.result_count != 0)
    use: int = Use.STRONG_WRITE if op.scope >= Scope.DEVICE else Use.WRITE
    if op.code == Code.LOAD:
        use = Use.STRONG_READ if op.scope >= Scope.DEVICE else Use.READ
    if op.result_count:
        read_flags(w, offsets, lanes)
    if has_history(w, w.window, use):
        _add(w, kind, offsets, lanes, size, NULL)
    if op.code != Code.LOAD:
        write_flags(w, offsets, lanes)


@inlined
def has_history(w: Worker, window: Window, use: int) -> bool:
    region = window.region
    if region == NULL or not w.launch.is_checked:
        return False
    uses = read_whole(region.uses)
    if is_rare(uses >> _USE_BITS != w.launch.epoch or uses & use == 0):
        uses = _find_uses(w, region, uses, use)
    return uses & Use.WRITE != 0 or uses & (Use.READ | Use.STRONG_WRITE) == Use.READ | Use.STRONG_WRITE


def _find_uses(w: Worker, region: Region, uses: int, use: int) -> int:
    """An address that leaves its allocation for another makes a use that was not foreseen."""
    launch = w.launch
    if uses >> _USE_BITS != launch.epoch:
        uses = launch.epoch << _USE_BITS
        for number in range(launch.reach_count):
            reach = launch.reaches + 3 * number
            uses |= reach[2] if _reaches(w, reach[0], reach[1], region) else 0
    write_whole(region.uses, uses | use)
    return uses | use


@inlined
def _reaches(w: Worker, root: int, value: int, region: Region) -> bool:
    if root == Root.PARAMETER and value + 8 <= w.launch.parameter_size:
        pointer = Longs(w.launch.parameters + value)[0]
        home = find_region(w, pointer)
        if home != NULL:
            return home == region
        value = pointer >> 32  # it may point just before an array, or to its end
    return root == Root.ANYTHING or region.start >> 32 <= value <= region.end >> 32


@inlined
def begin_global(w: Worker, window: Window, kind: int, agent: int) -> None:
    """After a `tick`, and before `add_lanes_to_history` or `add_range_to_history`."""
    history, access, op = w.history, w.history.access, w.op
    history.lines = window.region.lines
    history.cell_shift = w.launch.cell_shift
    history.origin = window.least & -(1 << LINE_SHIFT + history.cell_shift)
    history.memory = window.planes.data
    history.space = Space.GLOBAL
    history.is_quiet = False
    history.base = int(window.upper) << 32
    history.known = clock_of(w, w.lanes)
    history.plane = Plane.ASYNC if op.engine == Engine.TMA else Plane.ORDERED
    access.stamp = w.stamp
    access.order = w.cluster.order
    access.agent = access.other_agent = agent
    access.kind = kind | Kind.ASYNC * (op.engine == Engine.TMA)
    access.variant = op.scope if kind & Kind.STRONG else 0
    w.cluster.has_history = True
    if op.engine == Engine.CP_ASYNC:
        (w.warp.commits + op.engine).issuers |= w.lanes
