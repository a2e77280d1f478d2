"""The table of known instructions. A form that is not listed is unsupported."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeVar

from fragprobe.sass.errors import EmulationError, Fault, Unsupported
from fragprobe.sass.listing import Instruction
from fragprobe.sass.machine import Machine
from fragprobe.sass.values import Array


@dataclass
class Jump:
    """These threads go on at `targets`, or end if there is none."""

    threads: Array
    targets: int | Array | None


@dataclass
class Wait:
    """The active threads wait for `lanes` of their warp, or else their block, to reach the same `point`."""

    point: str
    lanes: Callable[[], Array] | None = None
    failure: type[EmulationError] | None = Fault  # if they never do; None to go on without them


Handler = Callable[[Machine, Instruction], Jump | Wait | None]
H = TypeVar("H", bound=Handler)


class Form(NamedTuple):
    name: str
    shape: str
    run: Handler
    effect: bool


_FORMS: dict[str, list[Form]] = {}


def opcode(names: str, modifiers: str, shape: str, *, effect: bool = False) -> Callable[[H], H]:
    """Declare a form of the opcodes `names`.

    `modifiers` has a word for each position, with `|` between choices and a final `?` if it is optional.
    `shape` is a regular expression for `Instruction.shape`. An instruction has an `effect` if it does more
    than write its own thread's registers: then its guard has to be defined.
    """
    pattern = "".join(rf"(\.({word.rstrip('?')})){'?' * word.endswith('?')}" for word in modifiers.split())

    def declare(run: H) -> H:
        for name in names.split():
            _FORMS.setdefault(name, []).append(Form(name + pattern, shape, run, effect))
        return run

    return declare


@cache
def find(name: str, shape: str) -> Form:
    name = name.removeprefix("U")  # the same operation, on uniform registers
    base = name.partition(".")[0]
    if base not in _FORMS:
        raise Unsupported("tensor-core multiplies are not emulated" if "MMA" in base else "unknown opcode")
    forms = [form for form in _FORMS[base] if re.fullmatch(form.name, name)]
    for form in forms:
        if re.fullmatch(form.shape, shape):
            return form
    raise Unsupported("unknown operands" if forms else "unknown modifier")
