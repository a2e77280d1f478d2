"""fragprobe, with Ctrl-C at an awkward place: python -m signalled WHERE ARGUMENTS... --nvcc FILE

It comes once the fake nvcc has written a file `pid` beside itself.
"""

import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fragprobe.cli import main

where, pid = sys.argv.pop(1), Path(sys.argv[-1]).with_name("pid")
submit = ThreadPoolExecutor.submit


def ctrl_c():
    while not (pid.exists() and pid.read_text()):
        time.sleep(0.01)
    signal.raise_signal(signal.SIGINT)


class Finalized:
    def __del__(self):
        ctrl_c()


class Named:
    def __set_name__(self, *_):  # up to Python 3.11, its exception becomes a RuntimeError
        ctrl_c()


PLACES = {
    "submit": ctrl_c,
    # Importing numpy, which overlaps the compile, passes through many of these.
    "exec": lambda: exec("ctrl_c()"),
    "finalizer": Finalized,
    "class": lambda: type("Owner", (), {"field": Named()}),
}


def submit_and_signal(*arguments):
    job = submit(*arguments)
    PLACES[where]()
    return job


ThreadPoolExecutor.submit = submit_and_signal
main()
