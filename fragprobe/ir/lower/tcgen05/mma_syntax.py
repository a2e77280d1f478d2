"""The qualifiers and operands of tcgen05.mma."""

from fragprobe.arch import Targets
from fragprobe.catalog.families.tensor_memory import MmaForm
from fragprobe.ir.builder import Builder
from fragprobe.ir.lower.matrix.forms import require_architecture
from fragprobe.ir.lower.tcgen05.issuing import refuse_other_modifiers, take_pair, tensor_address
from fragprobe.ir.operation import Value
from fragprobe.ptx.parse.operands import Address, Operand, Vector
from fragprobe.smem.instruction_descriptor import KINDS

_INTEGER_TARGETS = Targets(specific=(100, 101, 110), suffixes="a")
# By kind: how many scale factors a row has under each qualifier, or with none.
_SCALE_VECTORS = {
    "mxf8f6f4": {"": 1, "scale_vec::1X": 1, "block32": 1},
    "mxf4": {"": 2, "scale_vec::2X": 2, "block32": 2},
    "mxf4nvf4": {"scale_vec::2X": 2, "block32": 2, "scale_vec::4X": 4, "block16": 4},
}
# These allow the hardware to keep an operand, which it may also read again. We always read it again.
_COLLECTORS = [
    f"collector::{buffer}::{use}"
    for buffer in ("a", "b0", "b1", "b2", "b3")
    for use in ("fill", "use", "lastuse", "discard")
]


class MmaSyntax:
    """The operands are D, A, B, [metadata,] idesc, [A's scales, B's scales | disabled lanes,] enable-input-d,
    and perhaps scale-input-d, or with .ws a zero-column mask.
    """

    def __init__(self, op: Builder) -> None:
        self.kind = op.require([f"kind::{kind}" for kind in KINDS]).removeprefix("kind::")
        self.form = MmaForm(take_pair(op), op.flag("ws"), op.flag("sp"), self.kind in _SCALE_VECTORS)
        self.scale_blocks = self._take_scale_vector(op) if self.form.is_scaled else 0
        op.choice(_COLLECTORS)
        refuse_other_modifiers(op)
        if not self.form.data_paths():
            raise op.malformed("cannot have .ws together with cta_group::2 or block scaling")
        if self.kind == "i8":
            require_architecture(op, _INTEGER_TARGETS)
        self._take_operands(op)

    def _take_scale_vector(self, op: Builder) -> int:
        op.require(("block_scale",))
        vectors = _SCALE_VECTORS[self.kind]
        blocks = vectors.get(op.choice(vectors))
        if blocks is None:
            raise op.malformed("needs the size of its scale vector, such as .block16")
        return blocks

    def _take_operands(self, op: Builder) -> None:
        remaining = list(op.operands(op.operand_count))

        def take() -> Operand:
            if not remaining:
                raise op.malformed("has too few operands")
            return remaining.pop(0)

        self.d = tensor_address(op, take())
        a = take()
        self.is_a_in_tensor_memory = isinstance(a, Address)
        self.a = tensor_address(op, a) if self.is_a_in_tensor_memory else op.read(a, "b64")
        self.b = op.read(take(), "b64")
        self.metadata = tensor_address(op, take()) if self.form.is_sparse else ()
        self.descriptor = op.read(take(), "u32")
        self.scales = tensor_address(op, take()) + tensor_address(op, take()) if self.form.is_scaled else ()
        self.disabled_lanes: Value = ()
        if remaining and isinstance(remaining[0], Vector):
            self.disabled_lanes = op.read_all(take(), "u32", 8 if self.form.is_pair else 4)
        self.accumulates = op.read(take(), "pred")

        self.zero_column_mask: Value = ()
        self.d_exponent = 0
        """The old D is divided by two to this power."""
        if remaining and self.form.is_weight_stationary:
            self.zero_column_mask = op.read(take(), "u64")
        elif remaining and self.kind in ("f16", "tf32"):
            self.d_exponent = op.immediate(take())
            if not 0 <= self.d_exponent <= 15:
                raise op.malformed(f"has {self.d_exponent} as its scale-input-d, which must be 0 to 15")
        if remaining:
            raise op.malformed("has too many operands")
