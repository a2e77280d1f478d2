"""What the core asks Python, once for each key. An answer may raise `Broken` or `CannotRun`."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from fragprobe.ir import trials
from fragprobe.ir.rules import Basic
from fragprobe.machine.c import Address, Words, record
from fragprobe.machine.core.barriers import FIRST_IS_BEHIND, SECOND_IS_BEHIND
from fragprobe.machine.observations import Broken
from fragprobe.machine.records.program import Callee, Detour, LocalStore, Trial
from fragprobe.machine.records.reports import Topic
from fragprobe.machine.scene import Scene
from fragprobe.ptx.errors import NotImplementedPtx

Answerer = Callable[[Scene, Sequence[int]], Address]
ANSWERERS: dict[int, Answerer] = {}


def answers(topic: Topic) -> Callable[[Answerer], Answerer]:
    return lambda function: ANSWERERS.setdefault(topic, function)


@answers(Topic.CALLEE)
def find_callee(scene: Scene, key: Sequence[int]) -> Address:
    site, address, program = key[0], key[2] << 32 | key[1], scene.encoded.program
    function = program.target.linker.function_at(address)
    if isinstance(function, str):
        raise NotImplementedPtx(f"fragprobe does not implement a call of {function} through a pointer.")
    if function is None or function.is_kernel:
        raise Broken(Basic.NO_FUNCTION, address)
    if function not in program.routines:
        raise NotImplementedPtx(
            f"fragprobe does not implement a call through a pointer to {function.name}, "
            "which is in another file."
        )
    if any(each.space != "param" for each in function.results + function.parameters):
        raise NotImplementedPtx(f"fragprobe does not implement .reg parameters, which {function.name} has.")
    results = scene.operation.number
    passed, taken = (
        (scene.operation.mode, results),
        (len(function.parameters), len(function.results)),
    )
    if passed != taken:
        raise Broken(Basic.WRONG_SIGNATURE, function.name, *passed, *taken)
    routine = program.routines[function]
    return record(
        Callee, routine=scene.encoded.routines[routine], sites=scene.encoded.site_offset(site, routine)
    )


@answers(Topic.DETOUR)
def find_detour(scene: Scene, key: Sequence[int]) -> Address:
    """Null if the guard decides more than what is computed."""
    program = scene.encoded.program
    branch = scene.encoded.position(key[0])
    detour, start = program.harmless_detour(branch), program.routine_at(branch).start
    if detour is None:
        return Address(None)

    def encode(trial: trials.Trial) -> Trial:
        places = [program.operations.index(each, start) for each in trial.operations]
        return record(
            Trial,
            length=len(places),
            places=_words(places),
            input_count=len(trial.inputs),
            inputs=_words(trial.inputs),
            output_count=len(trial.outputs),
            outputs=_words(trial.outputs),
            changed_count=len(trial.changed),
            changed=_words(trial.changed),
        )

    stores = None
    for store, address in detour.stores.items():
        place = program.operations.index(store, start)
        stores = record(LocalStore, place=place, address_trial=encode(address), following=stores)
    return record(
        Detour,
        join=detour.join,
        register_count=len(detour.registers),
        registers=_words(detour.registers),
        steps=_words(detour.registers.values()),
        byte_count=len(detour.frame_bytes),
        bytes=_words(detour.frame_bytes),
        values=encode(detour.values) if detour.values else None,
        stores=stores,
    )


def _words(numbers: Iterable[int]) -> Words:
    return Words(np.fromiter(numbers, np.uint32))


@answers(Topic.BARRIER_ORDER)
def order_barriers(scene: Scene, key: Sequence[int]) -> Address:
    """It is decided in the innermost call that has both."""
    encoded = scene.encoded
    first_calls, second_calls = (reversed(encoded.calls(site)) for site in key)
    first, second = next(
        (pair for pair in zip(first_calls, second_calls, strict=False) if pair[0] != pair[1]), key
    )
    first, second = encoded.position(first), encoded.position(second)
    routine = encoded.program.routine_at(first)
    if routine is not encoded.program.routine_at(second):
        return Address(None)
    first, second, leads = first - routine.start, second - routine.start, routine.flow.always_leads
    return Address(
        FIRST_IS_BEHIND if leads(first, second) else SECOND_IS_BEHIND if leads(second, first) else None
    )


@answers(Topic.LIVE_REGISTERS)
def find_live_registers(scene: Scene, key: Sequence[int]) -> Address:
    """For a site and a group's base: their count, and then their numbers among the warp's."""
    encoded, base, live = scene.encoded, key[1], list[int]()
    for depth, site in enumerate(encoded.calls(key[0])):
        routine = encoded.program.routine_at(position := encoded.position(site))
        base -= routine.register_count * (depth > 0)
        live += [base + each for each in routine.flow.live_before(position - routine.start)]
    if base:  # a recursion has more calls than its site shows
        live = list(range(key[1] + encoded.program.routine_at(encoded.position(key[0])).register_count))
    return Words(np.array([len(live), *live], np.uint32))


@answers(Topic.OCCUPANCY)
def find_occupancy(scene: Scene, key: Sequence[int]) -> Address:
    return Address(scene.launch.blocks_per_multiprocessor)


@answers(Topic.SERIAL_WGMMA)
def find_serial_wgmma(scene: Scene, key: Sequence[int]) -> Address:
    return Address(int(scene.launch.serialises_wgmma()))
