"""Find the user's lines that compute an access's address.

Line information cannot do that alone: the optimiser drops the lines of code that it hoists, or gives it
those of its neighbours. So the candidates come from the source, as the functions and variables that the
access names, and the definitions of the address's registers only confirm or refute them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fragprobe.kernel.origins.dataflow import Dataflow
from fragprobe.kernel.origins.graph import Node, Transfer
from fragprobe.kernel.origins.keys import commonest_kind
from fragprobe.kernel.origins.source_text import SourceText
from fragprobe.kernel.origins.tensors import TracedCall
from fragprobe.ptx.errors import SourceLine, Stack
from fragprobe.ptx.types import Array

_THREAD_INDICES = {"threadIdx", "blockIdx"}
"""A line that is made of these, such as that of `lane`, usually serves every access."""


class AddressLine(NamedTuple):
    name: str
    """Of the function or the variable."""
    stack: Stack


class AddressLines:
    def __init__(self, call: TracedCall, transfers: Sequence[Transfer], labels: Array) -> None:
        self._call, self._labels = call, labels
        self._accesses = {_place(each): each for each in transfers}
        self._sources: dict[str, SourceText] = {}

    def of(self, access: Transfer) -> list[AddressLine]:
        """Lines that also serve the other accesses are left out, since those went right."""
        code, stack = access.execution.dataflow, self._call.paths.without_libraries(access.execution.stack)
        others = [each for each in self._accesses.values() if not self._is_alike(each, access)]
        own, shared = _slice(access), {line for each in others for line in _slice(each)}
        other_lines = {line for each in others for line in each.execution.stack if line not in stack}
        used_elsewhere = {
            (each.name, each.stack[0]) for line in other_lines for each in self._named_by(code, (line,))
        }
        seen = set(stack)

        found: list[AddressLine] = []
        users = [stack[depth:] for depth in range(len(stack))]
        for user in users:
            for candidate in self._named_by(code, user):
                line = candidate.stack[0]
                if user[0] in stack and not _THREAD_INDICES.intersection(
                    self._source(line.file).names(line.line)
                ):
                    is_used = line in own or line not in shared
                else:
                    is_used = line not in shared and (line in own or line not in code.lines)
                if is_used and line not in seen and (candidate.name, line) not in used_elsewhere:
                    seen.add(line)
                    found.append(candidate)
                    users.append(candidate.stack)
        return found

    def helpers_of(self, access: Node) -> list[AddressLine]:
        """The functions that an access's lines call for a value."""
        code, stack = access.execution.dataflow, self._call.paths.without_libraries(access.execution.stack)
        users = [stack[depth:] for depth in range(len(stack))]
        return [each for user in users for each in self._named_by(code, user) if each.stack[1:] == user]

    def _named_by(self, code: Dataflow, user: Stack) -> Iterator[AddressLine]:
        """What the innermost line of a stack names."""
        source, others = self._source(user[0].file), code.source.module.files.values()
        for name in source.names(user[0].line):
            if line := source.declaration(name, user[0].line):
                yield AddressLine(name, (SourceLine(user[0].file, line), *user[1:]))
                continue
            for file in dict.fromkeys((user[0].file, *others)):
                yield from (
                    AddressLine(name, (SourceLine(file, line), *user))
                    for line in self._source(file).returns(name)
                )

    def _source(self, file: str) -> SourceText:
        if file not in self._sources:
            self._sources[file] = SourceText.read(
                None if self._call.paths.is_library(file) else file, self._call.macros
            )
        return self._sources[file]

    def _is_alike(self, first: Transfer, second: Transfer) -> bool:
        """Whether it is one use of an address in the source, such as a copy that fills each stage."""
        (one, _), (other, _) = _place(first), _place(second)
        tensors = [commonest_kind(self._labels[each.span]) for each in (first, second)]
        return one == other or (
            one[0][0] == other[0][0] and one[1:] == other[1:] and tensors[0] == tensors[1]
        )


def _slice(access: Transfer) -> set[SourceLine]:
    """The lines of all instructions that the address depends on."""
    return access.execution.dataflow.lines_behind(access.address.words, access.execution.statement)


def _place(access: Transfer) -> tuple[tuple[Stack, bool, int], int]:
    """One use of an address in the source, and which of its unrolled copies this is."""
    return (access.execution.stack, access.is_store, access.address.operand), access.execution.statement.line
