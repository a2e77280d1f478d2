"""Kernels written directly in PTX, for tests that need no compiler."""

import numpy as np
import pytest

import fragprobe
from fragprobe.kernel.arrays import InterpretedModule
from fragprobe.ptx.errors import KernelFault

TEMPLATE = """\
.version 8.7
.target {target}
.address_size 64
{before}
.visible .entry k(.param .u64 data) {{
    .reg .pred %p<9>; .reg .b16 %h<9>; .reg .b32 %r<17>, %t; .reg .b64 %d<9>, %data;
    ld.param.u64 %data, [data];
    mov.u32 %t, %tid.x;
    {body}
}}
"""


def module_text(body, before="", target="sm_90"):
    """The body has a pointer in %data, the thread's number in %t, and %p, %h, %r and %d registers."""
    return TEMPLATE.format(body=body, before=before, target=target)


def run_body(body, data=None, before="", target="sm_90", **launch):
    """The array behind %data, after the launch."""
    data = np.zeros(64, np.uint32) if data is None else data
    InterpretedModule(module_text(body, before, target)).launch("k", [data], **launch)
    return data


def finding_of(body, **options):
    with pytest.raises(KernelFault) as caught:
        run_body(body, **options)
    return caught.value.finding


def report_of(body, data=None, before="", target="sm_90", directives="", **launch):
    """Through the API, which knows the chip and the kernel's directives."""
    text = module_text(body, before, target).replace("data) {", f"data) {directives} {{", 1)
    return fragprobe.launch(
        text, [np.zeros(64, np.uint32) if data is None else data], **{"block": 32} | launch
    )


def kinds_in(report):
    """Those of the findings, and those of the warnings."""
    return [each["kind"] for each in report.findings], [each["kind"] for each in report.warnings]
