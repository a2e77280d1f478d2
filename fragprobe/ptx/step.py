"""A decoded instruction, ready to run on a group of threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from fragprobe.ptx.parse.body import Statement
from fragprobe.ptx.types import Array, Mask

if TYPE_CHECKING:
    from fragprobe.catalog.fragment import Fragment
    from fragprobe.ptx.errors import Site
    from fragprobe.ptx.ops.matrix.index_map import IndexMap
    from fragprobe.ptx.threads import Group

Reader = Callable[["Group"], Array]
"""Gives an operand: one value for each thread of the group, or a single one that they all share."""
Writer = Callable[["Group", Array], None]
Run = Callable[["Group"], "Sequence[Group] | None"]
"""Executes an instruction. One that jumps returns the groups that go on, each at its next step."""


class Wait:
    """Makes threads stay at an instruction until something has happened. They are asked again each round."""

    kind = "deadlock"
    """The finding, if it never does."""
    may_give_up = False
    """Whether the instruction may also run without it, as mbarrier.try_wait does."""
    is_for_whole_block = False
    """Whether it is a barrier that waits for every living thread of the block."""

    def ready(self, group: Group) -> Mask | bool:
        """Which of the threads can execute the instruction now."""
        raise NotImplementedError

    def explain(self, group: Group) -> str:
        """What the first thread of the group waits for, in words that follow "It waits for"."""
        raise NotImplementedError

    def suspects(self, group: Group) -> tuple[Site, ...]:
        """The instructions that are likely to blame, if the wait never ends."""
        return ()

    def missing(self, group: Group) -> Mask:
        """For a barrier of the whole block, the threads of the batch that it still waits for."""
        raise NotImplementedError


class FragmentUse(NamedTuple):
    kind: str
    """source or destination for registers. With memory, the slots are what the instruction accesses."""
    fragment: Fragment
    index_map: IndexMap
    registers: Sequence[int | None] = ()
    """Their numbers. None stands for a literal, or a result that is thrown away."""


@dataclass(eq=False, slots=True)
class Step:
    statement: Statement
    run: Run
    guard: Reader | None = None
    wait: Wait | None = None
    reads: list[int] = field(default_factory=list)
    writes: list[int] = field(default_factory=list)
    """The numbers of the registers, in the order in which the handler asked for them."""
    fragments: list[FragmentUse] = field(default_factory=list)
    """For a matrix instruction, how its operands hold their matrices."""
    successors: Sequence[int] | None = None
    """For an instruction that jumps, the steps of this function that can come next."""
    is_visible: bool = False
    """Whether it writes memory or calls a function."""
    dead: Sequence[int] = ()
    """The registers that are not needed again once it has run."""
    is_plain: bool = False
    """Whether it always runs for the whole group, and no other path joins at the step after it."""
