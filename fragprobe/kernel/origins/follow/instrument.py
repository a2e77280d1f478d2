"""Put a LOG into each instruction that may handle tensor data. Index arithmetic never enters the log."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from itertools import groupby
from operator import attrgetter

from fragprobe.ir.arithmetic import Alu
from fragprobe.ir.codes import Code, Preset
from fragprobe.ir.flow import Flow
from fragprobe.ir.operation import LoweredFunction, Operation
from fragprobe.kernel.origins.dataflow import Dataflow
from fragprobe.kernel.origins.follow.rules import rule_of
from fragprobe.kernel.origins.follow.step import Instruction

_FIELDS = attrgetter(*(each.name for each in fields(Operation)))
"""It copies an operation several times as fast as `copy` does."""


def log_values(function: LoweredFunction) -> None:
    """Each such LOG has an `Instruction` as its detail. One without marks the end of a loop."""
    dataflow, data = Dataflow(function), _words_with_data(function.operations)
    loop_ends = set(_loop_ends(function.operations))
    # What each operation is replaced by. It comes last, as a copy.
    pieces = [[Operation(*_FIELDS(each))] for each in function.operations]
    for place in loop_ends:  # where the warps of a replay come together again
        pieces[place].insert(0, Operation(Code.LOG, (), (), function.operations[place].statement))
    start = 0
    for _, same in groupby(function.operations, lambda each: id(each.statement)):
        own = list(same)
        if any(map(_makes_values, own)) or any(word in data for each in own for word in each.results):
            _log_instruction(function, dataflow, range(start, start + len(own)), pieces, data)
        start += len(own)
    function.replace_operations(pieces)


def _makes_values(operation: Operation) -> bool:
    rule = rule_of(operation)
    return rule is not None and rule.makes_values


def _words_with_data(operations: Sequence[Operation]) -> set[int]:
    """Those that some rule may ever give tensor data."""
    waiting: list[int] = []
    made_from: dict[int, list[int]] = defaultdict(list)
    for operation in operations:
        if rule := rule_of(operation):
            waiting += operation.results if rule.makes_values else ()
            for word in operation.sources[rule.data]:
                made_from[word] += operation.results
    found = set(waiting)
    for word in waiting:
        new = set(made_from.pop(word, ())) - found
        waiting += new
        found |= new
    return found


def _loop_ends(operations: Sequence[Operation]) -> Iterator[int]:
    flow = Flow(operations)
    ranks = {start: rank for rank, start in enumerate(flow.order)}
    for start, rank in ranks.items():
        if any(ranks[each] <= rank for each in flow.successors[start]):
            yield flow.blocks[start][-1]


def _log_instruction(
    function: LoweredFunction,
    dataflow: Dataflow,
    places: range,
    pieces: list[list[Operation]],
    data: set[int],
) -> None:
    """The LOG goes before the last operation that does more than move. The lanes have met by then, and
    the instruction has not yet released another warp.
    """
    own = [dataflow.operations[place] for place in places]
    guard, is_negated = next(
        ((each.guard, each.is_negated) for each in own if each.guard in dataflow.registers), (0, False)
    )
    followed: list[Operation] = []
    needed: dict[int, None] = {}
    last = places.start
    for place, operation in zip(places, own, strict=True):
        rule = rule_of(operation)
        if not (rule and (rule.makes_values or not data.isdisjoint(operation.sources[rule.data]))):
            continue
        if operation.code == Code.COLLECTIVE:
            operation = _with_source_lanes(function, operation, pieces[place])
        followed.append(operation)
        needed |= dict.fromkeys(rule.steering(operation))
        if rule.makes_values and operation.guard != guard:
            needed[operation.guard] = None
        last = last if operation.code == Alu.MOVE else place

    logged = [word for word in needed if word not in dataflow.constants]
    overwritten = {
        word for each in own[: last - places.start] for word in each.results if word in dataflow.registers
    }
    log = Operation(Code.LOG, (), (), own[0].statement, guard, is_negated)
    for word in logged:
        if word in overwritten:
            saved = replace(log, code=Alu.MOVE, results=function.new_words(1), sources=(word,))
            pieces[places.start].insert(0, saved)
            (word,) = saved.results
        log.sources += (word,)
    log.detail = Instruction(dataflow, places, guard, followed, logged)
    if pieces[last][-1].code in (Code.MULTIPLY, Code.WARPGROUP_MULTIPLY):  # which gather the lanes themselves
        pieces[last].insert(-1, Operation(Code.TOGETHER, (), (), log.statement, guard, is_negated))
    pieces[last].insert(-1, log)


def _with_source_lanes(function: LoweredFunction, shuffle: Operation, piece: list[Operation]) -> Operation:
    """The same shuffle of the lanes' own numbers tells which lane each one reads."""
    mask, value, *steering = shuffle.sources
    sources = (mask, function.preset(Preset.LANE), *steering)
    piece.insert(-1, of_lanes := replace(shuffle, results=function.new_words(2), sources=sources))
    return replace(shuffle, results=shuffle.results[:1], sources=(mask, value, of_lanes.results[0]))
