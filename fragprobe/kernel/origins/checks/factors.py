"""At a multiply, a row of A comes from one row, a column of B from one column, and their k pair up."""

from collections.abc import Iterator

import numpy as np

from fragprobe.kernel.origins.axes import typical
from fragprobe.kernel.origins.blame.factors import wrong_factor
from fragprobe.kernel.origins.blame.misplaced import Misplaced
from fragprobe.kernel.origins.blame.search import blame
from fragprobe.kernel.origins.inquiry import Cause, Inquiry
from fragprobe.kernel.origins.keys import NO_LABEL, index_of, kind_of, label_of
from fragprobe.kernel.origins.multiplies import FactorBatch, Multiplies
from fragprobe.ptx.types import Array, Mask


def check_factors(inquiry: Inquiry) -> Iterator[tuple[int, Cause]]:
    """Each cause comes with the first value that it spoils."""
    for batch in inquiry.multiplies:
        strays = [_strays(inquiry, batch, factor) for factor in batch.factors]
        left, right = (factor.usual_ks for factor in batch.factors)
        if not any(each.any() for each in strays) and ((left == right) | (left < 0) | (right < 0)).all():
            continue
        faults = [
            _faults(inquiry, batch, factor, each) for factor, each in zip(batch.factors, strays, strict=True)
        ]
        suspects = [side for side in (0, 1) if faults[side] == max(faults)]
        found = [each for side in suspects if (each := _misplaced(inquiry, batch, side, strays[side]))]
        causes = [blame(inquiry, each) for each in found]
        if len(causes) == 2:
            lines = [causes[0].finding.message, "It may as well be the other factor that is at fault."]
            sites = [site for each in causes for site in each.finding.sites]
            causes = [inquiry.cause(lines, sites, causes[0].is_wrong_index)]
        if causes:
            yield int(found[0].users[0]), causes[0]


