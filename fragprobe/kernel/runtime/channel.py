"""The messages between fragprobe and the program. The other end is cuda/runtime/channel.cpp.

The program sends a call as a line: its thread, the function, the arguments, and in hexadecimal after a "|"
each, the attached bytes and perhaps its stack. A raw call has its arguments in those bytes. It then obeys
commands, through which we reach its memory, until the one that gives it the call's status.
"""

import select
import socket
import struct
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import lru_cache
from time import monotonic
from typing import NamedTuple

from fragprobe.kernel.runtime.status import require
from fragprobe.machine.rows import Rows

STACK = struct.Struct("32Q")
MOST_BYTES_IN_ROWS = 1 << 16
"""The most that a command with several rows may move: the size of `packed_rows` in channel.cpp."""
_COMMAND = struct.Struct("4Qq")
_LONGEST_WAIT = struct.pack("2q", 0, 50_000)
"""A timeval, after which a system call returns so that we can look at the deadline."""
_USUAL_LINE = 1024
_STOPPED = 3
"""The exit status of a program that we cannot go on with."""
_NO_SIGNAL = int(socket.MSG_NOSIGNAL)


class _Action(IntEnum):
    RETURN = 0
    READ = 1
    WRITE = 2
    MEASURE_STRING = 3
    ALLOW = 4
    FORBID = 5
    PRINT = 6
    TRACE_STACK = 7
    QUIT = 8
    READ_ROWS = 9
    WRITE_ROWS = 10
    PROTECT = 11
    TRY_TO_PROTECT = 12
    TRACE_LATER_STACKS = 13
    KEEP = 14
    FIND_FUNCTION = 15
    CALL = 16
    EXIT = 17


_SUCCESS = _COMMAND.pack(_Action.RETURN, 0, 0, 1, 0)


class ProgramEnded(Exception):
    """It has closed its end of the channel."""


class HostField(NamedTuple):
    """An integer field of a struct in the program."""

    address: int
    size: int


class HostCall(NamedTuple):
    """A function of the program's, with its arguments."""

    function: int
    first: int
    second: int = 0
    third: int = 0


class Call(NamedTuple):
    thread: int
    name: str
    arguments: tuple[int | tuple[int, ...], ...]
    fields: dict[str, HostField]
    is_raw: bool


@lru_cache(1024)
def _parse_call(line: bytes, has_attachment: bool) -> Call:
    thread, name, *words = line.decode().split()
    arguments, fields = list[int | tuple[int, ...]](), {}
    for word in words:
        if "=" in word:
            field, _, text = word.partition("=")
            fields[field] = HostField(*map(int, text.split(",")))
        else:
            arguments.append(tuple(map(int, word.split(","))) if "," in word else int(word))
    return Call(int(thread), name, tuple(arguments), fields, has_attachment and not words)


@lru_cache(1024)
def _parse_stack(digits: bytes) -> tuple[int, ...]:
    return STACK.unpack(bytes.fromhex(digits.decode()).ljust(STACK.size, b"\0"))


