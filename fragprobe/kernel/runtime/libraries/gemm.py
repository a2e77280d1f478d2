"""cuBLAS's routines for matrices: the GEMM family, gemv and geam."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fragprobe.kernel.runtime.calls import Count, Int, Long
from fragprobe.kernel.runtime.context import Context
from fragprobe.kernel.runtime.libraries.blas import handle_of, routine, scalar
from fragprobe.kernel.runtime.libraries.operands import (
    BF16,
    C32,
    C64,
    F16,
    F32,
    F64,
    I8,
    I32,
    POINTER,
    matrices,
    type_numbered,
    vector,
)
from fragprobe.kernel.runtime.libraries.tasks import Task, perform
from fragprobe.kernel.runtime.operands import Operand, Type
from fragprobe.kernel.runtime.status import Blas, require
from fragprobe.ptx.types import Array

PLAIN, TRANSPOSED, CONJUGATED = range(3)  # cublasOperation_t
ACCUMULATORS = {64: F16, 65: F16, 70: F64, 71: F64, 79: F64, 72: I32, 73: I32}
"""By cublasComputeType_t."""
ACCUMULATORS |= dict.fromkeys((68, 69, 74, 75, 77, 78), F32)
_OLD_ACCUMULATORS = {0: F32, 1: F64, 2: F16, 4: F32, 5: F64, 10: I32}
"""By cudaDataType, which the parameter took before CUDA 11."""
_TYPES_THAT_FIT: dict[Type, list[tuple[Type, Type]]] = {
    F16: [(F16, F16)],
    I32: [(I8, I32)],
    F32: [(BF16, BF16), (F16, F16), (I8, F32), (BF16, F32), (F16, F32), (F32, F32), (C32, C32)],
    F64: [(F64, F64), (C64, C64)],
}
"""For each accumulator, those of A and B, and that of C."""


class _Given(NamedTuple):
    """A batch of matrices, as a call has it."""

    address: int
    type: Type
    leading: int
    stride: int = 0
    operation: int = PLAIN

    def operand(self, name: str, rows: int, columns: int, count: int) -> Operand:
        """With this shape, after its operation."""
        require(
            PLAIN <= self.operation <= CONJUGATED, Blas.INVALID_VALUE, f"the operation on {name} is unknown"
        )
        shape = (columns, rows) if self.operation else (rows, columns)
        reason = (
            f"the leading dimension of {name} is {self.leading:,}, and its columns have {shape[0]:,} elements"
        )
        require(self.leading >= max(1, shape[0]), Blas.INVALID_VALUE, reason)
        stored = matrices(name, self.address, self.type, *shape, self.leading, count, self.stride)
        return stored.transposed() if self.operation else stored

    def finish(self, values: Array) -> Array:
        return values.conj() if self.operation == CONJUGATED else values


def _multiply_and_add(
    context: Context,
    number: int,
    factors: tuple[int, int, Type],
    operands: list[Operand],
    given: tuple[_Given, _Given],
    has_pointers: bool = False,
) -> None:
    """C = alpha A B + beta C.

    With `has_pointers`, each operand's address is that of an array of its matrices'.
    """

    def formula(task: Task, alpha: complex, beta: complex, *values: Array) -> list[Array]:
        total: Array = np.zeros(())
        if alpha:
            total = task.multiply(given[0].finish(values[0]), given[1].finish(values[1]), operands[0].type)
        if alpha not in (0, 1):
            total = total * alpha
        return [total + beta * values[-1] if beta else total]

    def plan(task: Task) -> None:
        alpha, beta = (each.value(task) for each in scalars)
        alpha = alpha if operands[0].shape[-1] else 0
        for a, b, c in _each_of_batch(task, operands) if has_pointers else [operands]:
            inputs = [a, b] * bool(alpha) + [c] * bool(beta)
            task.require_apart(c, [a, b] * bool(alpha))
            key = alpha, beta, given[0].operation, given[1].operation
            task.compute(inputs, [c], partial(formula, task, alpha, beta), key)

    handle, type = handle_of(context, number), factors[2]
    if 0 not in operands[-1].shape:
        named = zip(("alpha", "beta"), factors[:2], strict=True)
        scalars = [
            scalar(context, name, address, type, handle.has_scalars_on_device) for name, address in named
        ]
        perform(context, handle.stream, plan)


def _each_of_batch(task: Task, operands: list[Operand]) -> list[list[Operand]]:
    count = operands[0].shape[0]
    arrays = [
        task.look(vector(f"the pointers to {each.name}", each.address, POINTER, count)) for each in operands
    ]
    return [
        [
            each._replace(address=int(array[index]), shape=(1, *each.shape[1:]))
            for each, array in zip(operands, arrays, strict=True)
        ]
        for index in range(count)
    ]


def _gemm(
    context: Context,
    number: int,
    sizes: tuple[int, int, int, int],
    factors: tuple[int, int, Type],
    a: _Given,
    b: _Given,
    c: _Given,
) -> None:
    handle_of(context, number)
    m, n, k, count = sizes
    require(min(sizes) >= 0, Blas.INVALID_VALUE, "a size is negative")
    operands = [a.operand("A", m, k, count), b.operand("B", k, n, count), c.operand("C", m, n, count)]
    _multiply_and_add(context, number, factors, operands, (a, b), _has_pointers(context))


def _has_pointers(context: Context) -> bool:
    return "Batched" in context.call_name and "Strided" not in context.call_name


@routine("{}gemmStridedBatched", "HSDCZ")
def gemm_strided(
    type: Type, context: Context, number: int, a_operation: Int, b_operation: Int, m: Count, n: Count,
    k: Count, alpha: int, a: int, lda: Count, a_stride: Long, b: int, ldb: Count, b_stride: Long, beta: int,
    c: int, ldc: Count, c_stride: Long, count: Count,
) -> None:  # fmt: skip
    left, right = _Given(a, type, lda, a_stride, a_operation), _Given(b, type, ldb, b_stride, b_operation)
    _gemm(context, number, (m, n, k, count), (alpha, beta, type), left, right, _Given(c, type, ldc, c_stride))


@routine("{}gemmBatched", "HSDCZ")
def gemm_batched(
    type: Type, context: Context, number: int, a_operation: Int, b_operation: Int, m: Count, n: Count,
    k: Count, alpha: int, a: int, lda: Count, b: int, ldb: Count, beta: int, c: int, ldc: Count, count: Count,
) -> None:  # fmt: skip
    left, right = _Given(a, type, lda, 0, a_operation), _Given(b, type, ldb, 0, b_operation)
    _gemm(context, number, (m, n, k, count), (alpha, beta, type), left, right, _Given(c, type, ldc))


routine("{}gemm_v2", "SDCZ")(partial(gemm_batched, count=1))
routine("{}gemm3m", "CZ")(partial(gemm_batched, count=1))
routine("{}gemm", "H")(partial(gemm_batched, count=1))


@routine("GemmStridedBatchedEx")
def gemm_strided_ex(
    context: Context, number: int, a_operation: Int, b_operation: Int, m: Count, n: Count, k: Count,
    alpha: int, a: int, a_type: Int, lda: Count, a_stride: Long, b: int, b_type: Int, ldb: Count,
    b_stride: Long, beta: int, c: int, c_type: Int, ldc: Count, c_stride: Long, count: Count, compute: Int,
) -> None:  # fmt: skip
    handle_of(context, number)
    left = _Given(a, type_numbered(context, a_type), lda, a_stride, a_operation)
    right = _Given(b, type_numbered(context, b_type), ldb, b_stride, b_operation)
    result = _Given(c, type_numbered(context, c_type), ldc, c_stride)
    accumulator = ACCUMULATORS.get(compute) or _OLD_ACCUMULATORS.get(compute)
    fits = accumulator is not None and (left.type, result.type) in _TYPES_THAT_FIT[accumulator]
    require(fits and left.type == right.type, Blas.NOT_SUPPORTED, "its types do not go together")
    if left.type == I8:
        is_aligned = all(each.address % 4 == each.leading % 4 == 0 for each in (left, right))
        require(is_aligned, Blas.NOT_SUPPORTED, "the columns of A and B must be aligned to 4 bytes")
    factors = result.type if result.type.kind == "c" or accumulator is None else accumulator
    _gemm(context, number, (m, n, k, count), (alpha, beta, factors), left, right, result)


@routine("GemmBatchedEx")
def gemm_batched_ex(
    context: Context, number: int, a_operation: Int, b_operation: Int, m: Count, n: Count, k: Count,
    alpha: int, a: int, a_type: Int, lda: Count, b: int, b_type: Int, ldb: Count, beta: int, c: int,
    c_type: Int, ldc: Count, count: Count, compute: Int,
) -> None:  # fmt: skip
    inputs = (a, a_type, lda, 0, b, b_type, ldb, 0)
    gemm_strided_ex(
        context,
        number,
        a_operation,
        b_operation,
        m,
        n,
        k,
        alpha,
        *inputs,
        beta,
        c,
        c_type,
        ldc,
        0,
        count,
        compute,
    )


@routine("GemmEx")
def gemm_ex(
    context: Context, number: int, a_operation: Int, b_operation: Int, m: Count, n: Count, k: Count,
    alpha: int, a: int, a_type: Int, lda: Count, b: int, b_type: Int, ldb: Count, beta: int, c: int,
    c_type: Int, ldc: Count, compute: Int,
) -> None:  # fmt: skip
    inputs = (a, a_type, lda, b, b_type, ldb)
    gemm_batched_ex(
        context, number, a_operation, b_operation, m, n, k, alpha, *inputs, beta, c, c_type, ldc, 1, compute
    )


routine("SgemmEx")(partial(gemm_ex, compute=68))


@routine("{}gemvStridedBatched", "SDCZ")
def gemv_strided(
    type: Type, context: Context, number: int, operation: Int, m: Count, n: Count, alpha: int,
    a: int, lda: Count, a_stride: Long, x: int, x_step: Count, x_stride: Long,
    beta: int, y: int, y_step: Count, y_stride: Long, count: Count,
) -> None:  # fmt: skip
    def columns(name: str, address: int, size: int, step: int, stride: int) -> Operand:
        return Operand(
            name, vector(name, address, type, size, step).address, type, (count, size, 1), (stride, step, 0)
        )

    handle_of(context, number)
    require(min(m, n, count) >= 0, Blas.INVALID_VALUE, "a size is negative")
    matrix, (rows, depth) = _Given(a, type, lda, a_stride, operation), (n, m) if operation else (m, n)
    operands = [matrix.operand("A", rows, depth, count), columns("x", x, depth, x_step, x_stride)]
    if depth:
        operands.append(columns("y", y, rows, y_step, y_stride))
        _multiply_and_add(context, number, (alpha, beta, type), operands, (matrix, _Given(x, type, 0)))


@routine("{}gemv_v2", "SDCZ")
def gemv(
    type: Type, context: Context, number: int, operation: Int, m: Count, n: Count, alpha: int,
    a: int, lda: Count, x: int, x_step: Count, beta: int, y: int, y_step: Count,
) -> None:  # fmt: skip
    gemv_strided(
        type, context, number, operation, m, n, alpha, a, lda, 0, x, x_step, 0, beta, y, y_step, 0, 1
    )


@routine("{}geam", "SDCZ")
def geam(
    type: Type, context: Context, number: int, a_operation: Int, b_operation: Int, m: Count, n: Count,
    alpha: int, a: int, lda: Count, beta: int, b: int, ldb: Count, c: int, ldc: Count,
) -> None:  # fmt: skip
    def plan(task: Task) -> None:
        def formula(*values: Array) -> list[Array]:
            parts = (
                factor * side.finish(each) for (factor, side, _), each in zip(terms, values, strict=True)
            )
            return [np.asarray(sum(parts))]

        factors = [each.value(task) for each in scalars]
        terms = [term for term in zip(factors, given, inputs, strict=True) if term[0]]
        task.compute(
            [operand for *_, operand in terms], [result], formula, (*factors, a_operation, b_operation)
        )

    handle = handle_of(context, number)
    require(min(m, n) >= 0, Blas.INVALID_VALUE, "a size is negative")
    given = _Given(a, type, lda, 0, a_operation), _Given(b, type, ldb, 0, b_operation)
    inputs = [each.operand(name, m, n, 1) for each, name in zip(given, "AB", strict=True)]
    result = _Given(c, type, ldc).operand("C", m, n, 1)
    is_safe = all(each.address != c or (each.leading, each.operation) == (ldc, PLAIN) for each in given)
    require(is_safe, Blas.INVALID_VALUE, "an input that is also C must be laid out as C is")
    if m and n:
        named = (("alpha", alpha), ("beta", beta))
        scalars = [
            scalar(context, name, address, type, handle.has_scalars_on_device) for name, address in named
        ]
        perform(context, handle.stream, plan)
