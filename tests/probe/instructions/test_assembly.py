"""ptxas takes what the catalogue lists, and the probes, on the architectures that they claim."""

import re

import pytest
from probe.instructions.record import FAMILIES, forms
from toolkits import cuda_12, lacking, newest

from fragprobe.arch import NUMBERS, Arch
from fragprobe.catalog.families import fragments
from fragprobe.catalog.names.select import lookup
from fragprobe.probe import registry
from fragprobe.probe.instructions import probe_for
from fragprobe.probe.instructions.assembly import module, vector
from fragprobe.probe.instructions.move import MoveKernel
from fragprobe.probe.instructions.multiply import ptx
from fragprobe.probe.instructions.multiply.kernel import MultiplyKernel
from fragprobe.toolchain.nvcc import CompileError

# The fullest target of each architecture, and one of each family, which has fewer instructions.
TARGETS = [Arch(number, "a" if number >= 90 else "") for number in sorted({*NUMBERS, 107})]
TARGETS += [Arch(100, "f"), Arch(120, "f")]

KERNEL = """.visible .entry opcodes{number}(.param .u64 pointer) {{
.reg .b{width} a<8>, b<4>, c<8>, d<128>;
.reg .b32 meta0, sfa0, sfb0, address;
.reg .b64 at, b_descriptor;
ld.param.u64 at, [pointer];
{body}
ret;
}}"""


def statement(fragment):
    (instruction,) = fragment.instructions
    if "mma" in fragment.family:
        return ptx.statement(MultiplyKernel(fragment, "b" if "wgmma" in fragment.family else ""))
    if fragment.family != "tcgen05":
        return MoveKernel(fragment).statement()
    memory = "[address], 2" if "16x32bx2" in instruction.opcode else "[address]"
    operands = [vector("d", range(max(instruction.registers.values()))), memory]
    return f"{instruction.opcode} {', '.join(operands if '.ld.' in instruction.opcode else operands[::-1])};"


def kernels(statements, width):
    """Each result is stored: ptxas finds some illegal forms only in code that it keeps."""
    lines = [f"{line}\nst.volatile.global.b{width} [at], d0;" for line in statements]
    return [
        KERNEL.format(number=f"{width}_{i}", width=width, body="\n".join(lines[i : i + 16]))
        for i in range(0, len(lines), 16)
    ]


def assemble(toolchain, source, arch):
    assert toolchain.compile(source.text, arch, source.suffix, source.flags).startswith(b"\x7fELF")


def is_newest(fragment):
    """Whether it needs a later CUDA than 13.0."""
    opcode = fragment.instructions[0].opcode
    return bool(re.search(r"ldmatrix.*\.s8|scale_vec::4X.*\.ue8m0", opcode))


@pytest.fixture(scope="module")
def opcodes():
    return {each.instructions[0].opcode: each for each in forms(*FAMILIES, "tcgen05") if not is_newest(each)}


@pytest.mark.parametrize("arch", TARGETS, ids=str)
def test_every_opcode_assembles_where_the_catalogue_says_so(toolchain_for, opcodes, arch):
    claimed = {opcode: f for opcode, f in opcodes.items() if f.instructions[0].targets.fit(arch)}
    wide = [statement(f) for opcode, f in claimed.items() if "f64" in opcode]
    narrow = [statement(f) for opcode, f in claimed.items() if "f64" not in opcode]
    assert narrow
    assemble(toolchain_for(arch), module(kernels(wide, 64) + kernels(narrow, 32), arch), arch)


def test_a_form_that_ptxas_refuses_late_would_fail_that_test(toolchain):
    opcode = "mma.sync.aligned.m16n8k16.row.col.f32.tf32.tf32.f32"
    line = f"{opcode} {{d0, d1, d2, d3}}, {vector('a', range(8))}, {{b0, b1, b2, b3}}, {{c0, c1, c2, c3}};"
    with pytest.raises(CompileError, match="Illegal instruction types"):
        assemble(toolchain, module(kernels([line], 32), Arch(80)), Arch(80))


