"""At a store, a result's label matches its address. Each output is stored."""

from collections.abc import Iterator

import numpy as np

from fragprobe.kernel.origins import wording
from fragprobe.kernel.origins.blame.architectures import wmma_advice
from fragprobe.kernel.origins.blame.misplaced import Misplaced, address_note
from fragprobe.kernel.origins.blame.search import blame
from fragprobe.kernel.origins.graph import Carry, Product, Transfer
from fragprobe.kernel.origins.inquiry import Cause, Inquiry
from fragprobe.kernel.origins.keys import NO_LABEL, index_of, kind_of, label_of
from fragprobe.kernel.origins.tensors import WrongOutput
from fragprobe.kernel.origins.writers import Writers
from fragprobe.ptx.types import WARP, Array, Mask

_SAMPLE = 8


def check_stores(inquiry: Inquiry) -> Iterator[Cause]:
    if not inquiry.output_axes:
        return
    (values, elements), number = inquiry.stores, inquiry.stored_kind
    kind, labels = inquiry.labels.kinds[number], inquiry.labels.of[inquiry.stores.values]
    have = [inquiry.labels.indices(values, number, axis) for axis in (0, 1)]
    want = [inquiry.wanted_index(axis, elements, own) for axis, own in zip(kind.axes, have, strict=True)]
    differs = [(own != wanted) & (own >= 0) for own, wanted in zip(have, want, strict=True)]
    is_foreign = ~np.isin(kind_of(labels), (NO_LABEL, number)) & _comes_from_staging(inquiry, values)
    is_broken = differs[0] | differs[1] | is_foreign
    gaps = describe_gaps(inquiry.output, inquiry.writers)
    if not gaps:  # with gaps, a stray store counts even if a right one has overwritten it
        # Which of two stores to one place wins is up to the schedule, so a loser does not excuse the others.
        is_twice = inquiry.writers.written_twice(inquiry.output.tensor)[elements]
        is_broken = inquiry.to_blame(values, is_broken & (inquiry.feeds_wrong(values) | ~is_twice))
    if not is_broken.any() or (
        not gaps and _are_masked(inquiry, elements[is_broken], want[0][is_broken], want[1][is_broken])
    ):
        return
    what = "products" if kind.contraction else "values"
    headline = f"the {what} are right, but are stored in the wrong place"
    misplaced = Misplaced(headline, values, label_of(number, *want), values).only(is_broken)
    if not gaps:
        cause = blame(inquiry, misplaced._replace(values=inquiry.labels.parents[misplaced.values]))
        yield _with_multiply(inquiry, cause, misplaced)
        return
    store = inquiry.graph.node_of(int(misplaced.values[0]))
    right_axes = [
        "col" if inquiry.output_axes[axis].axes[1].is_columns else "row"
        for axis, is_wrong in zip(kind.axes, differs, strict=True)
        if not is_wrong.any()
    ]
    note, address_sites = address_note(inquiry, store, right_axes[0] if right_axes else "")
    example = f"{_describe_shift(inquiry, misplaced)}{note}. {gaps}"
    yield inquiry.cause([headline, example, wmma_advice(inquiry, misplaced)], [store.site, *address_sites])


