"""How much memory the device has. It must not load numpy."""

import os
import resource
from contextlib import suppress
from functools import cache

_LEAST = 2 << 30
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ADDRESSES_FOR_EACH_BYTE = 8
"""For the gaps between allocations and for the shadows."""


@cache
def device_memory_size() -> int:
    """For device, managed and pinned memory together: what this machine has. Only touched pages take any."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError), open(path) as file:
            sizes.append(int(file.read()))
    addresses, _ = resource.getrlimit(resource.RLIMIT_AS)
    if addresses != resource.RLIM_INFINITY:
        sizes.append(addresses // _ADDRESSES_FOR_EACH_BYTE)
    return max(_LEAST, min(sizes) >> 30 << 30)
