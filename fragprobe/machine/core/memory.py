"""Find the memory that an address lies in, check an access to it, and keep its shadow of defined bits."""

from fragprobe.ir.codes import (
    FIRST_BULK,
    LOCAL_WINDOW,
    PARAMETER_WINDOW,
    RANK_SHIFT,
    SHARED_WINDOW,
    WARP,
    Fixed,
    Setting,
    Space,
    Watch,
)
from fragprobe.ir.rules import Basic, Touch
from fragprobe.machine.c import NULL, Bytes, Longs, u32, u64
from fragprobe.machine.core.bounds import require_in_bounds
from fragprobe.machine.core.native import (
    acquire_lock,
    are_all_ones,
    clear_all_defined,
    first_lane,
    inlined,
    is_all_defined,
    is_rare,
    memset,
    read_whole,
    release_lock,
    write_whole,
)
from fragprobe.machine.core.reports import allocate, fault, note
from fragprobe.machine.core.undefined import new_origin
from fragprobe.machine.records.program import REGION_SHIFT, Region, Regions
from fragprobe.machine.records.state import COUNTED_SITES, Block, Planes, Window, Worker


def create_planes(w: Worker, planes: Planes, size: int) -> None:
    planes.data = allocate(w, size + 10 * WARP)
    planes.defined = allocate(w, size)
    planes.origins = Longs(allocate(w, 2 * size + 8))


def reset_planes(planes: Planes, size: int) -> None:
    """The data is cleared too, so that no result depends on which block had it before."""
    memset(planes.data, 0, size)
    memset(planes.defined, 0, size)
    if planes.has_origins:
        memset(planes.origins, 0, 2 * size + 8)
        planes.has_origins = False


def bad_access(
    w: Worker, rule: int, lanes: u32, space: int, touch: int, size: int, address: u64, alignment: int
) -> None:
    w.fault.values[2] = size
    w.fault.values[3] = address
    w.fault.values[4] = alignment
    fault(w, rule, lanes, space, touch)


@inlined
def open_window(w: Worker, window: Window, space: int, address: u64) -> None:
    """If the address lies in no memory, the window has no valid offset. A local one is that of lane 0."""
    window.upper = address >> 32
    window.bias = 0
    window.least = 0
    window.region = NULL
    window.block = NULL
    if space == Space.GENERIC:
        space = Space.GLOBAL
        if window.upper == SHARED_WINDOW:
            space = Space.CLUSTER
        elif window.upper == LOCAL_WINDOW:
            space = Space.LOCAL
        elif window.upper == PARAMETER_WINDOW:
            space = Space.PARAMETER
    elif space == Space.PARAMETER and window.upper:
        space = Space.GLOBAL
    window.space = space
    if space in (Space.SHARED, Space.CLUSTER):
        block = w.warp.block
        rank = u32(address) >> RANK_SHIFT
        if rank < w.launch.settings[Setting.BLOCKS_IN_CLUSTER]:
            window.bias = rank << RANK_SHIFT
            block = w.cluster.blocks + rank if space == Space.CLUSTER else block
        open_shared(w, window, block)
    elif space == Space.LOCAL:
        _show(window, w.warp.local)
        window.end = w.warp.local_stride
    elif space == Space.PARAMETER:
        window.planes.data = w.launch.parameters
        window.planes.defined = NULL
        window.end = w.launch.parameter_size
    else:
        _open_global(w, window, address)


@inlined
def open_shared(w: Worker, window: Window, block: Block) -> None:
    _show(window, block.shared)
    window.block = block
    window.region = NULL
    window.least = w.launch.shared_start
    window.end = w.launch.shared_end if block.living_warps else 0


@inlined
def _show(window: Window, planes: Planes) -> None:
    window.planes.data = planes.data
    window.planes.defined = planes.defined
    window.planes.origins = planes.origins


@inlined
def _open_global(w: Worker, window: Window, address: int) -> None:
    recent = w.recent_regions + w.site % 64
    region = recent[0]
    if is_rare(region == NULL or not region.start <= address < region.end):
        region = find_region(w, address)
        recent[0] = region
    window.end = 0
    if region != NULL:
        start = region.start - (int(window.upper) << 32)
        window.region = region
        window.least = start
        window.end = start + region.end - region.start + (3 if w.op.watch & Watch.PART_OF_WORD else 0)
        window.planes.data = Bytes(int(region.data) - start)
        window.planes.defined = NULL if is_all_defined(region) else Bytes(int(region.defined) - start)
        window.planes.origins = Longs(int(region.origins) - 8 * (start >> 2))


@inlined
def note_touch(w: Worker, region: Region, touch: int) -> None:
    """Every access to global memory must come here, or a launch could be answered from stale inputs."""
    if region != NULL and is_rare(region.touched_in[touch] != w.launch.epoch):
        _note_first_touch(w.launch.regions, region, touch, w.launch.epoch)


def _note_first_touch(regions: Regions, region: Region, touch: int, epoch: int) -> None:
    acquire_lock(regions)
    touched = region.touched_in
    if touched[Touch.LOAD] != epoch and touched[Touch.STORE] != epoch and touched[Touch.ATOMIC] != epoch:
        region.next_touched = regions.first_touched
        regions.first_touched = region
    touched[touch] = epoch
    release_lock(regions)


def find_region(w: Worker, address: int) -> Region:
    regions = w.launch.regions
    least, end = 0, regions.count
    while least < end:
        middle = (least + end) // 2
        region = regions.sorted[middle]
        if address < region.start:
            end = middle
        elif address >= region.end:
            least = middle + 1
        else:
            return region
    return Region(NULL)