def _are_masked(inquiry: Inquiry, outputs: Array, rows: Array, cols: Array) -> bool:
    """Whether some outputs do not depend on the input elements at their own places, judging by a sample."""
    tensor = inquiry.labels.kinds[inquiry.stored_kind].tensor
    sample = slice(None, None, 1 + len(outputs) // _SAMPLE)
    return tensor is not None and all(
        0 <= element < tensor.size and inquiry.output.ignores(output, tensor, element)
        for output, element in zip(outputs[sample], (rows * tensor.width + cols)[sample], strict=True)
    )


def _with_multiply(inquiry: Inquiry, cause: Cause, misplaced: Misplaced) -> Cause:
    """If a product goes from its multiply's registers to a store, and another is never stored, then no
    address can be at fault. Either instruction may name the wrong register.
    """
    is_lost = ~np.isin(misplaced.wanted, inquiry.labels.of[inquiry.stores.values])
    if not is_lost.any():
        return cause
    misplaced = misplaced.only(is_lost)
    nodes = [node for node, _ in inquiry.labels.path(int(misplaced.values[0]))]
    is_direct = isinstance(nodes[-1], Product) and not any(isinstance(each, Transfer) for each in nodes[1:])
    if not is_direct or cause.finding.sites[0] != nodes[0].site:
        return cause
    if not any(misplaced.wanted[0] in inquiry.labels.of[each.results] for each in inquiry.multiplies):
        return cause
    stored, wanted = (
        inquiry.spell(inquiry.labels.of[misplaced.values[:1]]),
        inquiry.spell(misplaced.wanted[:1]),
    )
    who = wording.who(nodes[0], int(misplaced.values[0]))
    lines = [
        "the products are right, but the wrong registers are stored",
        f"{who} stores {stored} in the place of {wanted}, which is never stored. "
        f"Compare the registers here with those of the multiply at {inquiry.line(nodes[-1])}.",
        wmma_advice(inquiry, misplaced),
    ]
    return inquiry.cause(lines, [nodes[0].site, nodes[-1].site])


def describe_gaps(output: WrongOutput, writers: Writers) -> str:
    """Empty if every wrong output was written."""
    tensor = output.tensor
    is_missing = output.is_wrong.ravel() & (writers.counts(tensor) == 0)
    if not (is_missing.any() and writers.are_all_known):
        return ""
    never, twice = wording.tensor_region(tensor, is_missing, False), writers.written_twice(tensor)
    rest = ""
    if never != wording.tensor_region(tensor, is_missing):
        rest = f" In all, {is_missing.sum():,} outputs are never written."
    if twice.any():
        return f"{wording.tensor_region(tensor, twice, False)} is written twice, and {never} never.{rest}"
    return f"{never} is never written.{rest}"


def _comes_from_staging(inquiry: Inquiry, values: Array) -> Mask:
    """Whether each was last in shared or tensor memory, where other data may lie. Otherwise it was meant."""
    is_staged = np.zeros(inquiry.graph.size, np.bool_)
    for node in inquiry.graph.of_type(Carry):
        is_load = isinstance(node, Transfer) and not node.is_store and node.space in ("shared", "tensor")
        is_staged[node.span] = is_load or is_staged[node.parents]
    return is_staged[values]


def _describe_shift(inquiry: Inquiry, misplaced: Misplaced) -> str:
    """Such as "Warps 1 and 3 store 16 columns too low", or else an example."""
    got, axes = inquiry.labels.of[misplaced.values], inquiry.labels.kinds[inquiry.stored_kind].axes
    shifts = [np.unique(index_of(misplaced.wanted, axis) - index_of(got, axis)) for axis in (0, 1)]
    first = int(misplaced.values[0])
    store = inquiry.graph.node_of(first)
    threads = np.concatenate(
        [
            node.threads_of(node.values[np.isin(node.values, misplaced.values)])
            % node.execution.batch.block_stride
            for node in inquiry.transfers
            if node.is_store and node.space == "global"
        ]
    )
    if any(len(each) > 1 for each in shifts) or len(np.unique(threads % WARP)) < WARP:
        stored, wanted = inquiry.spell(got[:1]), inquiry.spell(misplaced.wanted[:1])
        return f"{wording.who(store, first)} stores {stored} in the place of {wanted}"
    parts = []
    for axis, (shift,) in zip(axes, shifts, strict=True):
        noun = "column" if inquiry.output_axes[axis].axes[1].is_columns else "row"
        if shift:
            parts.append(
                f"{abs(shift)} {noun}{'s' if abs(shift) > 1 else ''} too {'low' if shift < 0 else 'high'}"
            )
    warps = np.unique(threads // WARP).tolist()
    return f"{wording.warps(warps)} store{'' if len(warps) > 1 else 's'} {' and '.join(parts)}"
