"""Where registers live while threads part and meet again.

A group keeps the registers that it uses in a dictionary, with one value for each of its threads, so an
instruction never needs a mask. When groups split or merge, they save what they changed in the frame's
`RegisterFile`, and the new groups fetch a register from there when they first read it.

An instruction may also save `Deferred` values in the file, which cost nothing unless they are fetched.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fragprobe.ptx.types import Array

if TYPE_CHECKING:
    from fragprobe.ptx.liveness import Liveness
    from fragprobe.ptx.threads import ThreadSet

Registers = dict[int, Array]
"""By number. An array of length 1 is a value that all the threads share."""


class Deferred:
    """The values of some registers, which are worked out when one of them is first needed."""

    def value_of(self, register: int) -> Array:
        raise NotImplementedError


@dataclass(slots=True)
class _Saved:
    threads: ThreadSet
    values: Array | Deferred
    """The latest to be saved. They are often fetched by the same threads, with no copy either way."""
    everyone: Array | None = None
    """By thread id."""
    is_merged: bool = False
    """Whether `everyone` includes the latest values."""


class RegisterFile:
    def __init__(self, dtypes: Sequence[np.dtype[Any]], size: int) -> None:
        self._dtypes, self._size = dtypes, size
        self._saved: dict[int, _Saved] = {}

    def save(self, register: int, threads: ThreadSet, values: Array | Deferred) -> None:
        old = self._saved.get(register)
        if old is None or threads.count == self._size:
            self._saved[register] = _Saved(threads, values)
        elif old.threads is threads:
            old.values, old.is_merged = values, False
        else:
            self._saved[register] = _Saved(threads, values, self._merged(register))

    def fetch(self, register: int, threads: ThreadSet) -> Array:
        saved = self._saved.get(register)
        if saved is None:  # never written, so any value will do
            return np.zeros(1, self._dtypes[register])
        if saved.threads is threads:
            return self._latest(register)
        everyone = self._merged(register)
        return everyone if len(everyone) == 1 or threads.count == self._size else everyone.take(threads.ids)

    def deferred(self, registers: Sequence[int], threads: ThreadSet) -> Deferred | None:
        """None unless these threads have the same deferred values in all of these registers."""
        found = [self._saved.get(register) for register in registers]
        values = found[0].values if found[0] and found[0].threads is threads else None
        if isinstance(values, Deferred) and all(each and each.values is values for each in found):
            return values
        return None

    def _latest(self, register: int) -> Array:
        values = self._saved[register].values
        return values.value_of(register) if isinstance(values, Deferred) else values

    def _merged(self, register: int) -> Array:
        saved = self._saved[register]
        old, new = saved.everyone, self._latest(register)
        if saved.is_merged and old is not None:
            return old
        if old is None and (len(new) == 1 or len(new) == self._size):
            everyone = new
        elif old is not None and len(old) == len(new) == 1 and old[0] == new[0]:
            everyone = old
        else:
            everyone = np.zeros(self._size, new.dtype)
            if old is not None:
                everyone[:] = old
            everyone[saved.threads.ids] = new
        saved.everyone, saved.is_merged = everyone, True
        return everyone


class SavedRegisters(dict[int, Array]):
    """A group's registers, fetched from the frame's file when they are first read."""

    def __init__(self, file: RegisterFile, threads: ThreadSet) -> None:
        self._file, self._threads = file, threads
        self._unchanged: Registers = {}

    def __missing__(self, register: int) -> Array:
        values = self[register] = self._unchanged[register] = self._file.fetch(register, self._threads)
        return values

    def save(self, liveness: Liveness, index: int) -> None:
        """Keep those that are live before a step."""
        for register, values in self.items():
            if values is not self._unchanged.get(register) and liveness.is_live(register, index):
                self._file.save(register, self._threads, values)
                self._unchanged[register] = values

    def defer(self, registers: Sequence[int], values: Deferred) -> None:
        for register in registers:
            self.pop(register, None)
            self._unchanged.pop(register, None)
            self._file.save(register, self._threads, values)

    def deferred(self, registers: Sequence[int]) -> Deferred | None:
        """What `defer` was given for these registers, unless one of them has been read or written since."""
        return self._file.deferred(registers, self._threads) if self.keys().isdisjoint(registers) else None


class SelectedRegisters(dict[int, Array]):
    """The registers of some threads of another group."""

    def __init__(self, whole: Registers, places: Array) -> None:
        self._whole, self.places = whole, places

    def __missing__(self, register: int) -> Array:
        values = self._whole[register]
        selected = self[register] = values if len(values) == 1 else values.take(self.places)
        return selected
