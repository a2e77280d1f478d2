"""Step 3 of resolving a name: fill in what the user left out, of the fragment and of the architecture."""

from collections.abc import Callable, Sequence

from fragprobe.arch import Arch
from fragprobe.catalog import complex_fragments
from fragprobe.catalog.fragment import Fragment, Subject
from fragprobe.catalog.names.parse import ParsedQuery

Match = tuple[Fragment, Arch | None]
"""A fragment, and the target to compile it for. That is None if the user named no architecture."""

# Strongest first. Each narrows the choice if any fragment satisfies it.
_PREFERENCES: tuple[Callable[[Fragment], bool], ...] = (
    lambda fragment: not fragment.family.endswith(".sp"),
    lambda fragment: fragment.operand in ("c", "d"),
    lambda fragment: fragment.dtype in ("f32", "b32"),
    lambda fragment: fragment.dtype in ("f16", "b16"),
    lambda fragment: fragment.major != "col" or fragment.bits < 8,  # narrower types have only one major
    lambda fragment: not any(fragment.selector),
    lambda fragment: not fragment.is_ue8m0_4x,  # ue8m0 alone means 2X, and 4X alone means ue4m3
)

# These pairs of types share every layout, so the second stands for both.
_SAME_LAYOUT_AS = {"e5m2": "e4m3", "e2m3": "e3m2"}


def choose_one(parsed: ParsedQuery, matches: Sequence[Match], attached: Callable[[], Arch | None]) -> Subject:
    """The one match that the defaults prefer. With no architecture named, the GPU's is used if it can be."""
    fragment = _only_choice([fragment for fragment, _ in matches], parsed.every_operand)
    arch = next(arch for other, arch in matches if other is fragment)
    if arch is None and (gpu := attached()):
        chip = Arch(gpu.number, gpu.suffix, chip=gpu.chip or str(gpu))
        arch = parsed.targets(fragment).fit(chip)
    return _subject(parsed, fragment, arch)


def keep_all(parsed: ParsedQuery, matches: Sequence[Match]) -> list[Subject]:
    """Every match. Only the architecture has a default here."""
    return [_subject(parsed, fragment, arch) for fragment, arch in matches]


def preferred(fragments: Sequence[Fragment]) -> list[Fragment]:
    """What the defaults leave. More than one is a real ambiguity."""
    for preference in _PREFERENCES:
        fragments = [fragment for fragment in fragments if preference(fragment)] or fragments

    groups: dict[tuple[object, ...], list[Fragment]] = {}
    for fragment in fragments:
        groups.setdefault(_group_key(fragment, fragment.dtype), []).append(fragment)

    kept = []
    for group in groups.values():
        stand_in = _SAME_LAYOUT_AS.get(group[0].dtype)
        if stand_in is None or _group_key(group[0], stand_in) not in groups:
            kept += _plainest(group)
    return kept


def preference_order(fragment: Fragment) -> tuple[int, ...]:
    """A sort key. Of any fragments, it puts first the one that `preferred` leaves, if that leaves one."""
    unmet = (not preference(fragment) for preference in _PREFERENCES)
    return (*unmet, fragment.dtype in _SAME_LAYOUT_AS, len(fragment.variant))


def _only_choice(fragments: list[Fragment], every_operand: bool) -> Fragment:
    if len(fragments) > 1:
        fragments = preferred(fragments)
    if every_operand:  # any member of the product will do, and `siblings` finds the rest
        fragments = [fragment for fragment in fragments if fragment.operand != "b"] or fragments
    if len(fragments) > 1:
        from fragprobe.catalog.names.refusals.ambiguous import ambiguous

        raise ambiguous(fragments)
    return fragments[0]


def _group_key(fragment: Fragment, dtype: str) -> tuple[object, ...]:
    return fragment.family, fragment.shape, fragment.operand, dtype


def _plainest(group: Sequence[Fragment]) -> list[Fragment]:
    """Drop a variant that only adds words to another, as x4.trans does to x4."""
    return [
        fragment
        for fragment in group
        if not any(set(other.variant) < set(fragment.variant) for other in group)
    ]


def _subject(parsed: ParsedQuery, fragment: Fragment, arch: Arch | None) -> Subject:
    arch = arch or parsed.targets(fragment).default()
    return Subject(complex_fragments.fragment(fragment, parsed.complex_order), arch)
