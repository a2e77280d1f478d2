"""C expressions as a claim: --row and --col, or --index and --ld."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fragprobe.catalog.fragment import Subject
from fragprobe.check.claims.code import CodeClaim
from fragprobe.check.comparison import BlockOutcome, Comparison, Notation, closest, explained
from fragprobe.check.request import Request
from fragprobe.errors import BadInput, FragprobeError
from fragprobe.expr.index_code import IndexCode
from fragprobe.expr.names import read_names
from fragprobe.expr.threads import LANEID_ENDS_AT_31, WARP_SIZE, Block, Threads, parse_block
from fragprobe.probe.answer import Answer

if TYPE_CHECKING:
    from fragprobe.header.build import CompiledJobs

_ONLY_FIRST_WARP = (
    "It is wrong from the second warp on: threadIdx.x and tid go past 31 there. "
    "Use threadIdx.x % 32 and no offset for the warp, or give --block 32 if there is only one."
)
_NO_BLOCK_SHAPE = "threadIdx.y and threadIdx.z were 0. Give the block's shape, such as --block 32x4."


class ExpressionClaim(CodeClaim):
    def __init__(self, request: Request) -> None:
        super().__init__(request, read_names(request.bind))
        self._block = None if request.block is None else parse_block(request.block)

    def _steps(self, subject: Subject, answer: Answer) -> int:
        return self._in_own_unit(subject, answer).slots

    def _compare(self, subject: Subject, answer: Answer, unit: str, compiled: CompiledJobs) -> Comparison:
        code, lanes = self._code(subject, answer, compiled), answer.layout.lanes
        threads = Threads(self._block or Block(lanes), lanes)
        if threads.block.threads % lanes:
            raise BadInput(
                f"{subject.fragment.name} takes {lanes} threads, "
                f"and the {threads.block.threads} of the block {threads.block} are no multiple of that."
            )
        run = _ClaimRun(self.request, code, subject, answer, unit)
        self._note_names(code, self._meanings(threads))
        comparison = run.in_every_group(threads) if self._block else run.alone(threads)
        notation = Notation(self._name_of("lane"), self._name_of("slot"), ld=self.request.ld)
        if not self._block and any(self.names_used.get(f"threadIdx.{z}") == f"threadIdx.{z}" for z in "yz"):
            comparison = comparison.with_warnings(_NO_BLOCK_SHAPE)
        if not comparison.ok and lanes > WARP_SIZE and "laneid" in self.names_used.values():
            comparison = comparison.with_warnings(LANEID_ENDS_AT_31)
        return explained(comparison, answer, notation).with_warnings(*code.warnings)

    def _meanings(self, threads: Threads) -> dict[str, str]:
        """Each of our names with its variable, or with lane where the two are equal in all these threads."""
        equal_to_lane = ["laneid"] if threads.lanes <= WARP_SIZE else []
        if threads.block == Block(threads.lanes):
            equal_to_lane += ["tid", "threadIdx.x"]
        return {name: "lane" if variable in equal_to_lane else variable for name, variable in self._names.own}

    def _name_of(self, variable: str) -> str:
        """What the user calls it."""
        return next((name for name, meaning in self.names_used.items() if meaning == variable), variable)


class _ClaimRun:
    """The code against one answer. A group is the warp or warpgroup that holds one fragment."""

    def __init__(
        self, request: Request, code: IndexCode, subject: Subject, answer: Answer, unit: str
    ) -> None:
        self._request, self._code, self._subject, self._answer, self._unit = (
            request,
            code,
            subject,
            answer,
            unit,
        )

    def in_every_group(self, threads: Threads) -> Comparison:
        groups = [self._in_group(threads, group) for group in range(threads.block.threads // threads.lanes)]
        wrong = [group for group, comparison in enumerate(groups) if not comparison.ok]
        return groups[wrong[0] if wrong else 0]._replace(
            wrong=sum(comparison.wrong for comparison in groups),
            total=sum(comparison.total for comparison in groups),
            block=BlockOutcome(threads, wrong),
        )

    def alone(self, threads: Threads) -> Comparison:
        """With no block given, it is judged in one group, and warned if a second warp would be wrong."""
        comparison = self._in_group(threads)
        if comparison.ok and threads.lanes == WARP_SIZE and not self._is_right_in_second_warp():
            return comparison.with_warnings(_ONLY_FIRST_WARP)
        return comparison

    def _is_right_in_second_warp(self) -> bool:
        try:
            return self._in_group(Threads(Block(2 * WARP_SIZE)), group=1).ok
        except FragprobeError:
            return False

    def _in_group(self, threads: Threads, group: int = 0) -> Comparison:
        ld = self._request.ld

        def element(lane: int, slot: int) -> Sequence[int]:
            numbers = self._code.values(threads, group * threads.lanes + lane, slot)
            return divmod(numbers[0], ld) if ld else numbers

        return closest(self._subject, self._answer, element, self._unit, self._request.transposed)
