"""The builds of the core, one for each set of vector instructions. Building imports this too."""

import platform
import sysconfig
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

CORE = Path(__file__).with_name("core")


class Variant(NamedTuple):
    flags: tuple[str, ...] = ()
    """For the C compiler."""
    features: frozenset[str] = frozenset()
    """As Linux names those that the processor needs."""


_AVX2 = Variant(
    ("-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2", "-mpopcnt"),
    frozenset(("avx2", "fma", "f16c", "bmi1", "bmi2", "popcnt")),
)
_AVX512 = Variant(
    (*_AVX2.flags, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"),
    _AVX2.features | {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
)
VARIANTS = ({"avx512": _AVX512, "avx2": _AVX2} if platform.machine() == "x86_64" else {}) | {
    "plain": Variant()
}
"""From the fastest."""


def usable_variant() -> str:
    try:
        with open("/proc/cpuinfo") as lines:
            features = next((set(line.split()) for line in lines if line.startswith("flags")), set())
    except OSError:
        features = set()
    return next(name for name, variant in VARIANTS.items() if variant.features <= features)


def file_name(variant: str) -> str:
    return f"_core_{variant}{sysconfig.get_config_var('EXT_SUFFIX')}"


def source_files() -> list[Path]:
    """All that the core is built from."""
    machine, ir = CORE.parent, CORE.parents[1] / "ir"
    paths = [*CORE.glob("*.py"), *CORE.glob("*.h"), *machine.glob("records/*.py")]
    paths += [machine / "build.py", machine / "c.py"]
    return sorted(paths + [ir / f"{name}.py" for name in ("codes", "arithmetic", "rules")])


def source_digest() -> str:
    """With a stale build, Python would misread the core's memory."""
    return sha256(b"".join(path.read_bytes() for path in source_files())).hexdigest()
