"""From a misplaced product back to the factor that had the wrong rows or columns."""

import numpy as np

from fragprobe.kernel.origins.blame.misplaced import Misplaced
from fragprobe.kernel.origins.graph import CONSTANT, Node, Product
from fragprobe.kernel.origins.inquiry import Inquiry
from fragprobe.kernel.origins.keys import index_of, kind_of
from fragprobe.kernel.origins.multiplies import FactorBatch, Multiplies
from fragprobe.ptx.types import Array


def wrong_factor(inquiry: Inquiry, multiply: Node, factor: FactorBatch) -> str:
    return f"the multiply at {inquiry.line(multiply)} gets the wrong elements of {factor.name}"


def trace_to_factor(inquiry: Inquiry, misplaced: Misplaced, kind: int) -> Misplaced | None:
    """A product may be misplaced because one of its factors had the wrong rows throughout.

    That is so if nothing computes the wanted product, or if the wanted rows are the more orderly ones.
    """
    got = inquiry.labels.of[misplaced.values]
    batches = [each for each in inquiry.multiplies if each.kind == kind]
    products = np.concatenate([inquiry.labels.of[each.results].ravel() for each in batches])
    is_never_computed = ~np.isin(misplaced.wanted, products, kind="sort")
    suspects = []
    for side in (0, 1):
        have, want = index_of(got, side), index_of(misplaced.wanted, side)
        differs = (kind_of(got) == kind) & (have != want) & (have >= 0) & (want >= 0)
        computed = np.concatenate([each.factors[side].usual_lines.ravel() for each in batches])
        # Other threads may have the wanted row or column, but never together with its partner.
        has_partner = index_of(got, 1 - side) == index_of(misplaced.wanted, 1 - side)
        if (is_absent := differs & (~np.isin(want, computed) | is_never_computed & has_partner)).any():
            differs = is_absent
        elif not (differs.any() and _is_more_orderly(batches[0], side, have[differs], want[differs])):
            continue
        suspects.append((side, int(differs.argmax()), have[differs], want[differs]))
    if len(suspects) != 1:  # one fault cannot mislead both factors
        return None
    ((side, place, have, want),) = suspects
    if index_of(got[place], 1 - side) != index_of(misplaced.wanted[place], 1 - side):
        return None  # one factor cannot explain a wrong row together with a wrong column
    node, value = _first_multiply(inquiry, int(misplaced.values[place]))
    if node is None:
        return None
    batch = next(each for each in batches if node in each.nodes)
    if np.array_equal(np.unique(have), np.unique(want)) and (_replaced(have, have, want) == want).all():
        return _reordered(inquiry, batch, side, _replaced(batch.factors[side].usual_lines, have, want))
    team, *lines = np.argwhere(batch.results == value)[0]
    factor, line = batch.factors[side], lines[side]
    has_k = factor.own_ks[team, line] >= 0
    if not has_k.any():
        return None
    wanted = factor.label(index_of(misplaced.wanted, side)[place], factor.own_ks[team, line][has_k])
    users = np.full(len(wanted), value)
    return Misplaced(wrong_factor(inquiry, node, factor), factor.values[team, line][has_k], wanted, users)


def _reordered(inquiry: Inquiry, batch: Multiplies, side: int, lines: Array) -> Misplaced | None:
    """All values of a factor whose lines have only changed places."""
    factor, lines = batch.factors[side], lines[..., None]
    is_moved = (factor.lines != lines) & (factor.lines >= 0) & (factor.own_ks >= 0)
    if not is_moved.any():
        return None
    users = np.broadcast_to(
        (batch.results[:, 0] if side else batch.results[..., 0])[..., None], is_moved.shape
    )
    headline = wrong_factor(inquiry, inquiry.graph.node_of(int(users[is_moved][0])), factor)
    return Misplaced(headline, factor.values, factor.label(lines, factor.own_ks), users).only(is_moved)


def _is_more_orderly(batch: Multiplies, side: int, have: Array, want: Array) -> bool:
    lines = batch.factors[side].usual_lines
    replaced = _replaced(lines, have, want)
    loses_lines = len(np.unique(replaced)) < len(np.unique(lines))  # so they were not merely out of order
    return not loses_lines and batch.orderliness(replaced) > batch.orderliness(lines)


def _replaced(lines: Array, have: Array, want: Array) -> Array:
    replacement = np.arange(max(lines.max(), have.max()) + 1)
    replacement[have] = want
    return np.where(lines < 0, lines, replacement[lines])


def _first_multiply(inquiry: Inquiry, value: int) -> tuple[Product | None, int]:
    """Of those that add up to a value."""
    labels = inquiry.labels
    found: tuple[Product | None, int] = None, value
    while value > CONSTANT and labels.of[value] == labels.of[found[1]]:
        *_, (node, value) = labels.path(value)
        if not isinstance(node, Product):
            break
        found = node, value
        value = CONSTANT if node.addend is None else int(node.addend.flat[value - node.start])
    return found
