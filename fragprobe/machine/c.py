"""The C types in which the core is written, and through which Python reads and writes the core's state.

In the core, `int` has 64 bits and `float` is a double. Calling a type converts to it, as a cast does in C.
A field or a variable of a `Record` type is a pointer, and `Annotated[Words, 32]` is an array in place.
Building the core imports this, so it needs no other package.
"""

from __future__ import annotations

import ctypes
import re
import struct
import sys
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

if TYPE_CHECKING:
    from numpy.typing import NDArray

u8: TypeAlias = int
u16: TypeAlias = int
u32: TypeAlias = int
u64: TypeAlias = int
i8: TypeAlias = int
i16: TypeAlias = int
i32: TypeAlias = int
f32: TypeAlias = float

ON_STACK: Any = None
"""The value of a local array, such as `words: Annotated[Words, 8]`. It starts with any contents."""
NULL: Any = None

NUMBERS = {
    "u8": "B",
    "u16": "H",
    "u32": "I",
    "u64": "Q",
    "i8": "b",
    "i16": "h",
    "i32": "i",
    "int": "q",
    "bool": "i",
    "f32": "f",
    "float": "d",
}
"""The letter by which `struct` and numpy know each."""
POINTERS = {
    "Bytes": "u8",
    "Shorts": "u16",
    "Words": "u32",
    "Longs": "int",
    "Floats": "f32",
    "Doubles": "float",
}
RECORDS: dict[str, type[Record]] = {}
_SIZES = {name: struct.calcsize(letter) for name, letter in NUMBERS.items()}
_C_TYPES: dict[str, Any] = {
    **{f"u{bits}": getattr(ctypes, f"c_uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"i{bits}": getattr(ctypes, f"c_int{bits}") for bits in (8, 16, 32)},
    "int": ctypes.c_int64,
    "bool": ctypes.c_int32,
    "f32": ctypes.c_float,
    "float": ctypes.c_double,
}

Item = TypeVar("Item")
AnyRecord = TypeVar("AnyRecord", bound="Record")
AnyAddress = TypeVar("AnyAddress", bound="Address")


class Address:
    """It keeps alive the memory that Python has allocated for it, and whatever was stored there."""

    __slots__ = ("address", "kept")
    address: int
    kept: dict[int, object]

    def __init__(self, target: Address | NDArray[Any] | int | None) -> None:
        self.kept = {}
        if isinstance(target, int) or target is None:
            self.address = target or 0
        elif isinstance(target, Address):
            self.address, self.kept = target.address, target.kept
        else:
            self.address, self.kept[0] = target.__array_interface__["data"][0], target

    def __bool__(self) -> bool:
        return self.address != 0

    def __int__(self) -> int:
        return self.address

    def __eq__(self, other: object) -> bool:
        return self.address == (other.address if isinstance(other, Address) else 0)

    def __hash__(self) -> int:
        return self.address

    def _read(self, kind: str, address: int) -> Any:
        if kind in NUMBERS:
            return _C_TYPES[kind].from_address(address).value
        return _pointer(kind, ctypes.c_uint64.from_address(address).value)

    def _write(self, kind: str, address: int, value: Any) -> None:
        if kind not in NUMBERS:
            self.kept[address], kind, value = value, "u64", value.address if value else 0
        _C_TYPES[kind].from_address(address).value = value


class Pointer(Address, Generic[Item]):
    __slots__ = ("kind",)

    def __init__(self, target: Address | NDArray[Any] | int | None, kind: str = "u8") -> None:
        super().__init__(target)
        self.kind = kind

    def __getitem__(self, index: int) -> Item:
        item: Item = self._read(self.kind, self.address + index * _size(self.kind))
        return item

    def __setitem__(self, index: int, value: Item) -> None:
        self._write(self.kind, self.address + index * _size(self.kind), value)

    def __add__(self, count: int) -> Pointer[Item]:
        return Pointer(self.address + count * _size(self.kind), self.kind)

    def __sub__(self, count: int) -> Pointer[Item]:
        return self + -count

    def array(self, count: int) -> NDArray[Any]:
        """A view of numbers, which lasts only as long as their memory."""
        import numpy as np

        memory = (ctypes.c_char * (count * _size(self.kind))).from_address(self.address)
        return np.frombuffer(memoryview(memory), NUMBERS[self.kind])


Bytes: TypeAlias = Pointer[u8]
Shorts: TypeAlias = Pointer[u16]
Words: TypeAlias = Pointer[u32]
Longs: TypeAlias = Pointer[int]
Floats: TypeAlias = Pointer[f32]
Doubles: TypeAlias = Pointer[float]


class Field(NamedTuple):
    name: str
    kind: str
    """As it is annotated. For an array in place, that of a pointer to its items."""
    length: int
    """Of an array in place, or 0."""
    offset: int


class Record(Address):
    """A subclass is a C struct with the annotated fields."""

    __slots__ = ()
    _annotations: ClassVar[dict[str, str]]

    def __init_subclass__(cls) -> None:
        assert cls.__name__ not in RECORDS, f"two records are named {cls.__name__}"
        RECORDS[cls.__name__], cls._annotations = cls, dict(cls.__annotations__)
        for name in cls._annotations:
            assert not hasattr(Record, name), name
            setattr(cls, name, _property(cls, name))

    def __add__(self: AnyRecord, count: int) -> AnyRecord:
        moved = type(self)(self)
        moved.address += count * layout(type(self))[1]
        return moved

    def each(self: AnyRecord, count: int) -> Iterator[AnyRecord]:
        return (self + place for place in range(count))


def record(kind: type[AnyRecord], count: int = 1, /, **fields: Any) -> AnyRecord:
    """For Python: zeroed records, of which the first gets the fields."""
    memory = (ctypes.c_int64 * max(1, count * layout(kind)[1] // 8))()
    made = kind(ctypes.addressof(memory))
    made.kept[0] = memory
    for name, value in fields.items():
        layout(kind)[0][name]  # a misspelt name raises here
        setattr(made, name, value)
    return made


def packer(kind: type[Record]) -> struct.Struct:
    """To write many records quickly. It takes every field in order, and a number for a pointer."""
    fields, size = layout(kind)
    letters = "".join(NUMBERS.get(each.kind, "Q") for each in fields.values())
    return struct.Struct(letters + "x" * (size - struct.calcsize(letters)))


def layout(kind: type[Record]) -> tuple[dict[str, Field], int]:
    """Its fields and its size, which is a multiple of 8."""
    return _layout(kind.__name__)


@cache
def _layout(record_name: str) -> tuple[dict[str, Field], int]:
    kind, fields, end = RECORDS[record_name], {}, 0
    for name, annotation in kind._annotations.items():
        length, size = 0, _size(annotation)
        alignment = size
        if array := re.fullmatch(r"Annotated\[(.+), (.+)\]", annotation):
            annotation, length = array[1], eval(array[2], vars(sys.modules[kind.__module__]))
            item = layout(RECORDS[annotation])[1] if annotation in RECORDS else _size(item_of(annotation))
            size, alignment = length * item, min(item, 8)
        fields[name] = Field(name, annotation, int(length), end + -end % alignment)
        end = fields[name].offset + size
    return fields, end + -end % 8


def item_of(pointer: str) -> str:
    return POINTERS.get(pointer) or pointer.removeprefix("Pointer[")[:-1]


def _size(kind: str) -> int:
    return _SIZES.get(kind, 8)


def _pointer(kind: str, address: int) -> Any:
    return RECORDS[kind](address) if kind in RECORDS else Pointer(address, item_of(kind))


def _property(kind: type[Record], name: str) -> property:
    """Its first use replaces it, since only then are all the records known that the layout depends on."""

    def settled() -> property:
        final = _accessors(layout(kind)[0][name])
        setattr(kind, name, final)
        return final

    return property(lambda self: settled().__get__(self), lambda self, value: settled().__set__(self, value))


def _accessors(field: Field) -> property:
    _, kind, length, offset = field
    at = _C_TYPES.get(kind, ctypes.c_uint64).from_address

    def read_number(self: Record) -> Any:
        return at(self.address + offset).value

    def write_number(self: Record, value: Any) -> None:
        at(self.address + offset).value = value

    def read_pointer(self: Record) -> Any:
        return _pointer(kind, at(self.address + offset).value)

    def write_pointer(self: Record, value: Any) -> None:
        self._write(kind, self.address + offset, value)

    def read_array(self: Record) -> Any:
        array = _pointer(kind, self.address + offset)
        array.kept = self.kept
        return array

    def write_array(self: Record, items: Any) -> None:
        array = read_array(self)
        for place, item in zip(range(length), items, strict=False):
            array[place] = item

    if length:
        return property(read_array, write_array)
    return property(read_number, write_number) if kind in NUMBERS else property(read_pointer, write_pointer)