@pytest.mark.parametrize(
    "arch", [Arch(70), Arch(75), Arch(80), Arch(89), Arch(90, "a"), Arch(100, "a"), Arch(120, "a")], ids=str
)
def test_the_probes_assemble(toolchain_for, arch):
    batches = {}
    for fragment in (fragment for family in FAMILIES for fragment in fragments(family)):
        # From one N to the next, a wgmma probe differs only in its sizes.
        is_distinct = fragment.shape.m < 64 or fragment.shape.n in (8, 24, 256)
        if fragment.targets.fit(arch) and is_distinct and not is_newest(fragment):
            batches.setdefault(probe_for(fragment), []).append(fragment)
    assert batches
    for probe, batch in batches.items():
        assemble(toolchain_for(arch), probe.source(batch, arch, True), arch)


@pytest.mark.parametrize(
    ("family", "version", "targets"),
    [
        ("ldmatrix", "13.4", [Arch(90, "a"), Arch(100, "f"), Arch(120, "a")]),
        ("mma", "13.1", [Arch(120, "f"), Arch(121, "a")]),
        ("mma.sp", "13.1", [Arch(120, "a")]),
    ],
)
def test_the_newest_toolkit_assembles_the_newest_forms_and_an_old_one_is_refused(family, version, targets):
    batch, toolchain = list(filter(is_newest, fragments(family))), newest()
    if reason := registry.toolkit_refusal(batch[0], toolchain):
        lacking(reason)
    for arch in targets:
        assemble(toolchain, probe_for(batch[0]).source(batch, arch, True), arch)
    assert f"needs CUDA {version}" in registry.toolkit_refusal(batch[0], cuda_12())


@pytest.mark.parametrize(
    ("arch", "oldest"), [(Arch(75), "7.1"), (Arch(80), "7.1"), (Arch(90, "a"), "8.0")], ids=str
)
def test_each_opcode_alone_declares_a_ptx_version_that_has_it(toolchain, opcodes, arch, oldest):
    """In a batch, one new form raises the version for all. Grouped by version, none can hide."""
    versions = {}
    for opcode, fragment in opcodes.items():
        if fragment.instructions[0].targets.fit(arch) and fragment.shape.n <= 16 and "f64" not in opcode:
            line = statement(fragment)
            versions.setdefault(module([line], arch).text.split()[1], []).append(line)
    assert min(versions) == oldest
    for lines in versions.values():
        assemble(toolchain, module(kernels(lines, 32), arch), arch)


def test_the_sparse_probes_of_an_a100_need_no_newer_ptx_than_the_instruction():
    batch = [fragment for fragment in fragments("mma.sp") if fragment.targets.fit(Arch(80))]
    assert probe_for(batch[0]).source(batch, Arch(80), True).text.startswith(".version 7.1")


@pytest.mark.parametrize("arch", [Arch(n, suffix) for n in (100, 103, 110) for suffix in "af"], ids=str)
@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("m128n64.c.s32", "cta_group::1.kind::i8 [d0], at, at, d1"),
        ("m128k32.a.u8", "cta_group::1.kind::i8 [d0], [d1], at, d1"),
        (
            "m128k128.meta.e2m1",
            "sp.cta_group::1.kind::mxf4.block_scale.block32 [d0], at, at, [d1], d1, [d1], [d1]",
        ),
    ],
)
def test_a_tensor_memory_operand_exists_where_ptxas_takes_its_kind(toolchain, name, line, arch):
    source = module(kernels([f".reg .pred p; tcgen05.mma.{line}, p;"], 32), arch)
    source = source._replace(text=re.sub(r"\.version \S+", ".version 9.0", source.text))
    if lookup(f"tcgen05.{name}").targets.fit(arch):
        assemble(toolchain, source, arch)
    else:
        with pytest.raises(CompileError, match=r"kind::.*not supported"):
            assemble(toolchain, source, arch)
