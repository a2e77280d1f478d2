"""The process that scripts/fuzz.py starts under the sanitizers: SEED FIRST SECONDS [FAMILY...].

It names each case before it runs it, and dies at the first that fails. With 0 seconds it shows and runs one.
"""

import ctypes
import faulthandler
import io
import os
import random
import sys
from contextlib import contextmanager, redirect_stdout
from itertools import count
from time import monotonic
from unittest.mock import patch

import numpy as np
from ptx.damage import damaged_launch, damaged_text
from ptx.samples import FAMILIES

import fragprobe
from fragprobe.machine.device import Device

_TIME_LIMIT, _HANG = 0.3, 60
_GAP = 2048
_LARGEST_PIECE = 16
"""A bulk store may write the whole of its last piece, as it does on a GPU."""


def launches(seed, family, number):
    """Those of one case. They share their PTX, since lowering that takes most of the time."""
    rng = random.Random(f"{seed} {family} {number}")
    sample = FAMILIES[family](rng)
    if rng.random() < 0.85:
        sample = sample._replace(ptx=damaged_text(sample.ptx, rng))
    return [sample, *(damaged_launch(sample, rng) for _ in range(4))]


def outcome(sample, timeout=_TIME_LIMIT):
    """ok, a finding's kind, or the error's class."""
    args = [each.copy() if isinstance(each, np.ndarray) else each for each in sample.args]
    try:
        with redirect_stdout(io.StringIO()):
            report = fragprobe.launch(**sample._replace(args=args)._asdict(), timeout=timeout, max_ways=8)
    except fragprobe.BadInput:
        return "BadInput"
    except fragprobe.CannotMeasure as error:
        return "time-limit" if "at the time limit" in str(error) else "CannotMeasure"
    return "ok" if report.ok else report.findings[0]["kind"]


@contextmanager
def guarded_global_memory():
    """It is one mapping, so AddressSanitizer must be told where the gaps between allocations are."""
    sanitizer, run = ctypes.CDLL(None), Device.run

    def mark(name, memory, gaps):
        for gap in gaps:
            sanitizer[name](ctypes.c_void_p(memory.view(gap, 1).ctypes.data), ctypes.c_size_t(_GAP))

    def guarded(device, launch):
        allocations = device.memory._allocations
        gaps = [each.start - each.start % 8 - _GAP for each in allocations]
        gaps += [each.end + -each.end % _LARGEST_PIECE for each in allocations]
        mark("__asan_poison_memory_region", device.memory, gaps)
        try:
            return run(device, launch)
        finally:
            mark("__asan_unpoison_memory_region", device.memory, gaps)

    with patch.object(Device, "run", guarded):
        yield


def main(seed, first, seconds, *families):
    del os.environ["LD_PRELOAD"]  # nvcc does not need it
    families, deadline = families or list(FAMILIES), monotonic() + float(seconds)
    for position in count(int(first)):
        number, family = position // len(families), families[position % len(families)]
        print("case", position, family, number, flush=True)
        samples = launches(seed, family, number)
        if not float(seconds):
            print(samples[0].ptx, file=sys.stderr)
        faulthandler.dump_traceback_later(_HANG, exit=True)
        for sample in samples:
            print("outcome", found := outcome(sample), flush=True)
            if sample is samples[0] and found in ("BadInput", "time-limit"):
                break
        faulthandler.cancel_dump_traceback_later()
        if monotonic() > deadline:
            return


if __name__ == "__main__":
    with guarded_global_memory():
        main(*sys.argv[1:])
