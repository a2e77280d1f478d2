"""A finding fails the test that caused it, and later tests go on. This module is a plugin of pytest's."""

from __future__ import annotations

import ctypes
import json
from collections import Counter
from collections.abc import Generator
from importlib import import_module
from typing import Any

from .runtime import call, stand_in

TESTED_ON = "pytest 9.2 with pytest-xdist 3.9"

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
def pytest_runtest_makereport(item: Any) -> Generator[None, Any, None]:
    report = (yield).get_result()
    verdict = _end(item.nodeid)
    if verdict.get("failure"):
        _fail(report, verdict["failure"])
    elif verdict.get("has_enough_launches"):
        report.outcome, report.longrepr = (
            "skipped",
            (str(item.path), 0, "ended at fragprobe's --max-launches"),
        )
    elif report.failed and verdict.get("hints"):
        report.sections.append(("fragprobe", "\n".join(verdict["hints"])))


@_outermost_wrapper
def pytest_make_collect_report(collector: Any) -> Generator[None, Any, None]:
    """A module may launch kernels while it is imported."""
    report = (yield).get_result()
    if failure := _end(collector.nodeid).get("failure"):
        _fail(report, failure)


def _end(name: str) -> Any:
    verdict = call("endTest", name) if stand_in.fragprobe_is_attached() else 0
    return json.loads(ctypes.string_at(verdict)) if verdict else {}


def _fail(report: Any, failure: str) -> None:
    if report.failed:
        report.sections.insert(0, ("the test's own failure", report.longreprtext))
    vars(report).pop("wasxfail", None)
    report.outcome, report.longrepr = "failed", failure


def pytest_runtest_logreport(report: Any) -> None:
    if report.skipped and isinstance(report.longrepr, tuple):
        _skipped[report.longrepr[2].removeprefix("Skipped: ")] += 1


pytest_collectreport = pytest_runtest_logreport


def pytest_sessionfinish(session: Any) -> None:
    """With xdist, the main process hears of every skip."""
    if not hasattr(session.config, "workerinput"):
        for reason, count in _skipped.items():
            call("noteSkippedTests", reason, count)
    _skipped.clear()
