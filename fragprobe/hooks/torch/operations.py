"""Common operations for which torch has only CUDA's kernels, written with those that the CPU has."""

from __future__ import annotations

import sys
import warnings
from functools import partial
from typing import Any

from ..runtime import refuse

_E2M1 = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
_registered: list[object] = []
"""They last as long as their library does."""


def add(torch: Any) -> None:
    _registered.append(library := torch.library.Library("aten", "IMPL", "CUDA"))
    # Autograd follows the steps of these, so they need no backward kernels.
    _registered.append(followed := torch.library.Library("aten", "IMPL", "AutogradCUDA"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that they replace those of cuda/torch
        library.impl("_scaled_mm", _scaled_product)
        library.impl("_scaled_mm.out", partial(_into_out, _scaled_product))
        for name in ("mm", "bmm", "addmm", "baddbmm"):
            if "dtype" in getattr(torch.ops.aten, name).overloads():
                library.impl(f"{name}.dtype", product := partial(_wide_product, getattr(torch, name)))
                library.impl(f"{name}.dtype_out", partial(_into_out, product))
        for name in ("_use_cudnn_ctc_loss", "_use_miopen_ctc_loss"):
            for overload in ("", ".Tensor") if hasattr(torch.ops.aten, name) else ():
                library.impl(name + overload, lambda *arguments: False)
        for each in (library, followed):
            each.impl("_thnn_fused_lstm_cell", _lstm_cell)
            each.impl("_thnn_fused_gru_cell", _gru_cell)
        if hasattr(torch.ops.aten, "_fused_rms_norm"):
            followed.impl("_fused_rms_norm", torch.ops.aten._fused_rms_norm.default.decompose)


def _into_out(operation: Any, *arguments: Any, out: Any, **options: Any) -> Any:
    result = operation(*arguments, **options)
    return out.resize_(result.shape).copy_(result)


def _biased(gates: Any, bias: Any) -> Any:
    """In f32 at least."""
    gates = gates.float() if gates.element_size() < 4 else gates
    return gates if bias is None else gates + bias


def _lstm_cell(inputs: Any, hidden: Any, cell: Any, input_bias: Any = None, hidden_bias: Any = None) -> Any:
    """Its last result, like that of `_gru_cell`, is a workspace for the backward kernel."""
    admit, keep, candidate, show = (_biased(inputs, input_bias) + _biased(hidden, hidden_bias)).chunk(4, 1)
    new = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return (show.sigmoid() * new.tanh()).to(cell.dtype), new.to(cell.dtype), inputs.new_empty(inputs.shape)


def _gru_cell(inputs: Any, hidden: Any, state: Any, input_bias: Any = None, hidden_bias: Any = None) -> Any:
    first, second = _biased(inputs, input_bias).chunk(3, 1), _biased(hidden, hidden_bias).chunk(3, 1)
    reset, keep = (first[0] + second[0]).sigmoid(), (first[1] + second[1]).sigmoid()
    candidate = (first[2] + reset * second[2]).tanh()
    new = candidate + keep * (state - candidate)
    return new.to(state.dtype), state.new_empty(state.shape[0], 5 * state.shape[1])


def _wide_product(product: Any, *arguments: Any, **factors: Any) -> Any:
    *tensors, result_type = arguments
    if tensors[-2].dtype != tensors[-1].dtype:
        raise RuntimeError("input dtypes must be the same")
    return product(*(each.float() for each in tensors), **factors).to(result_type)


def _scaled_product(
    left: Any,
    right: Any,
    left_scales: Any,
    right_scales: Any,
    bias: Any = None,
    result_scale: Any = None,
    result_type: Any = None,
    use_fast_accum: bool = False,
) -> Any:
    """The CPU's has no scales for blocks."""
    if left.stride(1) != 1 or right.stride(0) != 1:
        raise RuntimeError(
            "Only multiplication of row-major and column-major matrices is supported by cuBLASLt"
        )
    right_scales = (
        right_scales.T if right_scales.dim() == 2 and right_scales.element_size() > 1 else right_scales
    )
    result = _scaled(left, left_scales) @ _scaled(right.T, right_scales).T
    result, result_type = result if bias is None else result + bias, result_type or left.dtype
    if result_type.itemsize == 1:
        most = sys.modules["torch"].finfo(result_type).max
        result = (result if result_scale is None else result * result_scale).clamp(-most, most)
    return result.to(result_type)


def _scaled(matrix: Any, scales: Any) -> Any:
    """In f32.

    Scales of one byte are for blocks along k, and lie in cuBLAS's tiles of 128 rows and 4 blocks.
    """
    torch = sys.modules["torch"]
    if "float4" in str(matrix.dtype):
        pairs = matrix.view(torch.uint8)
        codes = torch.stack([pairs & 15, pairs >> 4], -1).flatten(1).long()
        values = torch.tensor([*_E2M1, *(-each for each in _E2M1)]).to(matrix.device, non_blocking=True)[
            codes
        ]
    else:
        values = matrix.float()
    rows, depth = values.shape
    if scales.element_size() == 1:
        block = 32 if "e8m0" in str(scales.dtype) else 16
        tiles = scales.float().reshape(-(-rows // 128), -(-depth // (4 * block)), 32, 4, 4)
        by_row = tiles.permute(0, 3, 2, 1, 4).flatten(0, 2).flatten(1)
        return values * by_row[:rows, :, None].expand(-1, -1, block).flatten(1)[:, :depth]
    if scales.numel() > 1 and scales.shape != (rows, 1):
        refuse("fragprobe does not implement torch's _scaled_mm with scales in f32 for blocks.")
    return values * scales
