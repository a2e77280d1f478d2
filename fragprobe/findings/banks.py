"""Sum up the bank conflicts of each place."""

from collections.abc import Iterator, Sequence

from fragprobe.findings.bank_use import BankUse
from fragprobe.findings.faults import VERBS
from fragprobe.findings.names import shared_variable
from fragprobe.ir.codes import Code
from fragprobe.ir.rules import Touch
from fragprobe.machine.launch import Launch
from fragprobe.machine.observations import BankCount
from fragprobe.ptx.errors import Finding, Site, Stack

_TOUCHES = {Code.LOAD: Touch.LOAD, Code.STORE: Touch.STORE, Code.ATOMIC: Touch.ATOMIC}


def bank_use(count: BankCount) -> BankUse:
    place, ways, phases, _ = count
    return BankUse(place.stack, ways, ways * phases, phases)


def word_banks(counts: Sequence[BankCount], launch: Launch, max_ways: int) -> Iterator[Finding]:
    by_stack: dict[Stack, list[BankCount]] = {}
    for count in counts:
        by_stack.setdefault(count.place.stack, []).append(count)
    for stack, own in by_stack.items():
        worst = max(own, key=lambda each: each.ways)
        if (ways := worst.ways) > max_ways:
            touch, (variable, _) = (
                _TOUCHES[Code(worst.place.operation.code)],
                shared_variable(launch, worst.address),
            )
            message = f"A warp {VERBS[touch]} {variable} with a {ways}-way bank conflict, "
            message += f"and the limit is {max_ways}."
            yield Finding(
                "bank-conflict",
                message,
                (Site(touch.name.lower(), stack),),
                sum(each.phases for each in own if each.ways > max_ways),
            )
