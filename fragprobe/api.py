"""The Python API, for users' own tests. Everything else in the package is internal."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal
from warnings import warn

from fragprobe.arch import parse_arch
from fragprobe.catalog.fragment import Subject
from fragprobe.catalog.names.select import Query, resolve
from fragprobe.errors import OUT_OF_MEMORY, CannotMeasure
from fragprobe.evidence.sources import Sources
from fragprobe.kernel.settings import Settings
from fragprobe.probe.answer import Answer, Evidence

if TYPE_CHECKING:
    from fragprobe.kernel.result import Result
    from fragprobe.kernel.tiled_array import TiledArray


class FragmentLayout:
    """A fragment's layout on one architecture, with its evidence. Made by `get_layout`."""

    def __init__(self, subject: Subject, answer: Answer) -> None:
        self._subject, self._answer = subject, answer
        self.fragment: str = subject.fragment.name
        self.arch: str = str(subject.arch)
        self.rows: int = answer.layout.rows
        self.cols: int = answer.layout.cols
        self.lanes: int = answer.layout.lanes
        self.slots: int = answer.layout.slots
        self.evidence: Evidence = answer.evidence

    def __repr__(self) -> str:
        return f"<FragmentLayout {self._subject}: {self.evidence}>"

    def element(self, lane: int, slot: int) -> tuple[int, ...] | None:
        """(row, col), then the part if the fragment has several. None if the slot holds nothing."""
        layout = self._answer.layout
        element = layout.element(lane, slot)
        return element and element[: layout.axes]

    def owners(self, row: int, col: int, part: int = 0) -> list[tuple[int, int]]:
        """Every (lane, slot) that holds an element."""
        return [(lane, slot) for lane, slot in self._answer.layout.owners(row, col, part)]

    def check(
        self,
        function: Callable[[int, int], Sequence[int] | None],
        *,
        unit: Literal["slot", "register"] = "slot",
        transposed: bool = False,
    ) -> None:
        """Raise AssertionError, with the diagnosis, unless `function(lane, slot)` gives each (row, col)."""
        from fragprobe.check.comparison import check_function
        from fragprobe.report.check.claim import plain

        __tracebackhide__ = True  # pytest should point at the user's test
        result = check_function(self._subject, self._answer, function, unit, transposed)
        if not result.ok:
            raise AssertionError(plain(result))


def get_layout(fragment: str, arch: str | None = None, *, source: str = "auto") -> FragmentLayout:
    """The layout of a FRAGMENT, spelled in any way that the command line takes."""
    sources = Sources(source, warn=warn)
    subject = resolve(Query(fragment), None if arch is None else parse_arch(str(arch)), sources.attached)
    return FragmentLayout(subject, sources.answer(subject))


class LaunchReport:
    """What came of a `launch`. Its attributes are as in the JSON of `run`."""

    def __init__(self, result: Result) -> None:
        from fragprobe.report.kernel.fields import fields
        from fragprobe.report.kernel.table import table

        report = fields(result)
        self.ok: bool = report["ok"]
        self.findings: list[dict[str, Any]] = report["findings"]
        self.warnings: list[dict[str, Any]] = report["warnings"]
        self.accepted: list[dict[str, Any]] = report["accepted"]
        self.unreached: dict[str, list[dict[str, Any]]] | None = report["unreached"]
        self.banks: list[dict[str, Any]] = report["banks"]
        self.evidence: dict[str, Any] = report["evidence"]
        self._text = (f"OK: no {'other ' * bool(self.accepted)}findings.\n" if self.ok else "") + table(
            result
        )

    def __bool__(self) -> bool:
        """So that `assert report` cannot pass a kernel that failed."""
        return self.ok

    def __repr__(self) -> str:
        return self._text


def launch(
    ptx: str | bytes,
    args: Sequence[object] = (),
    *,
    grid: int | Sequence[int] = 1,
    block: int | Sequence[int] | None = None,
    shared: int = 0,
    kernel: str | None = None,
    arch: str | None = None,
    cluster: int | Sequence[int] | None = None,
    bit_exact: bool = False,
    timeout: float = Settings().timeout,
    max_ways: int | None = None,
    jobs: int | None = None,
    multiprocessors: int | None = None,
    strict: bool = False,
    accept: str | Mapping[str, object] | Sequence[str | Mapping[str, object]] | None = (),
) -> LaunchReport:
    """Run a kernel of a PTX module on the CPU.

    numpy arrays and torch tensors become device memory, and are updated in place. A tuple is a struct.

    A fault of the kernel is a finding in the report. Raises `BadInput` for malformed PTX or wrong arguments,
    and `CannotMeasure` for an instruction that fragprobe lacks, when `timeout` seconds have passed, or
    when memory runs out. `jobs` limits the cores, and `multiprocessors` shrinks the device. With `strict`,
    warnings fail. `accept` names findings that do not, each as KIND:FILE:LINE.
    """
    from fragprobe.findings.acceptance import read_acceptances
    from fragprobe.kernel.single_launch import run_launch

    settings = Settings(
        timeout=timeout,
        bit_exact=bool(bit_exact),
        max_ways=max_ways,
        jobs=jobs,
        multiprocessors=multiprocessors,
        strict=bool(strict),
        accept=read_acceptances("accept", () if accept is None else accept),
    )
    try:
        result = run_launch(
            ptx, args, kernel, arch, settings, grid=grid, block=block, shared=shared, cluster=cluster
        )
    except MemoryError:
        raise CannotMeasure(OUT_OF_MEMORY) from None
    report = LaunchReport(result)
    if result.exit_code == CannotMeasure.exit_code:
        raise CannotMeasure(str(report).removeprefix("Error: "))
    return report


def tensor_map(array: object, box: Sequence[int], *, swizzle: int = 0, nan_fill: bool = False) -> TiledArray:
    """An argument for `launch` that stands for a tiled CUtensorMap of an array or a tensor.

    `box` is in the order of the array's shape, and `swizzle` is 0, 32, 64 or 128 bytes.
    """
    from fragprobe.kernel.tiled_array import TiledArray

    return TiledArray(array, box, swizzle, nan_fill)
