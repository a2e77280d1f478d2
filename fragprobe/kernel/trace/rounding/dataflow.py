"""Where values go in a call's kernels, whatever the branches and the order of instructions."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fragprobe.layout.element_types import FLOATS
from fragprobe.ptx.parse.body import Statement
from fragprobe.ptx.parse.module import Function
from fragprobe.ptx.parse.operands import Address, Name, Operand, Pair, Vector

Holder = Hashable
"""A register, or a part of memory."""
Kernel = Sequence[Function]
"""With every function that it might call."""

_SHARED = "shared"
"""Tensor memory counts as shared."""
_SPACES = ("global", "shared", "local", "param")
_NO_VALUE = ("setp", "testp", "call", "bra")
_STORES = ("st", "stmatrix", "red")


@dataclass(eq=False)
class Instruction:
    statement: Statement
    words: list[str]
    """Of its opcode."""
    sources: list[Holder] = field(default_factory=list)
    """Without addresses, and without the factors of a tensor-core multiply."""
    results: list[Holder] = field(default_factory=list)
    factors: list[Holder] = field(default_factory=list)
    loads: list[Holder] = field(default_factory=list)
    stores: list[Holder] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.words[0]

    @cached_property
    def floats(self) -> list[str]:
        """The float types in its opcode. That of the result comes first."""
        types = (word.removesuffix("x2").removesuffix("x4") for word in self.words)
        return [each for each in types if each in FLOATS]

    @property
    def is_multiply(self) -> bool:
        """On the tensor cores."""
        return "mma" in self.words[:2] or "mma_async" in self.words[:2]


class Dataflow:
    def __init__(self, launches: Sequence[Kernel]) -> None:
        self.instructions: list[Instruction] = []
        self._readers: dict[Holder, list[Instruction]] = defaultdict(list)
        self._setters: dict[Holder, list[Instruction]] = defaultdict(list)
        first = {kernel[0]: number for number, kernel in reversed(list(enumerate(launches)))}
        last = {kernel[0]: number for number, kernel in enumerate(launches)}
        for entry, number in first.items():
            self._add_kernel(launches[number], [other for other in first if first[other] < last[entry]])

    def after(self, starts: Iterable[Instruction], through_memory: bool) -> set[Instruction]:
        """The instructions that use what these compute, directly or not."""
        found: set[Instruction] = set()
        seen: set[Holder] = set()
        pending = list(starts)
        while pending:
            instruction = pending.pop()
            for holder in instruction.results + (instruction.stores if through_memory else []):
                if holder not in seen:
                    seen.add(holder)
                    pending += self._readers[holder]
                    found.update(self._readers[holder])
        return found

    def only_setter(self, register: Holder) -> Instruction | None:
        """None if several instructions may have set it."""
        setters = self._setters.get(register, [])
        return setters[0] if len(setters) == 1 else None

    def value_in(self, register: Holder) -> Holder:
        """The same for all readers of one value, whether or not they are in the basic block that sets it."""
        setter = self.only_setter(register)
        return (register, setter) if setter and (register, setter) in setter.results else register

    def feeds_factor(self, starts: Sequence[Instruction]) -> bool:
        """Whether what these compute gets into a factor of a tensor-core multiply."""
        reached = [*starts, *self.after(starts, through_memory=True)]
        holders = {holder for each in reached for holder in each.results + each.stores}
        return any(holders.intersection(each.factors) for each in self.instructions)

    def returns_through_memory(self, instructions: Sequence[Instruction]) -> bool:
        """Whether they read their own results back from shared memory, or from the stack as with -G."""
        stores = [each for each in self.after(instructions, through_memory=False) if _SHARED in each.stores]
        return not self.after(stores, through_memory=True).isdisjoint(instructions)

    def longest_chain(self, links: Sequence[Instruction], limit: int) -> tuple[int, Instruction]:
        """How many of these one value passes in registers, and the last of them. A loop reaches `limit`."""
        is_link = set(links)
        depths = dict.fromkeys(links, 1)
        pending, deepest = deque(links), links[0]
        while pending and depths[deepest] < limit:
            instruction = pending.popleft()
            for reader in (each for holder in instruction.results for each in self._readers[holder]):
                depth = depths[instruction] + (reader in is_link)
                if depth > depths.get(reader, 0):
                    depths[reader] = depth
                    pending.append(reader)
                    deepest = reader if depth > depths[deepest] else deepest
        return depths[deepest], deepest

    def _add_kernel(self, kernel: Kernel, earlier: Sequence[Function]) -> None:
        """`earlier` are the kernels that ran before some launch of this one."""
        entry = kernel[0]
        own = [each for function in kernel for each in _read_function(entry, function)]
        for instruction in own:
            for holder in instruction.sources:
                self._readers[holder].append(instruction)
            for holder in instruction.results:
                self._setters[holder].append(instruction)
        pointers = self._pointers(entry, own)
        for instruction in own:
            for places, is_store in ((instruction.loads, False), (instruction.stores, True)):
                # Global memory has a part for each pointer that the kernel is given, and one for the rest.
                addresses = [each for each in places if each != _SHARED]
                places[:] = [_SHARED] if _SHARED in places else []
                places += [(entry, root) for each in addresses for root in pointers.get(each, [None])]
                if addresses:
                    places += [entry] if is_store else earlier
            for holder in instruction.loads:
                self._readers[holder].append(instruction)
        self.instructions += own

    def _pointers(self, entry: Function, instructions: Sequence[Instruction]) -> dict[Holder, list[Name]]:
        """For each register, the kernel's 64-bit parameters from which it is computed."""
        names = {each.name for each in entry.parameters}
        found: dict[Holder, list[Name]] = defaultdict(list)
        for instruction in instructions:
            if instruction.name == "ld" and instruction.words[-1] in ("u64", "b64"):
                address = instruction.statement.operands[1]
                if (
                    isinstance(address, Address)
                    and isinstance(address.base, Name)
                    and address.base.text in names
                ):
                    for user in (instruction, *self.after([instruction], through_memory=False)):
                        for register in user.results:
                            found[register].append(address.base)
        return found


