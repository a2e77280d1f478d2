"""The kinds of finding and of warning. docs/findings.md describes each."""

LOOKED_FOR = ("race", "out-of-bounds", "misaligned", "uninitialized", "deadlock", "divergent", "trap")
"""The faults of a kernel that every run looks for."""
ALWAYS_WARNINGS = (
    "unused-race",
    "lane-order",
    "relaxed-flag",
    "read-only-load",
    "proxy-fence",
    "tcgen05-wait",
    "wgmma-fence",
    "wgmma-wait",
    "allocation",
    "early-exit",
    "partly-checked",
    "changed-input",
    "failed-call",
    "lost-output",
)
OF_THE_CODE = (*LOOKED_FOR, *ALWAYS_WARNINGS, "refused-launch", "tensor-map", "bank-conflict", "wrong-result")
RACES = ("race", "unused-race", "lane-order", "relaxed-flag", "read-only-load", "proxy-fence", "tcgen05-wait")
"""Their first two sites are the accesses. The others only explain them, and several races may share those."""
UNUSED_ACCEPT = "unused-accept"
OF_THE_RUN = (
    "event-time",
    "max-launches",
    "no-launch",
    "no-view",
    "left-running",
    "out-of-memory",
    "skipped-initializer",
    UNUSED_ACCEPT,
)
"""Warnings of fragprobe's own limits and options. They never fail, since the user's code is not at fault."""
