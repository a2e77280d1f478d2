"""From wrong outputs to their causes."""

from collections.abc import Iterator, Sequence
from itertools import chain

from fragprobe.kernel.origins import wording
from fragprobe.kernel.origins.blame.gaps import blame_fill
from fragprobe.kernel.origins.checks.accumulators import check_accumulators
from fragprobe.kernel.origins.checks.adjustments import check_adjustments
from fragprobe.kernel.origins.checks.coverage import check_coverage
from fragprobe.kernel.origins.checks.factors import check_batches, check_factors
from fragprobe.kernel.origins.checks.inputs import check_inputs, is_store_innocent
from fragprobe.kernel.origins.checks.rows import OperandPairs, check_mixing
from fragprobe.kernel.origins.checks.stores import check_stores, describe_gaps
from fragprobe.kernel.origins.checks.sums import check_sums
from fragprobe.kernel.origins.graph import TooManyValues
from fragprobe.kernel.origins.inquiry import Cause, Inquiry
from fragprobe.kernel.origins.tensors import NamedTensor, TracedCall, WrongOutput
from fragprobe.kernel.origins.writers import Writers, record
from fragprobe.ptx.errors import Finding, Site
from fragprobe.ptx.types import Mask


def explain(call: TracedCall, outputs: Sequence[WrongOutput]) -> list[Cause]:
    """A cause for each output that has wrong elements. Those that name a wrong index come first."""
    outputs = [each for each in outputs if each.is_wrong.any()]
    if not outputs:
        return []
    writers = Writers(call, [each.tensor for each in outputs])
    causes = [_explain_output(call, each, writers) for each in outputs]
    return sorted(causes, key=lambda cause: not cause.is_wrong_index)


def describe_values(output: WrongOutput) -> str:
    """Some of the wrong elements, and what the first of them holds."""
    first = int(output.is_wrong.argmax())
    got, expected = wording.different_numbers(
        output.actual.flat[first].item(), output.expected.flat[first].item()
    )
    region = wording.tensor_region(output.tensor, output.is_wrong.ravel(), False)
    return f"The wrong elements include {region}. The first is {got}, and should be {expected}."


def stores_to(call: TracedCall, tensor: NamedTensor, chosen: Mask) -> tuple[Site, ...]:
    """Of the last launch that writes some elements."""
    return tuple(Site("store", each) for each in Writers(call, [tensor]).stacks(tensor, chosen.ravel()))


def _explain_output(call: TracedCall, output: WrongOutput, writers: Writers) -> Cause:
    tensor = output.tensor
    is_written = writers.counts(tensor) > 0
    telling = (output.is_wrong.ravel() & is_written, writers.written_twice(tensor))
    element = next((int(each.argmax()) for each in telling if each.any()), None)
    if element is None:
        return _plain_cause(output, writers)
    try:
        recording = record(call, writers.clusters_behind(tensor, element))
    except TooManyValues:
        return _plain_cause(
            output, writers, "There are too many values to follow. Smaller tensors may show the cause."
        )
    return next(_causes(Inquiry(call, output, writers, recording), element), None) or _plain_cause(
        output, writers
    )


def _causes(inquiry: Inquiry, element: int) -> Iterator[Cause]:
    """A break spoils later labels, so the earliest is the cause. The other checks assume that none has."""
    pairs = OperandPairs(inquiry)
    breaks = chain(check_factors(inquiry), check_accumulators(inquiry), check_mixing(inquiry, pairs))
    yield from (cause for _, cause in sorted(breaks, key=lambda each: each[0]))
    for cause in check_stores(inquiry):
        if is_store_innocent(inquiry, element):  # the result only took its label from a misplaced operand
            yield from check_inputs(inquiry, element)
        yield cause
    yield from check_batches(inquiry)
    yield from check_sums(inquiry, element)
    yield from check_coverage(inquiry, pairs)
    yield from check_inputs(inquiry, element)
    yield from check_adjustments(inquiry, pairs)
    yield from blame_fill(inquiry)


def _plain_cause(output: WrongOutput, writers: Writers, remark: str = "") -> Cause:
    """Only which outputs are wrong, and which lines stored them."""
    tensor, is_wrong = output.tensor, output.is_wrong.ravel()
    count = int(is_wrong.sum())
    lines = [
        f"{count:,} of the {tensor.size:,} elements of {tensor.name} {'is' if count == 1 else 'are'} wrong"
    ]
    is_stored = is_wrong & (writers.counts(tensor) > 0)
    if is_stored.any() or not writers.are_all_known:
        lines.append(describe_values(output._replace(is_wrong=is_stored if is_stored.any() else is_wrong)))
    lines += filter(None, (describe_gaps(output, writers), remark))
    stacks = writers.stacks(tensor, is_stored if is_stored.any() else is_wrong | True)
    return Cause(
        Finding("wrong-result", "\n".join(lines), tuple(Site("store", each) for each in stacks), count), False
    )
