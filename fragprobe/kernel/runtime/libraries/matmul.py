"""cublasLtMatmul, with its epilogues and scales."""

import struct
from enum import IntFlag

import numpy as np

from fragprobe.kernel.runtime.calls import Int, answers
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.libraries.blas import handle_of, scalar
from fragprobe.kernel.runtime.libraries.block_scales import BY_MODE
from fragprobe.kernel.runtime.libraries.descriptors import Descriptor, Layout, Operation, descriptor
from fragprobe.kernel.runtime.libraries.gemm import ACCUMULATORS, CONJUGATED, PLAIN
from fragprobe.kernel.runtime.libraries.operands import (
    BF16,
    C32,
    C64,
    E2M1_PAIR,
    E4M3,
    E5M2,
    F16,
    F32,
    F64,
    I8,
    I32,
    matrices,
    type_numbered,
    vector,
)
from fragprobe.kernel.runtime.libraries.tasks import Task, perform
from fragprobe.kernel.runtime.operands import Operand, Type
from fragprobe.kernel.runtime.status import Blas, require
from fragprobe.ptx.types import Array

_HEURISTIC = struct.Struct("64xQif16x")
"""An algorithm, the workspace that it needs, its status and its waves."""
_BY_COLUMN, _BY_ROW = 0, 1  # cublasLtOrder_t
_ON_HOST, _ON_DEVICE = 0, 1  # cublasLtPointerMode_t
_ONE_SCALE, _SCALE_FOR_EACH_LINE = 0, 3  # cublasLtMatmulMatrixScale_t
_FP8, _FIRST_WITH_FP8, _FP8_ALIGNMENT = (E4M3, E5M2), 89, 16
_HOPPER, _FIRST_WITH_BLOCKS = 90, 100
_ANY_FP8_ORDER = range(100, 120)
"""On the other architectures, both factors must have k contiguous."""
_TYPES_THAT_FIT: dict[tuple[Type | None, Type], list[tuple[Type, Type]]] = {
    (F16, F16): [(F16, F16)],
    (I32, I32): [(I8, I32)],
    (I32, F32): [(I8, I8)],
    (F32, F32): [(BF16, BF16), (F16, F16), (I8, F32), (BF16, F32), (F16, F32), (F32, F32)],
    (F32, C32): [(C32, C32)],
    (F64, F64): [(F64, F64)],
    (F64, C64): [(C64, C64)],
}
"""For each accumulator and type of the factors: that of A and B, and that of C and D."""
_GELU_SLOPE, _GELU_CUBE = float(np.sqrt(2 / np.pi)), 0.044715


class _Epilogue(IntFlag):
    NONE = 1
    RELU = 2
    BIAS = 4
    RELU_GRADIENT = 8
    BIAS_GRADIENT = 16
    GELU = 32
    GELU_GRADIENT = 64
    AUX = 128
    SUM_OF_A = 256
    SUM_OF_B = 512


_SUMS = _Epilogue.BIAS_GRADIENT | _Epilogue.SUM_OF_A | _Epilogue.SUM_OF_B
"""Those that write the bias."""
_EPILOGUES = (1, 2, 130, 4, 6, 134, 136, 152, 32, 160, 36, 164, 192, 208, 256, 512)


