"""A product sums each k once."""

from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np

from fragprobe.kernel.origins import wording
from fragprobe.kernel.origins.blame.gaps import blame_gap
from fragprobe.kernel.origins.blame.misplaced import Misplaced
from fragprobe.kernel.origins.blame.search import blame
from fragprobe.kernel.origins.graph import UNWRITTEN, Combination
from fragprobe.kernel.origins.inquiry import Cause, Inquiry
from fragprobe.kernel.origins.keys import index_of, kind_of, oriented_label
from fragprobe.kernel.origins.summands import Summand, terms_of
from fragprobe.ptx.errors import Site
from fragprobe.ptx.types import Array


def check_sums(inquiry: Inquiry, element: int) -> Iterator[Cause]:
    """Of one output element, and then of the products that it is made from."""
    values = [inquiry.memory.last_value(inquiry.output.tensor, element)]
    labels = inquiry.labels.of
    is_product = inquiry.output_axes and inquiry.labels.kinds[inquiry.stored_kind].contraction
    if is_product and values[0] != UNWRITTEN and kind_of(labels[values[0]]) != inquiry.stored_kind:
        yield _blame_constant(inquiry, element)
    for value in values:
        is_element = min(index_of(labels[value], 0), index_of(labels[value], 1)) >= 0
        if is_element and (terms := terms_of(inquiry, value)):
            yield from _check_terms(inquiry, value, terms)
            values += terms[0].factors


def _check_terms(inquiry: Inquiry, value: int, terms: list[Summand]) -> Iterator[Cause]:
    label = inquiry.labels.of[[value]]
    kind = inquiry.labels.kinds[int(kind_of(label)[0])]
    assert kind.contraction
    pair, counts = kind.contraction.ks, Counter(term.k for term in terms)
    length = min(pair.periods)
    start = min(counts) - min(counts) % length
    if not pair.fits or max(counts) >= start + length:  # k is not simply one axis
        return
    missing = np.setdiff1d(np.arange(start, start + length), list(counts))
    suspects = [term for term in terms if counts[term.k] > max(pair.steps)]
    alike = Counter((term.k, *(_part(inquiry, each) for each in term.factors)) for term in suspects)
    repeated = np.array(sorted({key[0] for key, count in alike.items() if count > max(pair.steps)}), np.int64)
    if not len(repeated) and (not len(missing) or (kind.depth > 1 and _may_be_masked(counts, missing))):
        return

    problems = [f"sums k = {wording.spans(repeated - start)} more than once"] if len(repeated) else []
    problems += [f"leaves out k = {wording.spans(missing - start)}"] if len(missing) else []
    first = inquiry.graph.node_of(terms[0].result)
    headline = f"the multiply at {inquiry.line(first)} {', and '.join(problems)}"
    example = f"For instance in {inquiry.spell(label)}."
    if len(missing) and len(repeated):
        yield _blame_repeats(inquiry, headline, terms, missing)
    elif len(repeated):
        sites = [inquiry.graph.node_of(term.result).site for term in terms if term.k in repeated]
        yield inquiry.cause([headline, example], sites)
    else:
        yield blame_gap(inquiry, [headline, example], label, terms, missing)


def _part(inquiry: Inquiry, factor: int) -> int:
    """How often an element met itself, which tells the residual of a split from its high part."""
    labels = inquiry.labels
    return sum(
        sum(labels.of[each[value - node.start]] == labels.of[value] for each in node.operands) > 1
        for node, value in labels.path(factor)
        if isinstance(node, Combination)
    )


def _may_be_masked(summed: Collection[int], missing: Array) -> bool:
    """A causal mask or a sliding window leaves one run of keys."""
    return not ((missing > min(summed)) & (missing < max(summed))).any()


def _blame_repeats(inquiry: Inquiry, headline: str, terms: list[Summand], missing: Array) -> Cause:
    """Both factors have the same wrong k. Each repeat should have been one of those that are missing."""
    labels, seen, repeats = inquiry.labels, set(), []
    for term in terms:
        repeats += [term] if term.k in seen else []
        seen.add(term.k)
    repeats = repeats[: len(missing)]
    contraction = labels.kinds[int(kind_of(labels.of[terms[0].result]))].contraction
    assert contraction
    causes = []
    for side, (kind, axis) in enumerate(zip(contraction.kinds, contraction.k_axes, strict=True)):
        values = np.array([term.factors[side] for term in repeats])
        ks = contraction.ks.own(side, missing[: len(values)], labels.indices(values, kind, axis))
        wanted = oriented_label(kind, axis, ks, labels.indices(values, kind, 1 - axis))
        causes.append(
            blame(inquiry, Misplaced(headline, values, wanted, np.array([t.result for t in repeats])))
        )
    sites = [site for each in causes for site in each.finding.sites]
    return inquiry.cause([causes[0].finding.message], sites, causes[0].is_wrong_index)


def _blame_constant(inquiry: Inquiry, element: int) -> Cause:
    """Other outputs are products, and this one is not."""
    tensor = inquiry.output.tensor
    is_chosen = np.arange(tensor.size) == element
    multiplies = [
        node.site for batch in inquiry.multiplies if batch.kind == inquiry.stored_kind for node in batch.nodes
    ]
    stores = [Site("store", stack) for stack in inquiry.writers.stacks(tensor, is_chosen)]
    example = (
        f"{wording.tensor_region(tensor, is_chosen)} is stored from a register that no multiply has added to."
    )
    return inquiry.cause(
        ["some products are never computed", example], [*multiplies, *stores], is_wrong_index=False
    )