def stray(w: Worker, window: Window, lanes: u32, touch: int, size: int, address: u64) -> None:
    """It does not return."""
    has_exited = window.block != NULL and window.block.living_warps == 0
    rule = Basic.BLOCK_HAS_EXITED if has_exited else Basic.STRAY
    stack = w.registers[WARP * Fixed.STACK + first_lane(lanes)]
    bad_access(w, rule, lanes, window.space, touch, size, address, stack)


def locate(
    w: Worker, window: Window, space: int, address: u64, size: int, alignment: int, touch: int, lane: int
) -> int:
    """Check one lane's access, in any space but the local one. Returns its offset in the window."""
    open_window(w, window, space, address)
    offset = int(u32(u32(address) - window.bias))
    lanes = u32(1) << lane
    is_refused = window.space == Space.LOCAL or (window.space == Space.PARAMETER and touch != Touch.LOAD)
    if offset < window.least or offset + size > window.end or is_refused:
        stray(w, window, lanes, touch, size, address)
    if address & alignment - 1:
        bad_access(w, Basic.MISALIGNED, lanes, window.space, touch, size, address, alignment)
    if touch != Touch.LOAD:
        require_writable(w, window, offset, size, touch, lane)
    note_touch(w, window.region, touch)
    return offset


def locate_shared(
    w: Worker, window: Window, space: int, address: u64, size: int, alignment: int, touch: int, lane: int
) -> int:
    """The same, for an instruction that works only on shared memory, but may be given a generic address."""
    if space == Space.GENERIC and address >> 32 != SHARED_WINDOW:
        bad_access(w, Basic.NOT_SHARED, u32(1) << lane, space, touch, 0, address, 0)
    offset = locate(w, window, space, address, size, alignment, touch, lane)
    if w.op.code < FIRST_BULK:  # a copy's bounds are those of its data, and not of its mbarrier
        require_in_bounds(w, offset, size, size, touch, lane)
    return offset


@inlined
def require_writable(w: Worker, window: Window, offset: int, size: int, touch: int, lane: int) -> None:
    if window.region != NULL and window.region.writable != NULL:
        for place in range(offset - window.least, offset - window.least + size):
            if not window.region.writable[place]:
                bad_access(
                    w,
                    Basic.READ_ONLY,
                    u32(1) << lane,
                    window.space,
                    touch,
                    size,
                    window.region.start + place,
                    0,
                )


@inlined
def is_defined(window: Window, offset: int, size: int) -> bool:
    return window.planes.defined == NULL or are_all_ones(window.planes.defined + offset, size)


def origin_at(w: Worker, window: Window, offset: int, size: int) -> int:
    """Of the first undefined byte among some. If nothing has written it, the current operation is named."""
    for place in range(offset, offset + size):
        if window.planes.defined[place] != 0xFF:
            origin = read_whole(window.planes.origins + (place >> 2))
            if origin:
                return origin
            break
    number = window.region.number if window.region != NULL else 0
    return new_origin(w, Space.SHARED if window.block != NULL else window.space) | number << REGION_SHIFT


@inlined
def define(window: Window, offset: int, size: int) -> None:
    if window.planes.defined != NULL:
        memset(window.planes.defined + offset, 0xFF, size)


@inlined
def begin_update(w: Worker, window: Window) -> None:
    """Until `unlock`, no block on another core updates this allocation or its shadow."""
    if window.region != NULL:
        acquire_lock(window.region)
        w.locked = window.region
        if window.planes.defined == NULL and not is_all_defined(window.region):
            window.planes.defined = Bytes(int(window.region.defined) - window.least)


def store_undefined(w: Worker, window: Window, offset: int, size: int, defined: Bytes, origin: int) -> None:
    """Set the shadow of some bytes, of which some bits are not defined."""
    region = window.region
    if window.planes.defined == NULL:
        is_locked = w.locked != NULL
        if not is_locked:
            acquire_lock(region)
        if is_all_defined(region):
            memset(region.defined, 0xFF, region.end - region.start)
            clear_all_defined(region)
        if not is_locked:
            release_lock(region)
        window.planes.defined = Bytes(int(region.defined) - window.least)
    elif window.block != NULL:
        window.block.shared.has_origins = True
    elif region == NULL:
        w.warp.local.has_origins = True
    for place in range(size):
        window.planes.defined[offset + place] = defined[place]
        if defined[place] != 0xFF:
            write_whole(window.planes.origins + (offset + place >> 2), origin)  # blocks may share a word


def judge_store(
    w: Worker, window: Window, offset: int, size: int, origin: int, lane: int, spacing: int, is_whole: bool
) -> None:
    """After `store_undefined`. Garbage in global memory is noted, and judged if the host gets it."""
    if window.region == NULL or not w.launch.is_checked:
        return
    number, start = window.region.number, (int(window.upper) << 32) + offset
    report = note(w, Basic.UNDEFINED_STORE, u64(origin) + u64(number) * 0x9E3779B97F4A7C15, u32(1) << lane)
    values = report.values
    values[0], values[1] = origin, number
    values[2] = min(values[2], start) if report.count else start
    values[3] = max(values[3], start + size)
    values[4] = max(values[4], max(spacing, size))
    values[5] |= is_whole
    report.count += 1


@inlined
def count_stores(w: Worker, count: int) -> None:
    """To global memory. Padding is known by the share of them that have garbage."""
    w.stored_lanes[w.site % COUNTED_SITES] += count
