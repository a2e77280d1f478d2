"""Build or edit a tensor map on the device.

A program may leave anything in the bits that belong to no field, so none of a map counts as undefined.
"""

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.builder import ZERO, Builder
from fragprobe.ir.codes import ALL, WARP, Code, Collective, Order, Preset, Proxy, Space, Team
from fragprobe.ir.instruction import SCOPES
from fragprobe.ir.lower.bulk.operands import read_address, require_aligned
from fragprobe.ir.opcodes import opcode
from fragprobe.ir.operation import Value
from fragprobe.ir.rules import Touch
from fragprobe.ptx.tensor_map import ALIGNMENT
from fragprobe.ptx.tensor_map_bits import FIELDS, FLAG_OF, FLAGS_START, MAX_RANK, SIGNATURE, SIZE, MapField
from fragprobe.ptx.tensor_map_modes import ELEMENTS

_PER_AXIS = ("box_dim", "global_dim", "global_stride", "element_stride")
_ENUMS = {"elemtype": 16, "interleave_layout": 3, "swizzle_mode": 5, "swizzle_atomicity": 4, "fill_mode": 2}
"""With the number of values of each."""

# PTX numbers the types in another order than the driver does.
_TYPES = "u8 u16 u32 s32 u64 s64 f16 f32 f32.ftz f64 bf16 tf32 tf32.ftz b4x16 b4x16_p64 b6x16_p32"
_TYPE_CODES = [next(each.code for each in ELEMENTS if each.name == name) for name in _TYPES.split()]


@opcode("tensormap.replace.tile")
def replace(op: Builder) -> None:
    name, space = op.require(("global_address", "rank", *_PER_AXIS, *_ENUMS)), op.take_space()
    op.require(("b1024",))
    kind = op.take_type(("b64",) if name in ("global_address", "global_stride") else ("b32",))
    address, *axis, source = op.operands(3 if name in _PER_AXIS else 2)
    if axis and not 0 <= op.immediate(axis[0]) < MAX_RANK:
        raise op.malformed(f"takes an axis from 0 to {MAX_RANK - 1}")
    if name in _ENUMS and not 0 <= op.immediate(source) < _ENUMS[name]:
        raise op.malformed(f"takes a value from 0 to {_ENUMS[name] - 1}")
    key = f"{name}[{op.immediate(axis[0])}]" if axis else name
    if key not in FIELDS:
        raise op.unsupported("a fifth stride")
    if name == "swizzle_mode" and op.immediate(source) == 4:
        raise op.unsupported("the 96-byte swizzle")
    value = op.constant(_TYPE_CODES[op.immediate(source)]) if name == "elemtype" else op.read(source, kind)
    field = FIELDS[key]._replace(least=0) if name == "rank" else FIELDS[key]  # PTX gives one less
    start = read_address(op, address, space)
    require_aligned(op, start, space, Touch.STORE, ALIGNMENT)
    fits = _put(op, start, space, field, op.emit(Code.ASSUME_DEFINED, value, words=len(value)))
    _flag_overflow(op, start, space, FLAG_OF[key], fits)


def _put(op: Builder, start: Value, space: Space, field: MapField, value: Value) -> Value:
    """What does not fit is cut off. Returns whether all of it did."""
    stored, taken = op.plus(value, -field.least), field.unit.bit_length() - 1
    lost = op.emit(
        Alu.OR, op.emit(Alu.AND, stored[:1], field.unit - 1), op.emit(Alu.LESS, value[:1], field.least)
    )
    for first, width in field.pieces:
        for done in range(0, width, 32):
            offset, mask = (first + done) // 32 * 4, (1 << min(32, width - done)) - 1 << first % 32
            new = op.emit(Alu.SHIFT_LEFT, _word_from_bit(op, stored, taken + done), first % 32)
            kept = op.emit(Alu.AND, _load(op, start, offset, space, 1), ALL ^ mask)
            word = op.emit(Alu.OR, kept, op.emit(Alu.AND, new, mask))
            op.emit(Code.STORE, start, word, number=offset, space=space, size=4)
        taken += width
    return op.emit(Alu.EQUAL, op.emit(Alu.OR, lost, _word_from_bit(op, stored, taken)), 0)


def _word_from_bit(op: Builder, value: Value, first: int) -> Value:
    low, high = ((word,) for word in (value + 2 * ZERO)[first // 32 :][:2])
    shift = first % 32
    return op.emit(Alu.OR, op.emit(Alu.SHIFT_RIGHT, low, shift), op.emit(Alu.SHIFT_LEFT, high, 32 - shift))


def _flag_overflow(op: Builder, start: Value, space: Space, flag: int, fits: Value) -> None:
    """Set or clear a field's flag, as `tensor_map_bits` describes."""
    found, signature = _load(op, start, FLAGS_START, space, 4), op.constant(SIGNATURE, 3)
    old = found[:1]
    for word, wanted in zip(found[1:], signature, strict=True):
        old = op.emit(Alu.AND, old, op.emit(Alu.EQUAL, (word, wanted)))
    new = op.emit(Alu.SELECT, op.emit(Alu.AND, old, ALL ^ flag), op.emit(Alu.OR, old, flag), fits)
    has_any = op.emit(Alu.NOT_EQUAL, new, 0)
    signed = [op.emit(Alu.AND, (word,), has_any) for word in signature]
    differs = op.emit(Alu.NOT_EQUAL, new, old)
    op.emit_if(differs, Code.STORE, start, new, *signed, number=FLAGS_START, space=space, size=16)


def _load(op: Builder, start: Value, offset: int, space: Space, count: int) -> Value:
    words = op.emit(Code.LOAD, start, number=offset, space=space, size=4 * count, words=count)
    return op.emit(Code.ASSUME_DEFINED, words, words=count)


@opcode("tensormap.cp_fenceproxy")
def publish(op: Builder) -> None:
    """A warp copies a map from shared memory, a word for each lane."""
    for modifier in ("global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"):
        op.require((modifier,))
    scope = SCOPES[op.require(SCOPES)]
    target, source, size = op.operands(3)
    if op.immediate(size) != SIZE:
        raise op.malformed(f"copies {SIZE} bytes")
    op.emit(Code.TOGETHER, mode=Team.WARP)
    start = read_address(op, target, Space.GLOBAL)
    require_aligned(op, start, Space.GLOBAL, Touch.STORE, ALIGNMENT)
    own = op.emit(Alu.MULTIPLY_ADD, op.preset(Preset.LANE), SIZE // WARP, 0)
    base, offset = op.address(source, Space.SHARED)
    word = _load(op, op.emit(Alu.ADD, base[:1], own) + ZERO, offset, Space.SHARED, 1)
    op.emit(Code.STORE, op.emit(Alu.ADD_64, start, own, 0), word, space=Space.GLOBAL, size=4)
    op.emit(Code.COLLECTIVE, ALL, words=2, mode=Collective.SYNC)  # it releases the whole map
    op.emit(Code.PROXY_FENCE, proxy=Proxy.TENSOR_MAP, order=Order.RELEASE, scope=scope)
