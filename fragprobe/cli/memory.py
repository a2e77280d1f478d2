"""Recognise that the process has run out of memory, which is not always a MemoryError."""

import re

_SIGNS = r"can't start new thread|failed to map segment|cannot map zero-fill pages|[Cc]annot allocate memory"
_NUMPYS_DATA, _NUMPYS_ADDRESSES = 96 << 20, 512 << 20


def is_exhausted(error: Exception) -> bool:
    """A thread's stack and a shared library need memory too."""
    if isinstance(error, RuntimeError | ImportError):
        return bool(re.search(_SIGNS, str(error)))
    return isinstance(error, MemoryError)


def require_room_for_numpy() -> None:
    """If its BLAS gets no buffer, that ends the process with exit code 1, which means a failed check."""
    import mmap

    try:
        mmap.mmap(-1, _NUMPYS_DATA, mmap.MAP_PRIVATE).close()
        mmap.mmap(-1, _NUMPYS_ADDRESSES, mmap.MAP_PRIVATE, mmap.PROT_READ).close()
    except OSError:
        raise MemoryError from None