class Channel:
    """Every method raises `TimeoutError` after the deadline, and `ProgramEnded`."""

    def __init__(self, connection: socket.socket, deadline: float) -> None:
        self.deadline = deadline
        self.attachment = b""
        """The bytes that came with the latest call."""
        self.before_access: Callable[[int, int], None] | None = None
        """Gets the address and the size of the program's bytes that we are about to read or write."""
        self._socket = connection
        self._stack = b""
        self._kept: dict[bytes, int] = {}
        self._is_exiting = False
        self._unsent = bytearray()
        """Commands that can wait for the next message, so that the program wakes only once."""
        connection.setblocking(True)  # Python's own timeouts take more system calls for each message
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            connection.setsockopt(socket.SOL_SOCKET, option, _LONGEST_WAIT)

    def next_call(self) -> Call:
        """Nothing follows the line until we have sent a command."""
        line = self._receive_some(_USUAL_LINE)
        while not line.endswith(b"\n"):
            line += self._receive_some(MOST_BYTES_IN_ROWS)
        line, _, digits = line.partition(b"|")
        digits, _, self._stack = digits.partition(b"|")
        self.attachment = bytes.fromhex(digits.decode())
        return _parse_call(line, bool(self.attachment))

    def answer(self, result: int | HostCall) -> None:
        if isinstance(result, HostCall):
            self._command(_Action.CALL, *result)
        elif result:
            self._command(_Action.RETURN, 0, result)
        else:
            self._send(_SUCCESS)

    def read(self, address: int, size: int) -> bytes:
        require(address or not size)
        self._announce(address, size)
        if not size:
            return b""
        self._command(_Action.READ, address, size)
        return self._receive(size)

    def read_rows(self, rows: Rows) -> bytes:
        if rows.height == 1:
            return self.read(rows.start, rows.width)
        self._announce(rows.lowest, rows.span)
        self._command(_Action.READ_ROWS, *rows)
        return self._receive(rows.width * rows.height)

    def read_numbers(self, address: int, count: int, size: int = 8) -> list[int]:
        data = self.read(address, count * size)
        return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]

    def read_c_string(self, address: int) -> bytes:
        require(address)
        self._command(_Action.MEASURE_STRING, address)
        return self.read(address, self._receive_number())

    def read_string(self, address: int) -> str:
        return self.read_c_string(address).decode(errors="replace")

    def write(self, address: int, data: bytes | memoryview) -> None:
        require(address)
        self._announce(address, len(data))
        if len(data) <= MOST_BYTES_IN_ROWS:  # in one message, the program wakes only once
            self._send(_COMMAND.pack(_Action.WRITE, address, len(data), 1, 0) + data)
        else:
            self._command(_Action.WRITE, address, len(data))
            self._send(data)

    def write_rows(self, rows: Rows, data: bytes) -> None:
        if rows.height == 1:
            self.write(rows.start, data)
        else:
            self._announce(rows.lowest, rows.span)
            self._command(_Action.WRITE_ROWS, *rows)
            self._send(data)

    def write_int(self, address: int, value: int, size: int = 4) -> None:
        self.write(address, (value % 256**size).to_bytes(size, "little"))

    def write_size(self, address: int, value: int) -> None:
        """A size_t, a pointer or a handle."""
        self.write_int(address, value, 8)

    def write_sizes(self, addresses: Sequence[int], values: Sequence[int]) -> None:
        """Results for which the program may give a null pointer."""
        for address, value in zip(addresses, values, strict=True):
            if address:
                self.write_size(address, value)

    def write_text(self, address: int, room: int, text: str) -> None:
        self.write(address, text.encode()[: room - 1] + b"\0")

    def keep(self, data: bytes) -> int:
        """The address of a copy in the program, which lasts as long as that does."""
        if data not in self._kept:
            self._send(_COMMAND.pack(_Action.KEEP, 0, len(data), 1, 0) + data)
            self._kept[data] = self._receive_number()
        return self._kept[data]

    def keep_text(self, text: str) -> int:
        return self.keep(text.encode() + b"\0")

    def find_function(self, symbol: str) -> int:
        """0 if the program has none."""
        name = symbol.encode() + b"\0"
        self._send(_COMMAND.pack(_Action.FIND_FUNCTION, 0, len(name), 1, 0) + name)
        return self._receive_number()

    def write_fields(self, fields: dict[str, HostField], values: dict[str, int]) -> None:
        for name, field in fields.items():
            self.write_int(field.address, values[name], field.size)

    def allow(self, address: int, size: int) -> bool:
        """Let the host touch these pages of device memory. False if the system has no room to record it."""
        self._command(_Action.ALLOW, address, size)
        return bool(self._receive_number())

    def forbid(self, address: int, size: int) -> None:
        self._command(_Action.FORBID, address, size)

    def protect(self, address: int, size: int, protection: int) -> None:
        """As mprotect. An access that this refuses comes to us as a call."""
        self._unsent += _COMMAND.pack(_Action.PROTECT, address, size, protection, 0)

    def try_to_protect(self, address: int, size: int, protection: int) -> bool:
        self._command(_Action.TRY_TO_PROTECT, address, size, protection)
        return bool(self._receive_number())

    def print(self, text: bytes) -> None:
        self._command(_Action.PRINT, 0, len(text))
        self._send(text)

    def stack(self, is_needed_again: bool = False) -> tuple[int, ...]:
        """The return addresses of the present call. If asked, later calls of its kind bring theirs."""
        if self._stack:
            return _parse_stack(self._stack)
        if is_needed_again:
            self._unsent += _COMMAND.pack(_Action.TRACE_LATER_STACKS, 0, 0, 1, 0)
        self._command(_Action.TRACE_STACK)
        return STACK.unpack(self._receive(STACK.size))

    def quit(self) -> None:
        """Have the program flush its output and exit."""
        self._command(_Action.QUIT, 0, _STOPPED)

    def exit(self) -> None:
        """Have the program end as if it had called exit(0).

        It may do so only once, so a second time is abrupt.
        """
        self._command(_Action.QUIT if self._is_exiting else _Action.EXIT)
        self._is_exiting = True

    def require_program(self) -> None:
        """While it waits for a long launch, in which it may be killed."""
        if select.select([self._socket], [], [], 0)[0]:
            raise ProgramEnded

    def check_deadline(self) -> None:
        if monotonic() >= self.deadline:
            raise TimeoutError

    def _announce(self, address: int, size: int) -> None:
        if self.before_access:
            self.before_access(address, size)

    def _command(
        self, action: _Action, address: int = 0, size: int = 0, rows: int = 1, pitch: int = 0
    ) -> None:
        self._send(_COMMAND.pack(action, address, size, rows, pitch))

    def _send(self, data: bytes | memoryview) -> None:
        if self._unsent:
            data, self._unsent = bytes(self._unsent + data), bytearray()
        while data:
            self.check_deadline()
            try:
                sent = self._socket.send(data, _NO_SIGNAL)
            except BlockingIOError:
                continue
            except ConnectionError:
                raise ProgramEnded from None
            data = memoryview(data)[sent:] if sent < len(data) else b""

    def _receive(self, size: int) -> bytes:
        parts = []
        while size:
            parts.append(self._receive_some(size, socket.MSG_WAITALL))
            size -= len(parts[-1])
        return b"".join(parts)

    def _receive_some(self, most: int, flags: int = 0) -> bytes:
        while True:
            self.check_deadline()
            try:
                data = self._socket.recv(most, flags)
            except BlockingIOError:
                continue
            except ConnectionError:
                raise ProgramEnded from None
            if not data:
                raise ProgramEnded
            return data

    def _receive_number(self) -> int:
        return int.from_bytes(self._receive(8), "little")
