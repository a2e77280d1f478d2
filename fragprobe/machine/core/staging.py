"""Bring the operands of the tensor cores side by side, pick their elements, and hand out results."""

from typing import Annotated

from fragprobe.ir.codes import ALL, PIECE, TENSOR_COLUMNS, WARP, Space
from fragprobe.ir.rules import Basic
from fragprobe.machine.c import NULL, ON_STACK, Bytes, Floats, Longs, Shorts, Words, u32
from fragprobe.machine.core.clocks import new_clock
from fragprobe.machine.core.halves import from_bf16, from_f16
from fragprobe.machine.core.lanes import copy_lanes, source
from fragprobe.machine.core.memory import open_shared, origin_at
from fragprobe.machine.core.native import first_lane, float_of, inlined, is_rare, memcpy, memset, size_of
from fragprobe.machine.core.reports import allocate, ask
from fragprobe.machine.core.tiles import (
    are_pieces_defined,
    has_f16_vectors,
    has_permutes,
    permute_halves,
    shuffle_piece,
    widen_eight_f16,
)
from fragprobe.machine.core.undefined import get_undefined, new_origin, require_defined, set_undefined
from fragprobe.machine.records.matrix import ROLE_COUNT, Bench, Format, Operand, Staged, Table
from fragprobe.machine.records.program import KIND_SHIFT, SITE_MASK
from fragprobe.machine.records.reports import Topic
from fragprobe.machine.records.state import Warp, Worker

FRESH_COLUMN = Space.TENSOR << KIND_SHIFT | SITE_MASK
"""The origin of what nothing has written. Whatever reads it gives it its own site."""
REGISTER_BYTES = 4 * WARP
_SCRATCH_BYTES = 8 << 20
"""The largest multiply, of a pair with undefined bits everywhere, takes less than half."""
_CACHE_LINE = 64
_TF32_BITS = 0xFFFF_E000


