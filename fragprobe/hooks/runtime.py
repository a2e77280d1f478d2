"""Call fragprobe through the stand-in, and replace a library's functions."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable
from functools import lru_cache, wraps
from traceback import walk_tb
from typing import Any, NamedTuple, NoReturn
from weakref import finalize

from . import FOLDER

_WORDS = 24  # as in kernel/runtime/calls.py
_MARK = b"fragprobe's PTX\0"  # as in kernel/build/wrappers/assembler.py

stand_in = ctypes.CDLL("libcuda.so.1")
stand_in.fragprobe_call.restype = ctypes.c_uint64


class Refused(RuntimeError):
    """Only a test gets it. Any other program has been stopped by then."""


class Device(NamedTuple):
    capability: tuple[int, int]
    memory: int
    toolkit: str
    """Its version, as in 13.0."""
    name: str


def device() -> Device:
    """It needs no call, so the process can still fork."""
    number, memory, toolkit, name = os.environ["FRAGPROBE_DEVICE"].split(",")
    return Device(divmod(int(number), 10), int(memory), toolkit.rpartition(".")[0], name)


def call(name: str, *arguments: Any) -> int:
    """One of kernel/runtime's, with numbers, texts, bytes or ctypes arrays."""
    kept: list[Any] = [each.encode(errors="replace") if isinstance(each, str) else each for each in arguments]
    words = (ctypes.c_void_p * _WORDS)(*(ctypes.cast(each, ctypes.c_void_p) for each in kept))
    return int(stand_in.fragprobe_call(_lasting(name), words))


@lru_cache(None)  # Python 3.8 lacks `cache`, and must get as far as its refusal
def _lasting(name: str) -> bytes:
    """The stand-in knows a call by the address of its name. See `is_traced` in cuda/runtime/channel.cpp."""
    return name.encode()


def refuse(message: str) -> NoReturn:
    """With exit code 3, even if the program catches the exception."""
    call("cannotRun", message)
    raise Refused(message)


def replaces(owner: object, name: str) -> Callable[[Callable[..., Any]], None]:
    """Decorates a function that takes the original, and then its arguments. The original must exist."""
    original = getattr(owner, name)

    def install(function: Callable[..., Any]) -> None:
        @wraps(original)
        def replacement(*arguments: Any, **options: Any) -> Any:
            try:
                return function(original, *arguments, **options)
            except (AttributeError, KeyError, TypeError) as error:
                if _is_ours(error):
                    refuse_version(function.__module__, error)
                raise

        setattr(owner, name, replacement)

    return install


def _is_ours(error: Exception) -> bool:
    """Whether a hook has not found what it expects. A TypeError further in is the caller's wrong argument."""
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    if isinstance(error, TypeError):
        return len(frames) == 1
    return all(frame.f_code.co_filename.startswith(FOLDER) for frame in frames)


def refuse_version(hooks: str, error: Exception) -> NoReturn:
    """`hooks` is the name of the module of ours that has failed."""
    library = hooks.removeprefix(f"{__package__}.").partition(".")[0]
    refuse(
        f"fragprobe cannot attach this version of {library}. It was tested on "
        f"{sys.modules[f'{__package__}.{library}'].TESTED_ON}. {type(error).__name__}: {error}"
    )


def with_ptx(cubin: bytes, ptx: str) -> bytes:
    """For a cubin that was assembled where the stand-in could not see it."""
    if _MARK in cubin:
        return cubin
    text, size = ptx.encode(), (ctypes.c_size_t * 1)()
    out = ctypes.create_string_buffer(2 * len(cubin) + len(text) + 64)
    call("addPtx", cubin, len(cubin), text, size, out)
    return out.raw[: size[0]]


class Allocation:
    """Memory in place of a library's pool. `ptr` is 0 if there is none left."""

    def __init__(self, size: int, is_pinned: bool = False) -> None:
        self.ptr, self.size = size and call("allocateForLibrary", size, int(is_pinned), 0), size
        if self.ptr:
            finalize(self, _free, self.ptr, os.getpid()).atexit = False


def _free(address: int, process: int) -> None:
    if os.getpid() == process:
        call("freeForLibrary", address)
