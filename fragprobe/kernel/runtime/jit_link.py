"""Collect the PTX of what the real nvJitLink links. The program's side is cuda/runtime/jit_link.cpp."""

from contextlib import suppress
from dataclasses import dataclass, field

from fragprobe.kernel.images import fatbins
from fragprobe.kernel.runtime.calls import answers
from fragprobe.kernel.runtime.context import Context, OnTheHost
from fragprobe.kernel.runtime.loading import give_with_ptx, read_file

_LTO_IR, _LIBRARY = 3, 6  # of nvJitLinkInputType


@dataclass
class _Link:
    twin: int
    """0 unless it optimises."""
    texts: list[bytes] = field(default_factory=list)


class _Links(dict[int, _Link], OnTheHost):
    """By nvJitLink's own handles."""


@answers("beginJitLink", needs_device=False)
def begin(context: Context, link: int, twin: int) -> None:
    context.state(_Links)[link] = _Link(twin)


@answers("twinOfJitLink", needs_device=False)
def twin_of(context: Context, link: int) -> int:
    return context.state(_Links)[link].twin


@answers("addDataToJitLink", needs_device=False)
def add_data(context: Context, link: int, kind: int, data: int, size: int) -> int:
    return _add(context, link, kind, context.host.read(data, size))


@answers("addFileToJitLink", needs_device=False)
def add_file(context: Context, link: int, kind: int, name: int) -> int:
    return _add(context, link, kind, read_file(context, name))


def _add(context: Context, handle: int, kind: int, data: bytes) -> int:
    """Whether the twin needs it. What has no PTX in the end is refused when a kernel reaches it."""
    link, texts = context.state(_Links)[handle], []
    if kind not in (_LTO_IR, _LIBRARY):
        with suppress(fatbins.DamagedImage, fatbins.OtherArchitecture):
            texts = fatbins.choose(fatbins.of_object(data), context.chip.number).ptx
    link.texts += texts
    return int(bool(link.twin and not texts and kind != _LIBRARY))


@answers("addPtxOfJitLink", needs_device=False)
def add_ptx(context: Context, link: int, cubin: int, size: int, size_out: int, out: int) -> None:
    give_with_ptx(context, context.host.read(cubin, size), context.state(_Links)[link].texts, size_out, out)


@answers("endJitLink", needs_device=False)
def end(context: Context, link: int) -> int:
    """Returns its twin."""
    return context.state(_Links).pop(link, _Link(0)).twin
