"""A finding fails the test that caused it, and later tests go on. This module is a plugin of pytest's."""

from __future__ import annotations

import ctypes
import json
from collections import Counter
from collections.abc import Generator
from importlib import import_module
from typing import Any

from . import runtime
from .runtime import stand_in

TESTED_ON = "pytest 9.2 with pytest-xdist 3.9"

_AT_MAX_LAUNCHES = "ended at fragprobe's --max-launches"
_skipped = Counter[str]()


def add_plugin(config: Any) -> None:
    config.default_plugins += (__name__,)


def pytest_sessionstart() -> None:
    stand_in.fragprobe_run_tests()


def _outermost_wrapper(hook: Any) -> Any:
    """As `pytest.hookimpl`, which cannot be imported yet.

    It thus has the last word on an expected failure.
    """
    return import_module("pluggy").HookimplMarker("pytest")(hookwrapper=True, tryfirst=True)(hook)


@_outermost_wrapper
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, None]:
    report, verdict = (yield).get_result(), _end(item.nodeid, call.when == "setup")
    # pytest raises the exception of a fixture again for each test that shares it.
    if call.excinfo and verdict.get("has_enough_launches"):
        vars(call.excinfo.value)[_AT_MAX_LAUNCHES] = True
    elif call.excinfo and _AT_MAX_LAUNCHES in vars(call.excinfo.value):
        verdict["has_enough_launches"] = True
    _apply(report, verdict, item)


@_outermost_wrapper
def pytest_make_collect_report(collector: Any) -> Generator[None, Any, None]:
    """A module may launch kernels while it is imported."""
    _apply((yield).get_result(), _end(collector.nodeid), collector)


def _end(name: str, is_setup: bool = False) -> Any:
    verdict = runtime.call("endTest", name, int(is_setup)) if stand_in.fragprobe_is_attached() else 0
    return json.loads(ctypes.string_at(verdict)) if verdict else {}


def _apply(report: Any, verdict: Any, node: Any) -> None:
    if verdict.get("failure"):
        if report.failed:
            report.sections.insert(0, ("the test's own failure", report.longreprtext))
        vars(report).pop("wasxfail", None)
        report.outcome, report.longrepr = "failed", verdict["failure"]
    elif verdict.get("has_enough_launches"):
        vars(report).pop("wasxfail", None)
        report.outcome, report.longrepr = "skipped", (str(node.path), 0, _AT_MAX_LAUNCHES)
    elif report.failed and verdict.get("hints"):
        report.sections.append(("fragprobe", "\n".join(verdict["hints"])))


def pytest_runtest_logreport(report: Any) -> None:
    if report.skipped and isinstance(report.longrepr, tuple):
        _skipped[report.longrepr[2].removeprefix("Skipped: ")] += 1


pytest_collectreport = pytest_runtest_logreport


def pytest_sessionfinish(session: Any) -> None:
    """With xdist, the main process hears of every skip."""
    if not hasattr(session.config, "workerinput"):
        for reason, count in _skipped.items():
            runtime.call("noteSkippedTests", reason, count)
    _skipped.clear()
