"""Common operations for which torch has only CUDA's kernels, written with those that the CPU has."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

_registered: list[object] = []
"""They last as long as their library does."""


def add(torch: Any) -> None:
    def with_wide_result(product: Callable[..., Any]) -> Callable[..., Any]:
        def multiply(*arguments: Any, **factors: Any) -> Any:
            *tensors, result_type = arguments
            if tensors[-2].dtype != tensors[-1].dtype:
                raise RuntimeError("input dtypes must be the same")
            return product(*(each.float() for each in tensors), **factors).to(result_type)

        return multiply

    _registered.append(library := torch.library.Library("aten", "IMPL", "CUDA"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that they replace the refusals of cuda/torch
        for name in ("mm", "bmm", "addmm", "baddbmm"):
            if "dtype" in getattr(torch.ops.aten, name).overloads():
                library.impl(f"{name}.dtype", with_wide_result(getattr(torch, name)))
