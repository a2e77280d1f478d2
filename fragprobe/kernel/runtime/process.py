"""The program's process, and the memory that it shares with us. The other end is cuda/runtime/process.cpp."""

import ctypes
import mmap
import os
import signal
import socket
import struct
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import numpy as np

from fragprobe.kernel.build.program import Program
from fragprobe.kernel.runtime.capacity import device_memory_size
from fragprobe.kernel.runtime.channel import STACK
from fragprobe.kernel.runtime.relay import output_streams
from fragprobe.machine.memory import BASE, GlobalMemory, NoAddresses, reserve
from fragprobe.ptx.errors import CannotRun

_NOTE = struct.Struct("QqQ" + STACK.format)
_MFD_CLOEXEC = 1


class LastNote(NamedTuple):
    """What a program wrote down as it ended. The last two are zero unless a signal ended it."""

    problem: int
    """For which we have ended it. See `_PROBLEMS` in ending.py."""
    status: int
    fault_address: int
    stack: Sequence[int]


class DeviceMemory(GlobalMemory):
    """Global memory in the file that the program maps too."""

    def __init__(self, limit: int, file: int) -> None:
        super().__init__(limit, reserve(self.buffer_size(limit), file))
        self._file = file

    def release_unused_addresses(self) -> None:
        """The allocations stay readable. `ulimit -v` may leave no room for a second whole reservation."""
        end = max((each.end for each in self._allocations), default=BASE)
        with suppress(OSError):  # then the whole reservation stays
            self._mapping = mmap.mmap(self._file, max(1, end - BASE))
            self.buffer = np.frombuffer(self._mapping, np.uint8)
            for each in self._allocations:
                self.shadows.move(each.start, self.view(each.start, each.size))


class Process(NamedTuple):
    pid: int
    connection: socket.socket
    device_memory: DeviceMemory
    note: mmap.mmap
    child: "subprocess.Popen[bytes] | None"
    """None if another process has started it."""

    def last_note(self) -> LastNote:
        problem, status, fault_address, *stack = _NOTE.unpack_from(self.note)
        return LastNote(problem, status, fault_address, stack)

    def wait(self, seconds: float) -> int:
        """Once it has closed the channel or been told to quit. Returns its status, or minus its signal."""
        return self.child.wait(seconds) if self.child else self.last_note().status

    def send_signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)


@contextmanager
def start(program: Program, arguments: Sequence[str]) -> Iterator[Process]:
    """When the context ends, so do the program and every process that it started."""
    with ExitStack() as resources:
        ours, theirs = map(resources.enter_context, socket.socketpair())
        memory, note = _greet(ours, resources)
        stdout, stderr = resources.enter_context(output_streams())
        try:
            child = subprocess.Popen(
                [os.path.splitext(program.paths.files[0])[0], *arguments],
                executable=program.executable,
                env={**os.environ, "FRAGPROBE_RUNTIME": str(theirs.fileno())},
                stdout=stdout,
                stderr=stderr,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # unlike a mere process group, it can still read the terminal
            )
        except OSError as error:
            raise CannotRun(f"Cannot start the program: {error.strerror}. Try another TMPDIR.") from None
        try:
            theirs.close()
            yield Process(child.pid, ours, memory, note, child)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()


@contextmanager
def adopt(connection: socket.socket, pid: int) -> Iterator[Process]:
    """A process that has connected to us."""
    with ExitStack() as resources:
        yield Process(pid, connection, *_greet(connection, resources), None)


def _greet(connection: socket.socket, resources: ExitStack) -> tuple[DeviceMemory, mmap.mmap]:
    """Send the files that the process is to map."""
    limit = device_memory_size()
    size = GlobalMemory.buffer_size(limit)
    note_file, memory_file = _shared_file(_NOTE.size, resources), _shared_file(size, resources)
    note, memory = reserve(_NOTE.size, note_file), DeviceMemory(limit, memory_file)
    resources.callback(memory.release_unused_addresses)
    with suppress(ConnectionError):
        socket.send_fds(connection, [struct.pack("2Q", BASE, size)], [note_file, memory_file])
    return memory, note


def _shared_file(size: int, resources: ExitStack) -> int:
    """It has no name on disk, and takes no room until it is written."""
    try:
        file = _memory_file()
        resources.callback(os.close, file)
        os.ftruncate(file, size)
    except OSError as error:
        raise NoAddresses(size, error) from None
    return file


def _memory_file() -> int:
    """Calls the C library, since a Python built for an old one, as conda's is, has no os.memfd_create."""
    file: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"fragprobe", _MFD_CLOEXEC)
    if file < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return file