@inlined
def clear_bench(w: Worker) -> Bench:
    if is_rare(w.bench == NULL):
        _create_bench(w)
    bench = Bench(w.bench)
    bench.free = w.bench + (size_of(Bench) // _CACHE_LINE + 1) * _CACHE_LINE
    bench.holder_count = bench.origin = 0
    memset(bench.staged, 0, ROLE_COUNT * size_of(Staged))
    return bench


def _create_bench(w: Worker) -> None:
    bench = Bench(allocate(w, _SCRATCH_BYTES))
    bench.clock = new_clock(w)
    for column in range(TENSOR_COLUMNS):
        bench.counting[column] = column
    w.bench = Bytes(bench)


@inlined
def take_room(bench: Bench, size: int) -> Bytes:
    """With a little more after it, which a table may read."""
    room = bench.free
    bench.free = room + (size + 2 * _CACHE_LINE - 1 & -_CACHE_LINE)
    return room


@inlined
def add_holder(bench: Bench, warp: Warp, base: int, lanes: u32) -> None:
    holder = bench.holders + bench.holder_count
    bench.holder_count += 1
    holder.warp = warp
    holder.base = base
    holder.lanes = lanes


@inlined
def stage_registers(w: Worker, bench: Bench, staged: Staged, numbers: Words, count: int, lanes: u32) -> None:
    """The same ones of each holder. Only `lanes` will be used."""
    target = take_room(bench, REGISTER_BYTES * count * bench.holder_count)
    staged.bits = target
    undefined: u32 = 0
    for number in range(bench.holder_count):
        holder = bench.holders + number
        registers, flags = (
            holder.warp.registers + WARP * holder.base,
            holder.warp.undefined_lanes + holder.base,
        )
        for place in range(count):
            undefined |= flags[numbers[place]]
            memcpy(target, registers + WARP * numbers[place], REGISTER_BYTES)
            target += REGISTER_BYTES
    if is_rare(undefined & lanes != 0):
        _stage_undefined_registers(w, bench, staged, numbers, count, lanes)


def _stage_undefined_registers(
    w: Worker, bench: Bench, staged: Staged, numbers: Words, count: int, lanes: u32
) -> None:
    staged.undefined = take_room(bench, REGISTER_BYTES * count * bench.holder_count)
    for number in range(bench.holder_count):
        holder = bench.holders + number
        for place in range(count):
            bits = Words(staged.undefined) + WARP * (number * count + place)
            origin = get_undefined(holder.warp, holder.base + numbers[place], lanes, bits)
            if bench.origin == 0:
                bench.origin = new_origin(w, Space.TENSOR) if origin == FRESH_COLUMN else origin


def stage_pieces(w: Worker, bench: Bench, staged: Staged, operand: Operand) -> None:
    """Of each of the bench's blocks, through the first lane's descriptor. Python has checked the bounds."""
    require_defined(w, operand.source, 2, Basic.UNDEFINED_ADDRESS)
    key: Annotated[Words, 3] = ON_STACK
    key[0] = operand.shape
    key[1] = source(w, operand.source)[first_lane(w.lanes)]
    key[2] = source(w, operand.source + 1)[first_lane(w.lanes)]
    pieces, count = Words(ask(w, Topic.DESCRIPTOR, key, 3)), operand.count
    staged.pieces = pieces
    staged.bits = take_room(bench, PIECE * count * bench.block_count)
    is_whole = True
    for number in range(bench.block_count):
        planes = (bench.blocks + number).shared
        data, defined, target = planes.data, planes.defined, staged.bits + PIECE * count * number
        for piece in range(count):
            memcpy(target + PIECE * piece, data + pieces[piece], PIECE)
        is_whole &= are_pieces_defined(defined, pieces, count)
    if is_rare(not is_whole):
        _stage_undefined_pieces(w, bench, staged, count)


def _stage_undefined_pieces(w: Worker, bench: Bench, staged: Staged, count: int) -> None:
    staged.undefined = take_room(bench, PIECE * count * bench.block_count)
    for number in range(bench.block_count):
        open_shared(w, w.window, bench.blocks + number)
        for piece in range(count):
            bits = Longs(staged.undefined + PIECE * (count * number + piece))
            defined = Longs(w.window.planes.defined + staged.pieces[piece])
            bits[0], bits[1] = ~defined[0], ~defined[1]
            if bench.origin == 0 and bits[0] | bits[1]:
                bench.origin = origin_at(w, w.window, staged.pieces[piece], PIECE)


@inlined
def pick(bench: Bench, table: Table, bits: Bytes) -> Bytes:
    if table.offsets == NULL:
        return bits
    target = take_room(bench, table.count * table.size)
    if has_permutes() and table.halves != NULL:
        permute_halves(target, bits, table.halves, table.count * table.size)
    else:
        _pick_into(target, table, bits)
    return target


def _pick_into(target: Bytes, table: Table, bits: Bytes) -> None:
    offsets, count, size = table.offsets, table.count, table.size
    if table.width:
        mask, shift = (u32(1) << table.width) - 1, table.shift
        field: Annotated[Words, 1] = ON_STACK  # neither of its places is aligned
        for place in range(count):  # the lowest byte comes first, so the next one overwrites what is too much
            memcpy(field, bits + (offsets[place] >> 3), 4)
            field[0] = (field[0] >> (offsets[place] & 7) & mask) << shift
            memcpy(target + size * place, field, 4)
    elif table.shuffle != NULL:
        for place in range(count):
            shuffle_piece(target + PIECE * place, bits + offsets[place], table.shuffle)
    elif size == 16:
        _move(target, bits, offsets, count, 16)
    elif size == 8:
        _move(target, bits, offsets, count, 8)
    elif size == 4:
        _move(target, bits, offsets, count, 4)
    elif size == 2:
        _move(target, bits, offsets, count, 2)
    else:
        _move(target, bits, offsets, count, 1)


@inlined
def _move(target: Bytes, bits: Bytes, offsets: Words, count: int, size: int) -> None:
    for four in range(count >> 2):
        for place in range(4):
            memcpy(target + size * (4 * four + place), bits + offsets[4 * four + place], size)


def decoded(bench: Bench, operand: Operand, bits: Bytes) -> Floats:
    """The elements of a staged operand."""
    codes, count = pick(bench, operand.table, bits), operand.elements
    if operand.format == Format.BITS:
        return Floats(codes)
    numbers = Floats(take_room(bench, 4 * count))
    if operand.format == Format.F16 and has_f16_vectors():
        for eight in range(count >> 3):
            widen_eight_f16(numbers + 8 * eight, Shorts(codes) + 8 * eight)
    elif operand.format == Format.F16:
        for place in range(count):
            numbers[place] = from_f16(Shorts(codes)[place])
    elif operand.format == Format.BF16:
        for place in range(count):
            numbers[place] = from_bf16(Shorts(codes)[place])
    elif operand.format == Format.TF32:  # the tensor cores ignore the low bits, and do not round
        for place in range(count):
            numbers[place] = float_of(Words(codes)[place] & _TF32_BITS)
    else:
        known = operand.numbers
        for place in range(count):
            numbers[place] = known[codes[place]]
    return numbers


@inlined
def hand_out(bench: Bench, numbers: Words, count: int, values: Bytes, undefined: Bytes) -> None:
    """The reverse of `stage_registers`. `undefined` may be null."""
    for number in range(bench.holder_count):
        holder = bench.holders + number
        warp, lanes = holder.warp, holder.lanes
        for place in range(count):
            register, offset = holder.base + numbers[place], REGISTER_BYTES * (number * count + place)
            copy_lanes(warp.registers + WARP * register, Words(values + offset), lanes)
            if is_rare(undefined != NULL):
                set_undefined(warp, register, lanes, Words(undefined + offset), bench.origin)
            else:
                warp.undefined_lanes[register] &= ~lanes


@inlined
def hand_out_picked(bench: Bench, table: Table, numbers: Words, count: int) -> None:
    """What a table picks from the first staged operand."""
    undefined: Bytes = NULL
    if is_rare(bench.staged.undefined != NULL):
        undefined = pick(bench, table, bench.staged.undefined)
    hand_out(bench, numbers, count, pick(bench, table, bench.staged.bits), undefined)


def rearrange(w: Worker) -> None:
    bench = clear_bench(w)
    add_holder(bench, w.warp, w.group.base, ALL)
    stage_registers(w, bench, bench.staged, w.op.sources, w.op.source_count, u32(w.op.number))
    hand_out_picked(bench, Table(w.op.detail), w.op.results, w.op.result_count)
