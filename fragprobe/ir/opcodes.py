"""The table of what lowers each instruction. The modules of `lower` fill it."""

import pkgutil
from collections.abc import Callable, Collection
from functools import cache
from importlib import import_module

from fragprobe.ir.builder import Builder

Lowering = Callable[[Builder], None]

_LOWERINGS: dict[str, list[tuple[Collection[str], Lowering]]] = {}


def opcode(*names: str, types: Collection[str] = ()) -> Callable[[Lowering], Lowering]:
    """Register a function for the instructions that start with one of `names`, such as "cp.async".

    With `types`, it gets only those that have one of these among their modifiers.
    """

    def register(lowering: Lowering) -> Lowering:
        for name in names:
            _LOWERINGS.setdefault(name, []).append((types, lowering))
        return lowering

    return register


@cache
def find_lowering(spelled: str) -> tuple[Lowering, tuple[str, ...]] | None:
    """The one with the longest name that fits, and the modifiers that follow that name."""
    words, table = spelled.split("."), lowerings()
    for length in range(min(len(words), 5), 0, -1):
        modifiers = tuple(words[length:])
        for types, lowering in table.get(".".join(words[:length]), ()):
            if not types or any(modifier in types for modifier in modifiers):
                return lowering, modifiers
    return None


@cache
def lowerings() -> dict[str, list[tuple[Collection[str], Lowering]]]:
    """By name."""
    package = import_module("fragprobe.ir.lower")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        import_module(module.name)
    return _LOWERINGS
