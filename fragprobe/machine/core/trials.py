"""Run some arithmetic on trial, and put the registers back as they were."""

from typing import Annotated

from fragprobe.ir.codes import MOST_TRIAL_WORDS, WARP
from fragprobe.machine.c import ON_STACK, Longs, Words, u32
from fragprobe.machine.core.arithmetic import compute
from fragprobe.machine.core.native import memcpy
from fragprobe.machine.core.spreading import spread_undefined
from fragprobe.machine.records.program import Op, Trial
from fragprobe.machine.records.state import Warp, Worker


def unchanged_lanes(w: Worker, trial: Trial, lanes: u32) -> u32:
    """Those in which all outputs are defined and get the values that they hold, as in `garbage && false`."""
    saved: Annotated[Words, MOST_TRIAL_WORDS * WARP] = ON_STACK
    saved_lanes: Annotated[Words, MOST_TRIAL_WORDS] = ON_STACK
    saved_origins: Annotated[Longs, MOST_TRIAL_WORDS] = ON_STACK
    origins, undefined = w.warp.origins + w.group.base, w.undefined_lanes
    for place in range(trial.output_count):  # so the trial overwrites no undefined bits that still count
        lanes &= ~undefined[trial.outputs[place]]
    _save_changed(w.registers, trial, saved)
    for place in range(trial.changed_count):
        saved_lanes[place] = undefined[trial.changed[place]]
        saved_origins[place] = origins[trial.changed[place]]
    _run_with_shadows(w, trial, lanes)
    for place in range(trial.changed_count):
        register = trial.changed[place]
        if _is_output(trial, register):
            lanes &= ~undefined[register]
            for lane in range(WARP):
                lanes &= ~(u32(saved[WARP * place + lane] != w.registers[WARP * register + lane]) << lane)
        undefined[register], origins[register] = saved_lanes[place], saved_origins[place]
    _restore_changed(w.registers, trial, saved)
    return lanes


def _run_with_shadows(w: Worker, trial: Trial, lanes: u32) -> None:
    op, own_lanes = w.op, w.lanes
    w.lanes = lanes
    for place in range(trial.length):
        w.op = w.launch.ops + trial.places[place]
        if compute(w.op, 1, w.registers, lanes, w.undefined_lanes, lanes) == 0:
            spread_undefined(w)
            compute(w.op, 1, w.registers, lanes, w.undefined_lanes, 0)
    w.op, w.lanes = op, own_lanes


def _is_output(trial: Trial, register: u32) -> bool:
    is_among: bool = False
    for place in range(trial.output_count):
        is_among |= trial.outputs[place] == register
    return is_among


def find_output(warp: Warp, base: int, ops: Op, trial: Trial, lanes: u32, output: Words) -> u32:
    """Of a trial that has one. Returns the lanes in which all inputs are defined."""
    registers, undefined = warp.registers + WARP * base, warp.undefined_lanes + base
    saved: Annotated[Words, MOST_TRIAL_WORDS * WARP] = ON_STACK
    for place in range(trial.input_count):
        lanes &= ~undefined[trial.inputs[place]]
    _save_changed(registers, trial, saved)
    for place in range(trial.length):
        compute(ops + trial.places[place], 1, registers, lanes, undefined, 0)
    memcpy(output, registers + WARP * trial.outputs[0], 4 * WARP)
    _restore_changed(registers, trial, saved)
    return lanes


def _save_changed(registers: Words, trial: Trial, saved: Words) -> None:
    for place in range(trial.changed_count):
        memcpy(saved + WARP * place, registers + WARP * trial.changed[place], 4 * WARP)


def _restore_changed(registers: Words, trial: Trial, saved: Words) -> None:
    for place in range(trial.changed_count):
        memcpy(registers + WARP * trial.changed[place], saved + WARP * place, 4 * WARP)