class _Matmul:
    """D = epilogue(alpha A B + beta C), once its descriptors have been checked."""

    def __init__(self, context: Context, operation: int, layouts: list[int], addresses: list[int]) -> None:
        self._context, self.settings = context, dict(descriptor(context, Operation, operation))
        named = list(zip("ABCD", layouts, addresses, strict=True))
        self.a, self.b, self.c, self.d = (
            self._matrix(name, descriptor(context, Layout, layout), address)
            for name, layout, address in named
        )
        self.scale_type = type_numbered(context, self.settings[Operation.SCALE_TYPE])
        require(
            self.settings[Operation.EPILOGUE] in _EPILOGUES, Blas.INVALID_VALUE, "its epilogue is unknown"
        )
        self.epilogue = _Epilogue(self.settings[Operation.EPILOGUE])
        self.blocks = BY_MODE.get(self.settings[Operation.A_SCALE_MODE])
        self._check_shapes()
        self._check_types()
        self._check_features()

    def check_pointers(self) -> None:
        """A program may set them only after it has asked for an algorithm."""
        settings, is_empty = self.settings, not self.a.shape[2]
        has_matrices = self.d.address and (is_empty or (self.a.address and self.b.address))
        require(has_matrices, Blas.INVALID_VALUE, "a matrix is a null pointer")
        has_bias = bool(self.epilogue & (_Epilogue.BIAS | _SUMS))
        reason = "it must have a pointer to a bias if its epilogue has one, and only then"
        require(has_bias == bool(settings[Operation.BIAS]), Blas.INVALID_VALUE, reason)
        has_scales = settings[Operation.A_SCALE] and settings[Operation.B_SCALE]
        require(
            has_scales or not self.blocks, Blas.INVALID_VALUE, "the scales of its blocks are a null pointer"
        )
        is_aligned = not any(
            settings[each] % _FP8_ALIGNMENT for each in (Operation.A_SCALE, Operation.B_SCALE)
        )
        reason = f"the scales of A and B must be aligned to {_FP8_ALIGNMENT} bytes"
        require(is_aligned or self._context.chip.number != _HOPPER, Blas.NOT_SUPPORTED, reason)

    def inputs(self, has_product: bool, has_c: bool) -> dict[str, Operand]:
        settings, (_, m, n) = self.settings, self.d.shape
        found = {"a": self.a, "b": self.b} if has_product else {}
        if has_c:
            found["c"] = self.c
        if _Epilogue.BIAS in self.epilogue:
            found["bias"] = self._bias(m)
        if _Epilogue.GELU_GRADIENT in self.epilogue:
            found["aux"] = self._aux()
        for name, steps in (("a", (0, 1, 0)), ("b", (0, 0, 1)), ("c", ()), ("d", ()), ("aux", ())):
            if address := settings[Operation[f"{name.upper()}_SCALE"]]:
                is_vector = settings[Operation[f"{name.upper()}_SCALE_MODE"]] == _SCALE_FOR_EACH_LINE
                shape = (1, m if name == "a" else 1, n if name == "b" else 1) if is_vector else ()
                found[f"{name}_scale"] = Operand(
                    f"the scale of {name.upper()}", address, F32, shape, steps[: len(shape)]
                )
        for name, factor in (("a_scale", self.a), ("b_scale", self.b.transposed())):
            if self.blocks:
                found[name] = self.blocks.operand(found[name].name, found[name].address, factor)
        return found

    def outputs(self) -> dict[str, Operand]:
        found, (_, m, n) = {"d": self.d}, self.d.shape
        if _Epilogue.GELU | _Epilogue.AUX in self.epilogue:
            found["aux"] = self._aux()
        if self.epilogue & _SUMS:
            found["bias"] = self._bias(n if _Epilogue.SUM_OF_B in self.epilogue else m)
        for name in ("d", "aux"):
            if (address := self.settings[Operation[f"{name.upper()}_AMAX"]]) and name in found:
                found[f"{name}_amax"] = Operand(f"the amax of {name.upper()}", address, F32)
        return found

    def results(self, task: Task, given: dict[str, Array]) -> dict[str, Array]:
        """`given` has the inputs' values by their names, and alpha and beta."""
        epilogue, found = self.epilogue, {"bias": np.zeros(())}
        total: Array = np.zeros(self.d.shape, np.float32)
        if "a" in given:
            a, b = (
                given[name].conj() if self.settings[operation] == CONJUGATED else given[name]
                for name, operation in (("a", Operation.TRANSA), ("b", Operation.TRANSB))
            )
            if self.blocks:
                a = self.blocks.apply(a, given.pop("a_scale"))
                b = self.blocks.apply(b.swapaxes(1, 2), given.pop("b_scale")).swapaxes(1, 2)
            total = task.multiply(a, b, F32 if self.blocks else self.a.type) * (
                given["alpha"] * given.get("a_scale", 1) * given.get("b_scale", 1)
            )
            if epilogue & (_Epilogue.SUM_OF_A | _Epilogue.SUM_OF_B):
                found["bias"] = (a if _Epilogue.SUM_OF_A in epilogue else b.swapaxes(1, 2)).sum(
                    2, keepdims=True
                )
        if "c" in given:
            total = total + given["c"] * (given["beta"] * given.get("c_scale", 1))
        if "bias" in given:
            total = total + given["bias"]
        if _Epilogue.GELU | _Epilogue.AUX in epilogue:
            found["aux"], found["aux_amax"] = total * given.get("aux_scale", 1), np.asarray(abs(total).max())
        if _Epilogue.RELU in epilogue:
            total = np.maximum(total, 0)
        elif _Epilogue.GELU in epilogue:
            total = total * (1 + _gelu_tanh(total)) / 2
        elif _Epilogue.GELU_GRADIENT in epilogue:
            total = total * _gelu_slope(given["aux"])
        if _Epilogue.BIAS_GRADIENT in epilogue:
            found["bias"] = total.sum(2, keepdims=True)
        if self.settings[Operation.D_AMAX]:
            found["d_amax"] = np.asarray(abs(total).max())
        return {**found, "d": total * given["d_scale"] if "d_scale" in given else total}

    def _matrix(self, name: str, layout: Descriptor, address: int) -> Operand:
        order, leading = layout[Layout.ORDER], layout[Layout.LEADING]
        if order not in (_BY_COLUMN, _BY_ROW) or layout[Layout.PLANE_OFFSET] or layout[Layout.BATCH_MODE]:
            raise self._lacking("tiled orders, planar complex numbers or arrays of pointers")
        shape = (layout[Layout.ROWS], layout[Layout.COLUMNS])[:: -1 if order == _BY_ROW else 1]
        reason = f"the leading dimension of {name} is {leading:,}, and must be at least {shape[0]:,}"
        require(leading >= shape[0] and layout[Layout.COUNT] >= 0, Blas.INVALID_VALUE, reason)
        type = type_numbered(self._context, layout[Layout.TYPE])
        packed = 2 if type == E2M1_PAIR else 1
        reason = f"{name} has 4 bits, so its sizes and strides must be even"
        require(not (shape[0] | leading | layout[Layout.STRIDE]) % packed, Blas.NOT_SUPPORTED, reason)
        height, leading, stride = (each // packed for each in (shape[0], leading, layout[Layout.STRIDE]))
        stored = matrices(name, address, type, height, shape[1], leading, layout[Layout.COUNT], stride)
        operation = PLAIN if name == "D" else self.settings[Operation[f"TRANS{name}"]]
        return stored.transposed() if (order == _BY_ROW) != (operation != PLAIN) else stored

    def _bias(self, size: int) -> Operand:
        default = (
            self.d.type if self.a.type not in _FP8 else F16 if F16 in (self.c.type, self.d.type) else BF16
        )
        type = self._type_or(Operation.BIAS_TYPE, F32 if self.d.type == I8 else default)
        shape, steps = (self.d.shape[0], size, 1), (self.settings[Operation.BIAS_STRIDE], 1, 0)
        return Operand("the bias", self.settings[Operation.BIAS], type, shape, steps)

    def _aux(self) -> Operand:
        settings, (count, m, n) = self.settings, self.d.shape
        type = self._type_or(Operation.AUX_TYPE, self.c.type if self.d.type in _FP8 else self.d.type)
        leading, stride = settings[Operation.AUX_LEADING], settings[Operation.AUX_STRIDE]
        return matrices("the auxiliary matrix", settings[Operation.AUX], type, m, n, leading, count, stride)

    def _type_or(self, attribute: Operation, default: Type) -> Type:
        return (
            default
            if self.settings[attribute] < 0
            else type_numbered(self._context, self.settings[attribute])
        )

    def _check_shapes(self) -> None:
        (count, m, n), k = self.d.shape, self.a.shape[2]
        shapes = [each.shape for each in (self.a, self.b, self.c)]
        reason = f"the shapes of its matrices do not fit: {', '.join(map(str, (*shapes, self.d.shape)))}"
        require(shapes == [(count, m, k), (count, k, n), (count, m, n)], Blas.INVALID_VALUE, reason)

    def _check_types(self) -> None:
        a, b, c, d = (each.type for each in (self.a, self.b, self.c, self.d))
        accumulator = ACCUMULATORS.get(self.settings[Operation.COMPUTE_TYPE])
        if E2M1_PAIR in (a, b):
            if d not in (F16, BF16, F32) or not self.blocks:
                raise self._lacking("fp4 that has no scales for blocks, or a narrow result")
            fits = a == b and c == d and accumulator == self.scale_type == F32
            self._check_fp8_layouts()
        elif a in _FP8 or b in _FP8:
            outputs_fit = (c == d and c in (F16, BF16, F32)) or (c in (F16, BF16) and d in _FP8)
            inputs_fit = a in _FP8 and b in _FP8 and E4M3 in (a, b) and (d != E5M2 or E5M2 in (a, b))
            fits = outputs_fit and inputs_fit and accumulator == self.scale_type == F32
            self._check_fp8_layouts()
        else:
            fits = a == b and c == d and (a, d) in _TYPES_THAT_FIT.get((accumulator, self.scale_type), ())
        require(fits, Blas.NOT_SUPPORTED, "its types do not go together")

    def _check_fp8_layouts(self) -> None:
        number = self._context.chip.number
        require(number >= _FIRST_WITH_FP8, Blas.NOT_SUPPORTED, "fp8 needs sm_89 or later")
        is_along_k = self.a.steps[2] == self.b.steps[1] == 1
        is_any_order = number in _ANY_FP8_ORDER and not self.blocks
        require(is_along_k or is_any_order, Blas.NOT_SUPPORTED, "fp8 needs A transposed, and B not")
        pitches = (max(each.steps[1:]) * each.type.itemsize for each in (self.a, self.b, self.c, self.d))
        reason = f"fp8 needs leading dimensions that are multiples of {_FP8_ALIGNMENT} bytes"
        require(not any(pitch % _FP8_ALIGNMENT for pitch in pitches), Blas.NOT_SUPPORTED, reason)

    def _check_features(self) -> None:
        settings, epilogue = self.settings, self.epilogue
        if _Epilogue.AUX in epilogue and epilogue & (_Epilogue.RELU | _Epilogue.RELU_GRADIENT):
            raise self._lacking("the epilogues that keep ReLU's mask")
        factors = {settings[Operation.A_SCALE_MODE], settings[Operation.B_SCALE_MODE]}
        others = (
            Operation.C_SCALE_MODE,
            Operation.D_SCALE_MODE,
            Operation.AUX_SCALE_MODE,
            Operation.D_OUT_SCALE,
        )
        if self.blocks and len(factors) == 1 and self.a.type in self.blocks.factors:
            is_new_enough = self._context.chip.number >= _FIRST_WITH_BLOCKS
            require(is_new_enough, Blas.NOT_SUPPORTED, "these scales for blocks need sm_100 or later")
        elif factors - {_ONE_SCALE, _SCALE_FOR_EACH_LINE}:
            raise self._lacking("these scales for blocks of its factors")
        if any(settings[each] for each in others):
            raise self._lacking("scales for blocks of its result")
        if settings[Operation.POINTER_MODE] not in (_ON_HOST, _ON_DEVICE):
            raise self._lacking("vectors for alpha and beta")
        is_by_column = self.d.steps[1] == 1
        require(
            is_by_column or epilogue == _Epilogue.NONE, Blas.NOT_SUPPORTED, "an epilogue needs D by columns"
        )
        if _Epilogue.AUX in epilogue:
            reason = "the leading dimension of the auxiliary matrix is too small"
            require(settings[Operation.AUX_LEADING] >= self.d.shape[1], Blas.INVALID_VALUE, reason)

    def _lacking(self, feature: str) -> Exception:
        return self._context.cannot_run(f"fragprobe does not implement cuBLASLt with {feature}.")


def _gelu_tanh(x: Array) -> Array:
    return np.asarray(np.tanh(_GELU_SLOPE * (x + _GELU_CUBE * x * x * x)))


def _gelu_slope(x: Array) -> Array:
    tanh = _gelu_tanh(x)
    return np.asarray((1 + tanh + x * (1 - tanh * tanh) * _GELU_SLOPE * (1 + 3 * _GELU_CUBE * x * x)) / 2)


@answers("cublasLtMatmulAlgoCheck")
def check_algorithm(
    context: Context, handle: int, operation: int, a: int, b: int, c: int, d: int, algorithm: int, out: int
) -> None:
    handle_of(context, handle)
    _Matmul(context, operation, [a, b, c, d], [0] * 4)
    require(out, Blas.INVALID_VALUE)
    context.host.write(out, _HEURISTIC.pack(0, Blas.SUCCESS, 1))


@answers("cublasLtMatmulAlgoGetHeuristic")
def suggest_algorithm(
    context: Context, handle: int, operation: int, a: int, b: int, c: int, d: int,
    preference: int, wanted: Int, out: int, count_out: int,
) -> None:  # fmt: skip
    require(wanted > 0 and count_out, Blas.INVALID_VALUE)
    context.host.write_int(count_out, 0)
    check_algorithm(context, handle, operation, a, b, c, d, 0, out)
    context.host.write_int(count_out, 1)


@answers("cublasLtMatmul")
def matmul(
    context: Context, handle: int, operation: int, alpha_at: int, a: int, a_layout: int, b: int,
    b_layout: int, beta_at: int, c: int, c_layout: int, d: int, d_layout: int, algorithm: int, workspace: int,
    workspace_size: int, stream: int,
) -> None:  # fmt: skip
    def plan(task: Task) -> None:
        def formula(*values: Array) -> list[Array]:
            given = {name: np.asarray(value, precision) for name, value in known.items()}
            results = work.results(task, given | dict(zip(inputs, values, strict=True)))
            return [results[name] for name in outputs]

        known = {name: each.value(task) for name, each in scalars.items()}
        inputs, outputs = work.inputs(bool(work.a.shape[2]), bool(known["beta"])), work.outputs()
        task.require_allocated(vector("its workspace", workspace, I8, workspace_size if workspace else 0))
        task.require_apart(work.d, [work.a, work.b])
        key = (*known.values(), *work.settings.values())
        task.compute(list(inputs.values()), list(outputs.values()), formula, key)

    handle_of(context, handle)
    work = _Matmul(context, operation, [a_layout, b_layout, c_layout, d_layout], [a, b, c, d])
    type, is_on_device = work.scale_type, work.settings[Operation.POINTER_MODE] == _ON_DEVICE
    precision = {F16: F32, I32: F64}.get(type, type)
    named = {"alpha": alpha_at, "beta": beta_at}
    scalars = {name: scalar(context, name, address, type, is_on_device) for name, address in named.items()}
    if 0 not in work.d.shape:
        work.check_pointers()
        perform(context, stream, plan)