def _read_function(entry: Function, function: Function) -> list[Instruction]:
    """A register that is set twice within a basic block holds two values, which are kept apart."""
    statements = function.body.statements
    scopes = {scope for each in {statement.scope for statement in statements} for scope in each.outwards()}
    labelled = {index for scope in scopes for index in scope.labels.values()}
    instructions = [_read(entry, function, each) for each in statements]
    setters: dict[Holder, Instruction] = {}
    for index, instruction in enumerate(instructions):
        if index in labelled or (index and instructions[index - 1].name in ("bra", "brx", "call")):
            setters.clear()
        for holders in (instruction.sources, instruction.factors, instruction.loads, instruction.stores):
            holders[:] = [(each, setters[each]) if each in setters else each for each in holders]
        # A guarded instruction may leave the old value, and so may a store to the stack.
        keeps_old = instruction.statement.guard or instruction.name in _STORES
        for register in dict.fromkeys(instruction.results):
            earlier = setters.pop(register, None)
            if not keeps_old:
                if earlier:
                    earlier.results.remove(register)
                setters[register] = instruction
                instruction.results.append((register, instruction))
    return instructions


def _read(entry: Function, function: Function, statement: Statement) -> Instruction:
    """Global memory is still named by the register that holds the address."""
    instruction = Instruction(statement, statement.opcode.split("."))
    words, name, operands = instruction.words, instruction.name, statement.operands

    def registers(chosen: Iterable[Operand]) -> list[Holder]:
        scopes = statement.scope.outwards()
        return [
            (entry, next((scope for scope in scopes if scope.register_type(text)), function), text)
            for text in _names(chosen)
        ]

    def memory(space: str, address: Address) -> list[Holder]:
        shared: list[Holder] = [] if space == "global" else [_SHARED]  # which a generic address may mean
        return shared if space == "shared" else shared + registers([address.base])

    addresses = [each for each in operands if isinstance(each, Address)]
    spaces = [space for word in words if (space := word.partition("::")[0]) in _SPACES]
    is_store = name in _STORES or words[1:2] in (["st"], ["store"])
    instruction.sources = registers(operands[1:])
    instruction.results = [] if is_store or name in _NO_VALUE else registers(operands[:1])
    if instruction.is_multiply:
        instruction.sources = registers(operands[:1] if name == "wgmma" else operands[3:4])
        instruction.factors = registers(operands[1:3]) + ([_SHARED] if name in ("wgmma", "tcgen05") else [])
    elif name == "cp" and len(spaces) == 2 <= len(addresses):
        instruction.stores, instruction.loads = map(memory, spaces, addresses)
    elif name == "tcgen05":  # what it loads is a multiply's result
        instruction.stores = [_SHARED] if is_store else []
    elif spaces in (["local"], ["param"]) and addresses:
        # A thread's stack and its calls' arguments act as one register.
        if not set(_names([addresses[0].base])) & {each.name for each in entry.parameters}:
            (instruction.results if is_store else instruction.sources).append((entry, spaces[0]))
    elif addresses:
        places = memory(spaces[0] if spaces else "", addresses[0])
        instruction.stores = [*places] if is_store or name == "atom" else []
        instruction.loads = [] if is_store else places
        if name == "atom":  # it returns what was in memory, and not its operand
            instruction.results = []
    return instruction


def _names(operands: Iterable[Operand]) -> Iterator[str]:
    """Without those in addresses."""
    for operand in operands:
        if isinstance(operand, Name):
            yield operand.text
        elif isinstance(operand, Vector):
            yield from _names(operand.items)
        elif isinstance(operand, Pair):  # the second is a predicate
            yield from _names([operand.first])