def check_batches(inquiry: Inquiry) -> Iterator[Cause]:
    """Where tensors have the batch axes of the output, each batch feeds its own."""
    shape = inquiry.output.tensor.shape
    for batch in inquiry.multiplies:
        for factor in batch.factors:
            tensor = inquiry.labels.kinds[factor.kind].tensor
            if len(shape) < 3 or tensor is None or tensor.shape[:-2] != shape[:-2]:
                continue
            rows, height = inquiry.labels.indices(factor.values, factor.kind, 0), tensor.shape[-2]
            have = np.where(rows < 0, -1, rows // height)
            if rows[0].size == 1 or (have[0] != have[0].max())[rows[0] >= 0].any():
                continue  # the matrices do not lie along the last two axes
            fed = inquiry.element_fed(_line_results(inquiry, batch, factor.side))[..., None]
            want = fed // (shape[-2] * shape[-1])
            cols = inquiry.labels.indices(factor.values, factor.kind, 1)
            wanted = label_of(factor.kind, want * height + rows % height, cols)
            if found := select(inquiry, batch, factor, (have != want) & (have >= 0) & (want >= 0), wanted):
                yield blame(inquiry, found)


def select(
    inquiry: Inquiry, batch: Multiplies, factor: FactorBatch, is_broken: Mask, wanted: Array
) -> Misplaced | None:
    """The broken values of a factor that feed a wrong output."""
    if not is_broken.any():
        return None
    users = np.broadcast_to(_line_results(inquiry, batch, factor.side)[..., None], is_broken.shape)
    chosen = inquiry.to_blame(users, is_broken)
    if not chosen.any():
        return None
    headline = wrong_factor(inquiry, inquiry.graph.node_of(int(users[chosen][0])), factor)
    return Misplaced(headline, factor.values[chosen], wanted[chosen], users[chosen])


def _line_results(inquiry: Inquiry, batch: Multiplies, side: int) -> Array:
    """For each line of a factor, one of its results: one that feeds a wrong output, if any does."""
    results = batch.results.swapaxes(1, 2) if side else batch.results
    places = inquiry.feeds_wrong(results).argmax(axis=2)[..., None]
    return np.take_along_axis(results, places, axis=2)[..., 0]


def _strays(inquiry: Inquiry, batch: Multiplies, factor: FactorBatch) -> Mask:
    """The values that do not fit the rest of their own factor. What meets only padding is harmless."""
    is_foreign = (factor.kinds != factor.kind) & (factor.kinds != NO_LABEL)
    leaves_line = (factor.lines >= 0) & (factor.lines != factor.usual_lines[..., None])
    leaves_k = (factor.ks >= 0) & (factor.ks != factor.usual_ks[:, None])
    strays = is_foreign | leaves_line | leaves_k
    if strays.any():
        strays &= (batch.factors[1 - factor.side].kinds != NO_LABEL).any(axis=1)[:, None]
        strays &= inquiry.feeds_wrong(_line_results(inquiry, batch, factor.side))[..., None]
    return np.asarray(strays)


def _faults(inquiry: Inquiry, batch: Multiplies, factor: FactorBatch, strays: Mask) -> tuple[float, ...]:
    """The higher, the likelier it is this factor that is wrong.

    In order of weight: values that stray, lines that the output does not call for, repeats of a k, disorder,
    and an offset.
    """
    own, others = factor.usual_ks, batch.factors[1 - factor.side].usual_ks
    has_both = (own >= 0) & (others >= 0)
    left, right = (each.usual_lines.max(axis=1) for each in batch.factors)
    _, tiles = np.unique(left << 32 | right + 1, return_inverse=True)
    different = len(np.unique((tiles[:, None] << 32 | own)[has_both]))
    order = batch.orderliness(np.where(has_both, own, -1))
    wanted = _wanted_lines(inquiry, batch, factor)
    is_off_line = (factor.usual_lines != wanted) & (np.minimum(factor.usual_lines, wanted) >= 0)
    return float(strays.mean()), bool(is_off_line.any()), -different, -order, own[has_both].sum()


def _misplaced(inquiry: Inquiry, batch: Multiplies, side: int, strays: Mask) -> Misplaced | None:
    """If this side is at fault. The other one then says which k it should have."""
    factor, other = batch.factors[side], batch.factors[1 - side]
    ks = np.where(other.usual_ks < 0, factor.usual_ks, other.usual_ks)[:, None]
    lines = _wanted_lines(inquiry, batch, factor)
    lines = np.where(lines < 0, _likely_lines(inquiry, batch, factor), lines)[..., None]
    like = np.where(factor.own_ks < 0, factor.own_ks.max(), factor.own_ks)
    wanted = factor.label(lines, batch.ks.own(side, ks, like))
    is_broken = strays | (factor.ks >= 0) & (factor.ks != ks)
    if strays.any():  # the usual line may be the wrong one
        is_broken |= (factor.lines >= 0) & (factor.lines != lines)
    is_broken &= (wanted != inquiry.labels.of[factor.values]) & (lines >= 0) & (ks >= 0)
    found = select(inquiry, batch, factor, is_broken, wanted)
    if found and batch.ks.steps == (1, 1):
        got, want = inquiry.labels.of[found.values[:1]], found.wanted[:1]
        if kind_of(got) == factor.kind and index_of(got, 1 - factor.k_axis) == index_of(
            want, 1 - factor.k_axis
        ):
            return found._replace(other_factor=(other.name, factor.k_axis))
    return found


def _wanted_lines(inquiry: Inquiry, batch: Multiplies, factor: FactorBatch) -> Array:
    """Those that the outputs call for. Negative where none says."""
    fed = inquiry.element_fed(_line_results(inquiry, batch, factor.side))
    return inquiry.wanted_index(factor.line_axis, fed, factor.usual_lines)


def _likely_lines(inquiry: Inquiry, batch: Multiplies, factor: FactorBatch) -> Array:
    """Where no output says: those of the accumulator, or else those that most values of each line have."""
    old = typical(inquiry.labels.indices(batch.addends, batch.kind, factor.side), 2 - factor.side)
    return np.where(old < 0, factor.usual_lines, old)
