"""A function in a user's Python file as a claim."""

import json
import os
import subprocess
import sys
from functools import cache
from typing import Any

from fragprobe.check.claims import Function
from fragprobe.errors import BadInput
from fragprobe.files import read_text
from fragprobe.layout import Layout, Owner

MAX_CHARACTERS = 4_000_000
LOAD_SECONDS, CALL_SECONDS = 20, 1
"""Of processor time, so that a busy machine fails nothing. Loading may import a large framework."""
WALL_SECONDS = 60


class PythonFile:
    def __init__(self, target: str) -> None:
        self._target = target
        self._path, _, self._name = target.rpartition(":")
        if not self._path or not self._name.isidentifier():
            raise BadInput(f"Write FILE:FUNCTION, such as layouts.py:element, not {target!r:.100}.")
        if not os.path.isfile(self._path):
            raise BadInput(f"There is no file {self._path}.")
        read_text(self._path, MAX_CHARACTERS)
        self._run = cache(self._call)

    def function(self, like: Layout) -> Function:
        """Good for the slots that hold something in `like`."""
        owners = sorted((owner for owner, _ in like.held()), key=lambda owner: owner.slot)
        values, error = self._run(tuple(owners))
        table = dict(zip(owners, values, strict=False))

        def function(lane: int, slot: int) -> Any:
            if (lane, slot) not in table:
                raise BadInput(f"{self._target} {error}.")
            return table[Owner(lane, slot)]

        return function

    def _call(self, owners: tuple[Owner, ...]) -> tuple[list[Any], str | None]:
        worker = os.path.join(os.path.dirname(__file__), "pyworker.py")
        job = json.dumps([self._path, self._name, LOAD_SECONDS, CALL_SECONDS, owners]).encode()
        try:
            done = subprocess.run(
                [sys.executable, "-B", worker], input=job, stdout=subprocess.PIPE, timeout=WALL_SECONDS
            )
        except subprocess.TimeoutExpired:
            return [], f"was still running after {WALL_SECONDS} s"
        try:
            values, error = json.loads(done.stdout)
        except ValueError:
            return [], f"ended its process with status {done.returncode} before it had answered"
        return values, error
