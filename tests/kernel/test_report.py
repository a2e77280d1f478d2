from fragprobe.arch import Arch
from fragprobe.findings.source_paths import SourcePaths
from fragprobe.kernel.result import BankUse, Result
from fragprobe.probe.answer import Evidence
from fragprobe.ptx.errors import Finding, Site, SourceLine
from fragprobe.report.kernel.fields import fields
from fragprobe.report.kernel.table import evidence, table

IN_CUTLASS = SourceLine("/opt/cutlass/include/cutlass/arch/memory.h", 5)


def test_a_cause_is_reported_once_with_its_count_and_without_library_frames():
    result = Result(Arch(80), paths=SourcePaths(["/src/../src/gemm.cu"]), kernel="_Z4gemmILi3EEvPf")
    sites = (
        Site("load", (IN_CUTLASS, SourceLine("/src/gemm.cu", 8))),
        Site("store", (SourceLine("/src/gemm.cu", 4),)),
    )
    result.add_finding(Finding("race", "First.", sites, 2))
    result.add_finding(Finding("race", "Second.", sites, 3))
    assert table(result).splitlines() == [
        "FAIL /src/../src/gemm.cu:8: First.",
        "  load at /src/../src/gemm.cu:8",
        "  store at /src/../src/gemm.cu:4",
        "  race in kernel gemm<3>, 5 times",
    ]
    assert len(fields(result)["findings"][0]["sites"][0]["stack"]) == 2


def test_a_kernel_that_is_all_library_code_keeps_its_lines():
    result = Result(Arch(80))
    result.add_finding(Finding("trap", "Stop.", (Site("trap", (IN_CUTLASS,)),)))
    assert table(result).startswith(f"FAIL {IN_CUTLASS}: Stop.")


def test_the_evidence_says_which_layouts_are_only_formulas():
    layouts = {
        "a": Evidence("atlas", "gpu", "sm_90", "13.0", "H100"),
        "b": Evidence("formula", None, "sm_100a"),
    }
    line = evidence(Result(Arch(100, "a"), launches=1, layouts=layouts))
    assert "on the CPU, not on a GPU, as sm_100a" in line
    assert "1 fragment layout measured on H100 (sm_90); 1 fragment layout from a formula only" in line


def test_warnings_and_bank_counts_do_not_fail_a_run():
    result = Result(Arch(80), banks={(): BankUse((), 8, 512, 64)})
    result.add_warning(Finding("fence", "No fence.", ()))
    assert fields(result)["ok"]
    assert fields(result)["banks"] == [{"stack": [], "ways": 8, "wavefronts": 512, "ideal": 64}]
