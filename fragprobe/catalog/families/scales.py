"""The scale factors of `mma.block_scale`: one for each block of k in a row of A or a column of B."""

from collections.abc import Iterable, Iterator

from fragprobe.arch import Targets
from fragprobe.catalog.families.digits import fixed_bits, log2
from fragprobe.catalog.families.multiply import F8F6F4, ProductRow
from fragprobe.catalog.fragment import Fragment, Instruction
from fragprobe.layout import ClosedForm, bits

# For each operand: how many thread-ids it has, and the words for its note.
_OPERANDS = (("sfa", 2, "Column", "row of A"), ("sfb", 4, "Row", "column of B"))


def products(k: int, targets: Targets, mxf4_targets: Targets) -> tuple[ProductRow, ...]:
    """The block-scaled products, where `k` is that of the 8-bit types."""
    in_bytes = ProductRow((k,), F8F6F4, "f32", targets)
    packed = ProductRow((2 * k,), "e2m1", "f32", mxf4_targets)
    return (
        in_bytes._replace(kind=".kind::mxf8f6f4.block_scale.scale_vec::1X", suffix=".ue8m0"),
        in_bytes._replace(kind=".kind::mxf8f6f4.block_scale", suffix=".ue8m0"),
        packed._replace(kind=".kind::mxf4.block_scale.scale_vec::2X", suffix=".ue8m0"),
        packed._replace(kind=".kind::mxf4.block_scale", suffix=".ue8m0"),
        packed._replace(kind=".kind::mxf4nvf4.block_scale.scale_vec::2X", suffix=".ue8m0"),
        packed._replace(kind=".kind::mxf4nvf4.block_scale.scale_vec::4X", suffix=".ue4m3"),
        packed._replace(kind=".kind::mxf4nvf4.block_scale.scale_vec::4X", suffix=".ue8m0"),  # since PTX 9.1
    )


def factors(family: str, instructions: Iterable[Instruction]) -> Iterator[Fragment]:
    """The sfa and sfb fragments of instructions that share a shape, for each byte-id and thread-id."""
    groups: dict[tuple[str, int], list[Instruction]] = {}
    for instruction in instructions:
        if "sfa" in instruction.types:
            groups.setdefault((instruction.types["sfa"], _blocks(instruction)), []).append(instruction)

    for (dtype, blocks), group in groups.items():
        shape, targets = group[0].shape, group[0].targets
        span = shape.k // blocks
        for operand, thread_ids, axis, line in _OPERANDS:
            name = f"{family}.{shape}.{operand}.{dtype}.{blocks}x"
            note = f"A slot is a byte. {axis} j scales the {span} values of k from {span}*j on, in a {line}."
            fragment = Fragment(name, family, shape, operand, dtype, 8, targets)._replace(
                variant=(f"{blocks}x",), instructions=tuple(group), notes=(note,)
            )
            for byte_id in range(0, 4, blocks):
                for thread_id in range(thread_ids):
                    suffix = f".sel{byte_id}_{thread_id}" if byte_id or thread_id else ""
                    yield fragment._replace(name=name + suffix, selector=(byte_id, thread_id))


def formula(fragment: Fragment) -> ClosedForm:
    """The byte-id picks the first byte, and the thread-id two lanes (A) or one (B) of each quad."""
    byte_id, thread_id = fragment.selector
    # Two bits number a register's bytes. The low ones count blocks, and the byte-id fixes the rest.
    block_bits = log2(_blocks(fragment.instructions[0]))
    byte = fixed_bits(byte_id >> block_bits, count=2 - block_bits)
    if fragment.operand == "sfa":
        return bits(lane=f"r3 ={thread_id} r0 r1 r2", slot=f"c0:{block_bits} {byte}")
    return bits(lane=f"{fixed_bits(thread_id, count=2)} c0 c1 c2", slot=f"r0:{block_bits} {byte}")


def _blocks(instruction: Instruction) -> int:
    """The size of the scale vector, which two of the kinds let one leave out."""
    if "scale_vec::4X" in instruction.opcode:
        return 4
    return 1 if "mxf8f6f4" in instruction.opcode else 2
